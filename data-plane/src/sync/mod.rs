//! Reviewing staged changes, and publishing them.
//!
//! A sync holds the workspace's lock, but writers do not wait for it. It notes what it is about to
//! publish, publishes that in the order that `round` gives, and settles each result against whatever
//! is staged by then. A note that is still there at the next sync is a write whose outcome is unknown:
//! the source is asked.

mod batch;
mod changes;
mod commit;
mod diff;
mod discard;
mod holders;
mod immediate;
mod merge;
mod obstacles;
mod patch;
mod recovery;
mod resolution;
mod round;
mod run;
mod settle;
mod task;

pub(crate) use changes::{Scope, Staged};
pub(crate) use patch::FileDiff;
pub(crate) use run::Progress;
