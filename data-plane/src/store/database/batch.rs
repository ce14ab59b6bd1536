//! The writes of one commit.
//!
//! PostgreSQL makes them all in one statement, where none sees what another does. So no two of them may
//! touch one row. Each is an `INSERT`, or an `UPDATE` or `DELETE` with a `WHERE`.

use super::{params, sql::Params};
use crate::store::{Revision, WorkspaceId, state::Header};

/// One statement, and its parameters for each row.
pub(super) struct Part {
    pub(super) statement: &'static str,
    pub(super) rows: Vec<Params>,
}

pub(in crate::store) struct Batch {
    /// It changes one row, or else nothing is stored.
    pub(super) condition: Part,
    pub(super) parts: Vec<Part>,
    /// Set if it commits to a workspace.
    pub(super) head: Option<NewHead>,
}

pub(super) struct NewHead {
    pub(super) workspace: WorkspaceId,
    pub(super) head: Revision,
    /// The revision of its rows in the overlay.
    pub(super) revision: Revision,
}

/// What has become of a batch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::store) enum Commit {
    Stored,
    /// Its condition did not hold.
    Missed,
    /// A row that it inserts is there already.
    Clashed,
}

impl Batch {
    /// A commit to a workspace whose head is still `seen`.
    pub(in crate::store) fn new(
        workspace: &WorkspaceId,
        seen: Revision,
        header: &Header,
        revision: Revision,
    ) -> Self {
        let statement = "UPDATE workspaces SET head = ?3, epoch = ?4, policy = ?5, collected = ?6,
            replaced = ?7, row_bytes = ?8, absence_bytes = ?9 WHERE id = ?1 AND head = ?2";
        let Header { head, epoch, policy, collected, replaced, row_bytes, absence_bytes, .. } =
            *header;
        let row = params![
            workspace,
            seen,
            head,
            epoch,
            policy.to_string(),
            collected,
            replaced,
            row_bytes,
            absence_bytes
        ];
        let head = Some(NewHead { workspace: workspace.clone(), head, revision });
        Self { head, ..Self::after(statement, row) }
    }

    /// Writes that are made only if this statement changes a row.
    pub(in crate::store) fn after(statement: &'static str, row: Params) -> Self {
        Self { condition: Part { statement, rows: vec![row] }, parts: Vec::new(), head: None }
    }

    /// Makes it also give its workspace another record, with other mounts.
    pub(in crate::store) fn remount(&mut self, record: &str, mounted: Revision) {
        self.condition.statement = "UPDATE workspaces SET head = ?3, epoch = ?4, policy = ?5, collected = ?6,
            replaced = ?7, row_bytes = ?8, absence_bytes = ?9, record = ?10, mounted = ?11 WHERE id = ?1 AND head = ?2";
        self.condition.rows.iter_mut().for_each(|row| row.extend(params![record, mounted]));
    }

    /// Makes it the last commit to its workspace, whose row goes.
    pub(in crate::store) fn delete_workspace(&mut self) {
        self.condition.statement = "DELETE FROM workspaces WHERE id = ?1 AND head = ?2";
        self.condition.rows.iter_mut().for_each(|row| row.truncate(2));
    }

    pub(in crate::store) fn add(&mut self, statement: &'static str, row: Params) {
        match self.parts.iter_mut().rfind(|part| part.statement == statement) {
            Some(part) => part.rows.push(row),
            None => self.parts.push(Part { statement, rows: vec![row] }),
        }
    }
}
