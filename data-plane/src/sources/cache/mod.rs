//! The block cache for remote sources, in memory and on disk.
//!
//! A block's key includes the file's version, so no block is ever invalid: consistency is only a
//! question of which version to ask for.

mod ahead;
mod blocks;
mod disk;
mod in_order;
mod run;

pub(crate) use blocks::Cache;
