//! Changes and sync results on the wire.

use mirage_types::{Change, ChangeKind, Conflict, Errno, Resolution, SyncOutcome, SyncResult};

use crate::{files::twins, v1};

twins!(ChangeKind, Changed: Added, Deleted, Moved);

impl From<Resolution> for v1::Resolution {
    fn from(resolution: Resolution) -> Self {
        match resolution {
            Resolution::Report => Self::Unspecified,
            Resolution::Ours => Self::Ours,
            Resolution::Theirs => Self::Theirs,
            Resolution::Merge => Self::Merge,
        }
    }
}

impl From<v1::Resolution> for Resolution {
    fn from(resolution: v1::Resolution) -> Self {
        match resolution {
            v1::Resolution::Unspecified => Self::Report,
            v1::Resolution::Ours => Self::Ours,
            v1::Resolution::Theirs => Self::Theirs,
            v1::Resolution::Merge => Self::Merge,
        }
    }
}

impl From<Conflict> for v1::Conflict {
    fn from(Conflict { base, theirs, staged_by, changed_by, call }: Conflict) -> Self {
        let staged_by = staged_by.map(|author| (*author).into());
        let changed_by = changed_by.map(|author| (*author).into());
        Self { base, theirs, staged_by, changed_by, call }
    }
}

impl From<v1::Conflict> for Conflict {
    fn from(v1::Conflict { base, theirs, staged_by, changed_by, call }: v1::Conflict) -> Self {
        let staged_by = staged_by.map(|author| Box::new(author.into()));
        let changed_by = changed_by.map(|author| Box::new(author.into()));
        Self { base, theirs, staged_by, changed_by, call }
    }
}

impl From<Change> for v1::Change {
    fn from(change: Change) -> Self {
        Self {
            path: change.path,
            change: v1::ChangeKind::from(change.change).into(),
            kind: v1::Kind::from(change.kind).into(),
            size: change.size,
            moved_from: change.moved_from,
            conflict: change.conflict.map(Into::into),
            summary: change.summary,
            ..Self::default()
        }
    }
}

impl From<v1::Change> for Change {
    fn from(change: v1::Change) -> Self {
        Self {
            change: change.change().into(),
            kind: change.kind().into(),
            path: change.path,
            size: change.size,
            moved_from: change.moved_from,
            conflict: change.conflict.map(Into::into),
            summary: change.summary,
        }
    }
}

impl From<SyncResult> for v1::SyncResult {
    fn from(result: SyncResult) -> Self {
        let mut message = Self { path: result.path, ..Self::default() };
        let outcome = match result.outcome {
            SyncOutcome::Published => v1::Outcome::Published,
            SyncOutcome::Merged => v1::Outcome::Merged,
            SyncOutcome::Dropped => v1::Outcome::Dropped,
            SyncOutcome::Conflict { versions, unmerged } => {
                message.conflict = Some(versions.into());
                message.unmerged = unmerged;
                v1::Outcome::Conflict
            }
            SyncOutcome::Failed(error) => {
                message.failure = Some(error.into());
                v1::Outcome::Failed
            }
        };
        message.set_outcome(outcome);
        message
    }
}

impl From<v1::SyncResult> for SyncResult {
    fn from(result: v1::SyncResult) -> Self {
        let outcome = match result.outcome() {
            v1::Outcome::Published => SyncOutcome::Published,
            v1::Outcome::Merged => SyncOutcome::Merged,
            v1::Outcome::Dropped => SyncOutcome::Dropped,
            v1::Outcome::Conflict => SyncOutcome::Conflict {
                versions: result.conflict.unwrap_or_default().into(),
                unmerged: result.unmerged,
            },
            v1::Outcome::Failed | v1::Outcome::Unspecified => {
                SyncOutcome::Failed(result.failure.map_or(Errno::Io.into(), Into::into))
            }
        };
        Self { path: result.path, outcome }
    }
}
