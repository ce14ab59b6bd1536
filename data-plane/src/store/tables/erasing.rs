//! Removing the rows of deleted workspaces and branches.
//!
//! Nothing can reach them any more, so they go a part at a time. That keeps no other writer waiting,
//! and needs little room on a full disk. What a crash leaves is removed by the next collection.

use std::collections::BTreeSet;

use mirage_types::Result;

use crate::store::{
    BranchId, LogId, Store, WorkspaceId,
    database::{Param, params},
};

/// How many rows one statement deletes.
pub(super) const ROWS_AT_ONCE: u64 = 1000;

/// The tables whose rows belong to a workspace, each with the rest of its key and the log that it holds.
const BELONGINGS: [(&str, &str, &str); 17] = [
    ("attempts", "path", "log"),
    ("conflicts", "path", "0"),
    ("deferred", "path", "0"),
    ("directory_times", "path", "0"),
    ("execs", "id", "0"),
    ("extensions", "kind, name", "0"),
    ("leases", "id", "log"),
    ("listings", "path", "0"),
    ("passes", "key", "0"),
    ("pins", "mount, key, depth", "0"),
    ("reads", "path", "0"),
    ("remounts", "prefix", "0"),
    ("requests", "id", "0"),
    ("sessions", "name, key", "0"),
    ("snapshots", "name", "0"),
    ("source_changes", "path, revision", "0"),
    ("watches", "path", "0"),
];

impl Store {
    /// Deletes the rows of a table that fit a condition, and gives the values that they had for `log`.
    pub(super) fn delete_where(
        &self,
        (table, key, log): (&str, &str, &str),
        condition: &str,
        params: Vec<Param>,
    ) -> Result<BTreeSet<LogId>> {
        let statement = format!(
            "DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {table} WHERE {condition} LIMIT {ROWS_AT_ONCE})
             RETURNING {log}"
        );
        let mut logs = BTreeSet::new();
        loop {
            let deleted: Vec<Option<LogId>> =
                self.sql(|sql| sql.rows(&statement, params.clone()))?;
            logs.extend(deleted.iter().flatten().filter(|log| log.0 != 0));
            if (deleted.len() as u64) < ROWS_AT_ONCE {
                return Ok(logs);
            }
        }
    }

    /// Deletes a branch that has lost its owner, unless a fork needs it, and then its parent likewise.
    /// Returns the logs that their rows had.
    pub(crate) fn drop_branch(&self, branch: BranchId) -> Result<BTreeSet<LogId>> {
        let unheld = "SELECT parent FROM branches WHERE id = ?1
            AND NOT EXISTS (SELECT 1 FROM branches AS fork WHERE fork.parent = ?1)
            AND NOT EXISTS (SELECT 1 FROM workspaces WHERE branch = ?1)
            AND NOT EXISTS (SELECT 1 FROM execs WHERE branch = ?1)
            AND NOT EXISTS (SELECT 1 FROM holds WHERE branch = ?1)";
        let mut logs = BTreeSet::new();
        let mut next = Some(branch);
        while let Some(branch) = next
            && let Some(parent) =
                self.sql(|sql| sql.row::<Option<BranchId>>(unheld, params![branch]))?
        {
            let overlay = ("overlay", "branch, key, revision", "log");
            logs.extend(self.delete_where(overlay, "branch = ?1", params![branch])?);
            self.delete_where(("calls", "branch, id", "0"), "branch = ?1", params![branch])?;
            self.delete_where(("authors", "branch, id", "0"), "branch = ?1", params![branch])?;
            self.sql(|sql| sql.execute("DELETE FROM branches WHERE id = ?1", params![branch]))?;
            next = parent;
        }
        Ok(logs)
    }

    /// Removes what a deleted workspace has left, with these branches. Returns the bytes freed.
    pub(crate) async fn erase(&self, id: &WorkspaceId, branches: &[BranchId]) -> Result<u64> {
        self.forget_state(id);
        let has_rows = |(table, ..): &(&str, _, _)| {
            format!("SELECT '{table}' WHERE EXISTS (SELECT 1 FROM {table} WHERE workspace = ?1)")
        };
        let statement = Vec::from_iter(BELONGINGS.iter().map(has_rows)).join(" UNION ALL ");
        let filled: Vec<String> = self.sql(|sql| sql.rows(&statement, params![id]))?;
        let mut logs = BTreeSet::new();
        for (table, key, log) in BELONGINGS {
            if filled.iter().any(|name| name == table) {
                let key =
                    if table == "leases" { key.to_owned() } else { format!("workspace, {key}") };
                logs.extend(self.delete_where(
                    (table, &key, log),
                    "workspace = ?1",
                    params![id],
                )?);
            }
        }
        for &branch in branches {
            logs.extend(self.drop_branch(branch)?);
        }
        self.sql(|sql| sql.execute("DELETE FROM erased WHERE id = ?1", params![id]))?;
        self.release_logs(logs).await
    }

    /// The deleted workspaces that still have rows.
    pub(crate) fn half_erased(&self) -> Result<Vec<WorkspaceId>> {
        self.sql(|sql| sql.scan("SELECT id FROM erased", params![]))
    }
}
