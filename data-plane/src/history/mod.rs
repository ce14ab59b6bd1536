//! Going back: snapshots, restore, undo, redo and reverts. Each only adds rows, so each can itself be gone
//! back on.
//!
//! All but a snapshot change what is staged, so their caller holds the lock of a sync.

pub(crate) mod log;
mod published;
pub(crate) mod redo;
pub(crate) mod revert;
pub(crate) mod snapshots;
pub(crate) mod undo;
