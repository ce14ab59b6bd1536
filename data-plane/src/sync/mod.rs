//! Reviewing staged changes, and publishing them.
//!
//! A sync holds the workspace's lock, but writers do not wait for it. It notes what it is about to
//! publish, publishes that in the order that `round` gives, and settles each result against whatever
//! is staged by then. A note that is still there at the next sync is a write whose outcome is unknown:
//! the source is asked. Files are loaded, noted and settled by the hundred.

mod against;
mod approval;
mod batch;
mod binary;
mod calls;
mod checks;
mod commit;
mod conflicts;
mod diff;
mod discard;
mod excerpt;
mod gate;
mod holders;
mod hunks;
mod immediate;
mod inherited;
mod keeping;
mod merge;
mod obstacles;
mod patch;
mod recovery;
mod rehearsal;
mod repositories;
mod resolution;
mod round;
mod run;
mod settle;
mod status;
mod task;
#[cfg(test)]
mod tests;
mod units;

pub(crate) use against::diff_against;
pub(crate) use checks::{find_check, prepare_check};
pub(crate) use diff::diff;
pub(crate) use discard::{refresh, reset};
pub(crate) use immediate::{publish_deferred, write_through};
pub(crate) use patch::FileDiff;
pub(crate) use recovery::lock_and_recover;
pub(crate) use run::{Progress, sync};
pub(crate) use status::{StatusQuery, status};
