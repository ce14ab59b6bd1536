//! Bringing the changes of forks into a workspace.
//!
//! Each fork is frozen, and then one operation on the workspace merges them in turn. For each path that a fork
//! has written, it compares three files: the *base*, which both last had in common, *ours* and *theirs*. What
//! it decides is staged like any write, on top of what the workspace has. The fork's file is then noted in the
//! overlay as the base of the next merge, so undo and restore take that note back with the rest.

mod bases;
mod file;
mod fork;
mod run;
mod sides;

pub(crate) use run::{MAX_FORKS, Request, merge};
