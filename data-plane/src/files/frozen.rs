//! One state of a workspace, kept while a call on another workspace reads it.

use std::{collections::BTreeSet, time::Duration};

use mirage_types::Result;

use super::{Operation, Workspace};
use crate::store::{BranchId, InodeId, Overlay, Revision, later};

/// How long the state of a call that was cut off stays.
const TERM: Duration = Duration::from_secs(3600);

/// How much of that must be left when an operation starts on it.
const MARGIN: Duration = Duration::from_secs(600);

pub(crate) struct Frozen {
    pub(crate) workspace: Workspace,
    /// The workspace's own branch.
    pub(crate) origin: BranchId,
    /// The files that were open for writing.
    pub(crate) open_files: BTreeSet<InodeId>,
    branch: BranchId,
}

impl Frozen {
    pub(crate) fn take(workspace: &Workspace) -> Result<Self> {
        workspace.write_now(|op| {
            let open =
                op.tx.open_files(|file| !file.handle.is_for_reading() && !file.has_expired())?;
            let mut open_files = BTreeSet::new();
            for file in open {
                if !super::handles::writers(op, file.inode)?.is_empty() {
                    open_files.insert(file.inode);
                }
            }
            let branch = op.overlay.hold(later(TERM))?;
            Ok(Self { workspace: workspace.clone(), origin: op.overlay.id(), open_files, branch })
        })
    }

    /// The state, for an operation on any workspace.
    pub(crate) fn open<'a>(&self, op: &Operation<'a>) -> Result<Overlay<'a>> {
        op.tx.require_held(self.branch, later(MARGIN))?;
        Ok(Overlay::open(op.tx, self.branch)?.at(Revision::LATEST))
    }

    pub(crate) async fn release(self) {
        if let Err(error) = self.workspace.store().release_hold(self.branch).await {
            tracing::warn!(%error, "a branch is left for collection");
        }
    }
}
