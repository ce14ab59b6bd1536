//! A workspace as the tools that a model gets. `mirage mcp` and the command plane's `AgentService` both serve
//! these, so MCP and every SDK behave alike.
//!
//! Nothing is kept here: the shell's state is in the data plane, and what a model has read is in a
//! [`Memory`]. Rights and the sync policy are the data plane's to enforce. Each call to it is
//! flagged as a tool's.

mod arguments;
mod fingerprint;
mod image;
mod instructions;
mod missing;
mod page;
mod replace;
mod reply;
mod text_encoding;
mod toolbox;
mod tools;

pub use fingerprint::Memory;
pub use reply::{Answer, Content};
pub use toolbox::{DEFAULT_BUDGET, MAX_BUDGET, MIN_BUDGET, Settings, Toolbox};
pub use tools::Description;
