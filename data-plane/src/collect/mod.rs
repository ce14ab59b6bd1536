//! Freeing what nothing reaches.
//!
//! A row lives while a head, a snapshot, a fork or a step of undo can see it; a log while a row, an
//! attempt or a lease has it; and a blob while an extent or a lease has it.
//!
//! Which rows of a workspace are doomed is decided in a commit to it. Nothing that comes later can see
//! them, so they are then deleted a part at a time, beside its writers.

mod idle;
mod pruning;
mod sweep;
mod workspace;

pub(crate) use sweep::{collect_all, keep_collecting};
pub(crate) use workspace::collect_workspace;
