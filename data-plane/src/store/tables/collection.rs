//! What collection reads and deletes. `collect` decides which rows.

use std::{collections::BTreeSet, time::Duration};

use mirage_types::Result;

use super::{CallState, erasing::ROWS_AT_ONCE};
use crate::store::{
    BranchId, CallId, Cause, Key, LogId, Record, Revision, Store, Transaction, WorkspaceId,
    database::{Batch, Json, Sql, params},
    later, micros, now,
};

/// A large commit that has not finished in this time is given up.
const LONGEST_COMMIT: Duration = Duration::from_secs(3600);

/// A row of the overlay, without its record.
pub(crate) struct HistoryRow {
    pub(crate) key: Key,
    pub(crate) revision: Revision,
    pub(crate) cause: Cause,
    pub(crate) is_clear: bool,
    pub(crate) log: Option<LogId>,
    /// The bytes of content that it holds.
    pub(crate) bytes: u64,
}

/// A step of undo.
pub(crate) struct CallRow {
    pub(crate) id: CallId,
    pub(crate) state: CallState,
    /// The agent and the label that made it.
    pub(crate) author: (String, String),
}

/// Every row of a branch, by key and then from the latest back.
fn history(sql: &dyn Sql, branch: BranchId) -> Result<Vec<HistoryRow>> {
    let statement = r#"SELECT key, revision, call, log, CASE WHEN log IS NOT NULL THEN record END,
            record = '"clear"' OR substr(record, 1, 12) = '{"published"'
        FROM committed WHERE branch = ?1 ORDER BY key, revision DESC"#;
    let mut rows = Vec::new();
    sql.scan_with(statement, params![branch], |(key, revision, cause, log, record, is_clear)| {
        let bytes = match record {
            Some(Json(record @ Record::Inode(_))) => record.usage().bytes,
            Some(Json(record)) => record.content().map_or(0, |content| content.size),
            None => 0,
        };
        rows.push(HistoryRow { key, revision, cause, is_clear, log, bytes });
    })?;
    Ok(rows)
}

fn fork_origins(sql: &dyn Sql, branch: BranchId) -> Result<Vec<Revision>> {
    sql.rows("SELECT origin FROM branches WHERE parent = ?1", params![branch])
}

impl Transaction<'_> {
    pub(crate) fn history_of(&self, branch: BranchId) -> Result<Vec<HistoryRow>> {
        history(self.sql, branch)
    }

    /// The revisions of a branch that its forks start from.
    pub(crate) fn fork_origins(&self, branch: BranchId) -> Result<Vec<Revision>> {
        fork_origins(self.sql, branch)
    }

    /// The steps of undo of a branch, from the latest back.
    pub(crate) fn calls_of(&self, branch: BranchId) -> Result<Vec<CallRow>> {
        let statement =
            "SELECT id, state, agent, label FROM calls WHERE branch = ?1 ORDER BY revision DESC";
        let call = |(id, state, agent, label)| CallRow { id, state, author: (agent, label) };
        Ok(self.sql.scan(statement, params![branch])?.into_iter().map(call).collect())
    }

    /// Whether a workspace has this branch.
    pub(crate) fn is_owned(&self, branch: BranchId) -> Result<bool> {
        self.sql.any("SELECT 1 FROM workspaces WHERE branch = ?1", params![branch])
    }

    pub(crate) fn has_forks(&self, branch: BranchId) -> Result<bool> {
        self.sql.any("SELECT 1 FROM branches WHERE parent = ?1", params![branch])
    }

    pub(crate) fn forget_call(&self, branch: BranchId, call: CallId) {
        self.write("DELETE FROM calls WHERE branch = ?1 AND id = ?2", params![branch, call]);
    }

    /// The bytes of content that have been replaced since the last collection.
    pub(crate) fn replaced_bytes(&self) -> u64 {
        self.state().header.replaced
    }

    /// Notes that this commit is a collection's.
    pub(crate) fn mark_collected(&self) {
        self.next_mark();
        let header = &mut self.state().header;
        header.collected = Revision::LATEST;
        header.replaced = 0;
    }

    /// Deletes the leases on blobs and logs that have expired.
    pub(crate) fn drop_expired_leases(&self) {
        let statement =
            "DELETE FROM leases WHERE workspace = ?1 AND inode IS NULL AND expires <= ?2";
        self.write(statement, params![self.workspace, now()]);
    }
}

impl Store {
    /// Whether it is this replica's turn to collect. If so, the next turn comes after `period`.
    pub(crate) fn claim_collection(&self, period: Duration) -> Result<bool> {
        let statement = "UPDATE store SET collection_due = ?2 WHERE collection_due <= ?1";
        Ok(self.sql(|sql| sql.execute(statement, params![now(), later(period)]))? == 1)
    }

    /// The workspaces that have changed since they were last collected, or have something that has expired.
    pub(crate) fn due_for_collection(&self) -> Result<Vec<WorkspaceId>> {
        let statement = "SELECT id FROM workspaces WHERE head <> collected
            UNION SELECT workspace FROM execs WHERE expires <= ?1
            UNION SELECT workspace FROM leases WHERE expires <= ?1";
        self.sql(|sql| sql.scan(statement, params![now()]))
    }

    /// Has the next collection look at the workspace of each branch that another was forked from.
    pub(crate) fn collect_ancestors_of(&self, branch: BranchId) -> Result<()> {
        let statement = "WITH RECURSIVE line (id) AS (SELECT parent FROM branches WHERE id = ?1
                UNION ALL SELECT parent FROM line JOIN branches ON branches.id = line.id)
            SELECT workspaces.id FROM line JOIN workspaces ON branch = line.id";
        let owners: Vec<WorkspaceId> = self.sql(|sql| sql.rows(statement, params![branch]))?;
        for owner in owners {
            // One that has been deleted meanwhile needs nothing.
            let _ = self.write(&owner, |tx| {
                tx.move_head();
                Result::<()>::Ok(())
            });
        }
        Ok(())
    }

    /// The branches that no workspace, script or call has.
    pub(crate) fn ownerless_branches(&self) -> Result<Vec<BranchId>> {
        let statement = "SELECT id FROM branches
            WHERE NOT EXISTS (SELECT 1 FROM workspaces WHERE branch = branches.id)
            AND NOT EXISTS (SELECT 1 FROM execs WHERE branch = branches.id)
            AND NOT EXISTS (SELECT 1 FROM holds WHERE branch = branches.id) ORDER BY id DESC";
        self.sql(|sql| sql.scan(statement, params![]))
    }

    /// The rows of such a branch, and the revisions that its forks start from. Neither can grow.
    pub(crate) fn ownerless_history(
        &self,
        branch: BranchId,
    ) -> Result<(Vec<HistoryRow>, Vec<Revision>)> {
        self.sql(|sql| Ok((history(sql, branch)?, fork_origins(sql, branch)?)))
    }

    /// Deletes rows that nothing can see, in the order given. `forgotten` is the latest publication
    /// among them, and `vanished` the latest that is the last of its key.
    pub(crate) fn delete_rows(
        &self,
        branch: BranchId,
        rows: &[HistoryRow],
        forgotten: Revision,
        vanished: Revision,
    ) -> Result<()> {
        let note =
            "UPDATE branches SET forgotten = CASE WHEN forgotten < ?2 THEN ?2 ELSE forgotten END,
            vanished = CASE WHEN vanished < ?3 THEN ?3 ELSE vanished END WHERE id = ?1";
        for rows in rows.chunks(ROWS_AT_ONCE as usize) {
            let mut batch = Batch::after(note, params![branch, forgotten, vanished]);
            for row in rows {
                let statement =
                    "DELETE FROM overlay WHERE branch = ?1 AND key = ?2 AND revision = ?3";
                batch.add(statement, params![branch, row.key, row.revision]);
            }
            self.sql(|sql| sql.commit(&batch))?;
        }
        Ok(())
    }

    /// Deletes the rows of large commits that were never finished, and gives their logs.
    pub(crate) fn drop_unfinished(&self) -> Result<BTreeSet<LogId>> {
        let late = now() - micros(LONGEST_COMMIT);
        let statement = "SELECT revision FROM unfinished WHERE started < ?1";
        let mut logs = BTreeSet::new();
        for revision in self.sql(|sql| sql.scan::<Revision>(statement, params![late]))? {
            let give_up = "UPDATE unfinished SET started = 0 WHERE revision = ?1";
            if self.sql(|sql| sql.execute(give_up, params![revision]))? == 1 {
                let overlay = ("overlay", "branch, key, revision", "log");
                logs.extend(self.delete_where(overlay, "revision = ?1", params![revision])?);
                self.sql(|sql| {
                    sql.execute("DELETE FROM unfinished WHERE revision = ?1", params![revision])
                })?;
            }
        }
        Ok(logs)
    }
}
