//! What each command does.

mod archive;
pub(crate) mod blame;
pub(crate) mod check;
mod choose;
mod command_server;
mod completion;
pub(crate) mod conformance;
pub(crate) mod diff;
mod dispatch;
mod doctor;
mod extension;
mod fuse;
mod history;
mod mcp;
pub(crate) mod merge;
mod observe;
pub(crate) mod publications;
pub(crate) mod review;
mod script;
pub(crate) mod service;
mod shell;
mod sign_in;
pub(crate) mod sync;
mod token;
pub(crate) mod watch;
mod workspace;

pub(crate) use command_server::CommandServerFlags;
pub(crate) use dispatch::dispatch;
pub(crate) use extension::{CommandCommand, ViewCommand};
pub(crate) use mcp::McpFlags;
pub(crate) use observe::ObserveCommand;
pub(crate) use script::exec;
pub(crate) use token::TokenCommand;
