//! A workspace as one tar archive: `manifest.json`, and then the content of each file in its order.
//!
//! An archive comes from outside, so it holds no record of the store: it is staged anew, path by path.

use std::collections::BTreeSet;

use jiff::Timestamp;
use mirage_types::{Kind, MetadataChanges, WorkspaceSpec};
use serde::{Deserialize, Serialize};

use crate::store::{Appended, Base, JobId, Knowledge};

pub(super) const FORMAT: u32 = 2;

/// What tar pads everything to.
pub(super) const BLOCK: usize = 512;

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    pub(super) format: u32,
    pub(super) workspace: WorkspaceSpec,
    pub(super) files: Vec<File>,
    pub(super) deleted: Vec<Name>,
    #[serde(default)]
    pub(super) known: Knowledge,
}

/// A staged file, directory or link.
#[derive(Serialize, Deserialize)]
pub(super) struct File {
    pub(super) names: Vec<Name>,
    pub(super) kind: Kind,
    pub(super) mode: u32,
    pub(super) modified: Option<Timestamp>,
    pub(super) dated: bool,
    pub(super) target: Option<String>,
    pub(super) moved_from: Option<String>,
    /// The source's version, if only the file's name, mode or time was changed.
    #[serde(default)]
    pub(super) unchanged_from: Option<String>,
    #[serde(default)]
    pub(super) appended: Option<Appended>,
    #[serde(default)]
    pub(super) writers: BTreeSet<JobId>,
    #[serde(default)]
    pub(super) metadata: MetadataChanges,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Name {
    pub(super) path: String,
    pub(super) base: Base,
    #[serde(default)]
    pub(super) source_mode: Option<u32>,
    #[serde(default)]
    pub(super) known_before: Option<Base>,
    #[serde(default)]
    pub(super) deleters: BTreeSet<JobId>,
}

/// The zeros that follow a member of this size.
pub(super) fn padding(size: u64) -> usize {
    (size.next_multiple_of(BLOCK as u64) - size) as usize
}
