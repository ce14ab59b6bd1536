//! The tools of `mirage_tools` as an MCP server, on standard input and output or over streamable HTTP.
//!
//! The server keeps almost nothing, since the newest protocol has no sessions: the shell's state is
//! in the data plane, and what a caller has read is remembered by who the caller is.

mod server;
mod stdio;
mod transport;

pub use mirage_tools::{DEFAULT_BUDGET, Settings};
pub use server::Server;
pub use transport::Http;
