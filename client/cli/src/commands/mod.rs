//! What each command does.

mod archive;
mod completion;
mod diff;
mod dispatch;
mod doctor;
mod fuse;
mod mcp;
mod observe;
mod script;
mod shell;
mod sync;
mod token;

pub(crate) use dispatch::dispatch;
pub(crate) use mcp::McpFlags;
pub(crate) use observe::ObserveCommand;
pub(crate) use token::TokenCommand;
