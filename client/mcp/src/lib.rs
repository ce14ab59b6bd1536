//! A workspace as a set of MCP tools, on standard input and output or over streamable HTTP.
//!
//! The server keeps almost nothing, since the newest protocol has no sessions: the shell's state is
//! in the data plane, and what a caller has read is remembered by who the caller is. Rights and the
//! sync policy are the data plane's to enforce. Each call to it carries the mark of a tool.

mod instructions;
mod reply;
mod seen;
mod server;
mod tools;
mod transport;

pub use server::{DEFAULT_BUDGET, MAX_BUDGET, MIN_BUDGET, Server, Settings};
pub use transport::Http;
