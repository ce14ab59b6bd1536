//! Following the changes to a workspace's files.
//!
//! A cursor is a head of the workspace. Staged changes are the overlay's rows after it. What changes in a
//! source is found by polling, and is stored under a revision too, so any replica can go on from any cursor.

mod follow;
mod polling;

pub(crate) use follow::watch;
