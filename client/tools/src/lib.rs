//! A workspace as the tools that a model gets. `mirage mcp` and the command plane's `AgentService` both serve
//! these, so MCP and every SDK behave alike.
//!
//! Nothing is kept here: the shell's state is in the data plane, and what a model has read is in a
//! [`Memory`]. Rights and the sync policy are the data plane's to enforce. Each call to it carries the mark of a tool.

mod arguments;
mod image;
mod instructions;
mod missing;
mod replace;
mod reply;
mod seen;
mod spelling;
mod toolbox;
mod tools;

pub use reply::{Answer, Content};
pub use seen::Memory;
pub use toolbox::{DEFAULT_BUDGET, MAX_BUDGET, MIN_BUDGET, Settings, Toolbox};
pub use tools::Description;
