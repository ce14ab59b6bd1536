//! What a sync notes: its attempts, its conflicts, and what the policy `immediate` has put off.

use std::collections::HashMap;

use mirage_types::{Conflict, Result};

use crate::store::{
    Base, CallId, Staged, Store, Transaction, WorkspaceId,
    database::{Json, params},
    json,
};

impl Transaction<'_> {
    /// Notes that a change is about to be published. The note also keeps its content alive.
    pub(crate) fn note_attempt(&self, change: &Staged) -> Result<()> {
        let statement = "INSERT INTO attempts VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT (workspace, path) DO UPDATE SET log = excluded.log, record = excluded.record";
        let log = self.kept_log(change.inode.as_ref().map(|inode| &inode.content));
        let row = params![self.workspace, change.path, log, json(change)?];
        self.write_row("attempts", &change.path, statement, row);
        Ok(())
    }

    pub(crate) fn drop_attempt(&self, path: &str) {
        let statement = "DELETE FROM attempts WHERE workspace = ?1 AND path = ?2";
        self.write_row("attempts", path, statement, params![self.workspace, path]);
    }

    /// The changes whose outcome is not known.
    pub(crate) fn attempts(&self) -> Result<Vec<Staged>> {
        let rows = self
            .sql
            .scan("SELECT record FROM attempts WHERE workspace = ?1", params![self.workspace])?;
        Ok(rows.into_iter().map(|Json(change)| change).collect())
    }

    /// Notes a conflict, which stands for as long as its path has this base.
    pub(crate) fn note_conflict(&self, path: &str, base: &Base, conflict: &Conflict) -> Result<()> {
        let statement = "INSERT INTO conflicts VALUES (?1, ?2, ?3)
            ON CONFLICT (workspace, path) DO UPDATE SET record = excluded.record";
        self.write_row(
            "conflicts",
            path,
            statement,
            params![self.workspace, path, json(&(base, conflict))?],
        );
        Ok(())
    }

    pub(crate) fn forget_conflict(&self, path: &str) {
        let statement = "DELETE FROM conflicts WHERE workspace = ?1 AND path = ?2";
        self.write_row("conflicts", path, statement, params![self.workspace, path]);
    }

    /// The conflicts of the paths from `first` to `last`, each with the base that it was noted for.
    pub(crate) fn conflicts(
        &self,
        first: &str,
        last: &str,
    ) -> Result<HashMap<String, (Base, Conflict)>> {
        let statement =
            "SELECT path, record FROM conflicts WHERE workspace = ?1 AND path >= ?2 AND path <= ?3";
        let rows = self.sql.rows(statement, params![self.workspace, first, last])?;
        Ok(rows.into_iter().map(|(path, Json(noted))| (path, noted)).collect())
    }

    /// The paths that are put off, each with the script that changed it, if one did.
    pub(crate) fn deferred(&self) -> Result<Vec<(String, Option<CallId>)>> {
        self.sql.rows(
            "SELECT path, nullif(call, 0) FROM deferred WHERE workspace = ?1",
            params![self.workspace],
        )
    }

    pub(crate) fn defer(&self, path: &str, script: Option<CallId>) {
        let statement = "INSERT INTO deferred VALUES (?1, ?2, ?3)
            ON CONFLICT (workspace, path) DO UPDATE SET call = excluded.call";
        self.write_row(
            "deferred",
            path,
            statement,
            params![self.workspace, path, script.unwrap_or_default()],
        );
    }

    pub(crate) fn stop_deferring(&self, path: &str) {
        let statement = "DELETE FROM deferred WHERE workspace = ?1 AND path = ?2";
        self.write_row("deferred", path, statement, params![self.workspace, path]);
    }
}

impl Store {
    pub(crate) fn has_attempts(&self, workspace: &WorkspaceId) -> Result<bool> {
        self.sql(|sql| {
            sql.any("SELECT 1 FROM attempts WHERE workspace = ?1 LIMIT 1", params![workspace])
        })
    }
}
