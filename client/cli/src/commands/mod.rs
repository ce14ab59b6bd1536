//! What each command does.

mod archive;
mod completion;
mod diff;
mod dispatch;
mod script;
mod shell;
mod sync;

pub(crate) use dispatch::dispatch;
