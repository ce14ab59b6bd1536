//! The sources of a workspace: where they are mounted, and asking them through the pins and the cache.

mod asking;
mod cache;
mod mount;
mod pins;
mod table;

pub(crate) use asking::{Sources, Walk};
pub(crate) use cache::Cache;
pub(crate) use mount::Mount;
pub(crate) use pins::{pinned, unpin};
pub(crate) use table::MountTable;
