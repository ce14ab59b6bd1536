//! The workspaces that a call has passed on its way through `mirage://` mounts.
//!
//! A call never enters one twice. It would go round for ever, or wait for a lock or a cached block
//! that it holds itself.

use data_encoding::HEXLOWER;
use mirage_types::{Errno, Result};
use sha2::{Digest, Sha256};

use crate::store::WorkspaceId;

const MAX_HOPS: usize = 8;

pub(super) struct Trail {
    /// A mark for each workspace before this one.
    before: Vec<String>,
    here: Option<WorkspaceId>,
}

/// The next server may be someone else's, and need not learn the id.
fn mark(workspace: &str) -> String {
    HEXLOWER.encode(&Sha256::digest(workspace)[..8])
}

impl Trail {
    pub(super) fn from_header(header: Option<&str>) -> Self {
        let marks = header.into_iter().flat_map(|header| header.split(',')).take(MAX_HOPS);
        Self { before: marks.map(str::to_owned).collect(), here: None }
    }

    pub(super) fn header(&self) -> String {
        let mut marks = self.before.clone();
        marks.push(mark(self.here.as_deref().unwrap_or_default()));
        marks.join(",")
    }

    pub(super) fn enter(&mut self, workspace: &WorkspaceId) -> Result<()> {
        if self.before.len() == MAX_HOPS {
            return Err(
                Errno::Loop.because(format_args!("a call passes at most {MAX_HOPS} workspaces"))
            );
        }
        if !self.before.is_empty() && self.before.contains(&mark(workspace)) {
            return Err(
                Errno::Loop.because("the mounts lead in a ring, back to a workspace on the way")
            );
        }
        self.here = Some(workspace.clone());
        Ok(())
    }
}
