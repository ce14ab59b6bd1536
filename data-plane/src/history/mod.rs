//! Going back: snapshots, restore and undo. Each only adds rows, so each can itself be gone back on.
//!
//! Restore and undo drop staged changes, so their caller holds the lock of a sync.

mod published;
pub(crate) mod snapshots;
pub(crate) mod undo;
