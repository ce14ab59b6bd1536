//! What each command does.

mod archive;
mod command_server;
mod completion;
pub(crate) mod conformance;
mod diff;
mod dispatch;
mod doctor;
mod extension;
mod fuse;
mod history;
mod mcp;
mod observe;
mod script;
mod shell;
mod sync;
mod token;

pub(crate) use command_server::CommandServerFlags;
pub(crate) use dispatch::dispatch;
pub(crate) use extension::{CommandCommand, ViewCommand};
pub(crate) use mcp::McpFlags;
pub(crate) use observe::ObserveCommand;
pub(crate) use script::exec;
pub(crate) use token::TokenCommand;
