//! The files of a workspace: the staged changes, laid over the sources.
//!
//! A call gets a [`Workspace`] from [`Workspaces`], and runs operations on it. An operation is a plain
//! function of an [`Operation`]: see `operation`. The functions here are the parts of such operations.

mod authors;
pub(crate) mod changes;
pub(crate) mod content;
mod context;
pub(crate) mod directory_times;
pub(crate) mod facts;
pub(crate) mod following;
mod frozen;
pub(crate) mod graft;
pub(crate) mod handles;
pub(crate) mod knowledge;
mod layer;
mod listed;
pub(crate) mod listing;
mod memory;
pub(crate) mod metadata;
pub(crate) mod mutation;
mod names;
mod operation;
pub(crate) mod placing;
pub(crate) mod read;
pub(crate) mod read_many;
mod registry;
mod rename;
pub(crate) mod resolve;
mod retention;
pub(crate) mod scratch;
pub(crate) mod staging;
pub(crate) mod states;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
pub(crate) mod texts;
mod versions;
mod workspace;
mod write;

pub(crate) use context::CallContext;
pub(crate) use frozen::Frozen;
pub(crate) use memory::{MemoryBudget, Reserved};
pub(crate) use operation::{Flow, Halt, Operation, script_has_ended};
pub(crate) use registry::{Workspaces, describe};
pub(crate) use resolve::Target;
pub use retention::Retention;
pub(crate) use workspace::{Workspace, history_budget, once};
pub(crate) use write::{Position, Write, create};
