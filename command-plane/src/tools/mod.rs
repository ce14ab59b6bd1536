//! A workspace's services as commands: `NAME TOOL --flag VALUE`.
//!
//! This only turns words into JSON and back. The data plane checks the call, and makes it or stages it.

mod arguments;
mod command;
mod output;
mod schema;

pub(crate) use command::as_commands;
