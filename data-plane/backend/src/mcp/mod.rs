//! MCP servers: calling their tools, and their resources as a source.
//!
//! A server is started or connected to at its first use, and let go when it has been idle, has failed, or
//! its credential has changed. Nothing here sends a call twice, and a failure says whether it was sent.

mod client;
mod credentials;
mod http;
mod oauth;
mod process;
mod resources;
mod session;
mod tool;

pub use client::{CallFailure, McpClient};
pub use oauth::SignIn;
pub use tool::{ServerTool, ToolResult};

pub(crate) use resources::KIND;
