//! What watchers have found in the sources. It is stored, so that they share one poll on any replica.

use std::{collections::BTreeMap, time::Duration};

use mirage_types::{Result, WatchEvent};

use crate::store::{
    Cause, Key, Overlay, Revision, Store, Transaction, WorkspaceId,
    database::{Json, params},
    json, now,
};

/// How long a watch can be left, and still go on where it was.
pub(crate) const WATCH_MEMORY: Duration = Duration::from_secs(24 * 3600);

/// The version of each path.
pub(crate) type Versions = BTreeMap<String, String>;

impl Overlay<'_> {
    /// The keys that have been written after a revision, other than by a sync.
    pub(crate) fn keys_staged_after(&self, revision: Revision) -> Result<Vec<Key>> {
        let statement = "SELECT DISTINCT key FROM committed WHERE branch = ?1 AND revision > ?2 AND call + 0 <> ?3";
        self.tx.sql.scan(statement, params![self.id, revision, Cause::Publication])
    }

    /// Whether collection has taken every row of a key that was written after a revision.
    pub(crate) fn has_vanished_after(&self, revision: Revision) -> Result<bool> {
        self.tx.sql.any(
            "SELECT 1 FROM branches WHERE id = ?1 AND vanished > ?2",
            params![self.id, revision],
        )
    }
}

impl Transaction<'_> {
    /// When the sources of a watched path are next to be polled, and a digest of what they last had.
    pub(crate) fn watch(&self, path: &str) -> Result<Option<(i64, String)>> {
        let statement = "SELECT due, digest FROM watches WHERE workspace = ?1 AND path = ?2";
        self.sql.row(statement, params![self.workspace, path])
    }

    pub(crate) fn watched_versions(&self, path: &str) -> Result<Option<Versions>> {
        let statement = "SELECT record FROM watches WHERE workspace = ?1 AND path = ?2";
        Ok(self.sql.row(statement, params![self.workspace, path])?.map(|Json(versions)| versions))
    }

    /// Stores what a poll has found, and how that differs from the last.
    pub(crate) fn note_poll(
        &self,
        path: &str,
        due: i64,
        (digest, versions): (&str, &Versions),
        events: &[WatchEvent],
    ) -> Result<()> {
        let watch = "INSERT INTO watches VALUES (?1, ?2, ?3, ?4, ?5)
            ON CONFLICT (workspace, path) DO UPDATE SET digest = excluded.digest, record = excluded.record";
        self.write(watch, params![self.workspace, path, due, digest, json(versions)?]);
        if !events.is_empty() {
            let revision: Revision = self.next_id()?;
            let row = params![self.workspace, path, revision, now(), json(&events)?];
            self.write("INSERT INTO source_changes VALUES (?1, ?2, ?3, ?4, ?5)", row);
        }
        Ok(())
    }

    pub(crate) fn source_changes_after(
        &self,
        path: &str,
        revision: Revision,
    ) -> Result<Vec<WatchEvent>> {
        let statement = "SELECT record FROM source_changes WHERE workspace = ?1 AND path = ?2 AND revision > ?3 ORDER BY revision";
        let rows: Vec<Json<Vec<WatchEvent>>> =
            self.sql.scan(statement, params![self.workspace, path, revision])?;
        Ok(rows.into_iter().flat_map(|Json(events)| events).collect())
    }
}

impl Store {
    /// Moves the time of a watch's next poll, and says whether it was still `from`.
    pub(crate) fn move_poll(
        &self,
        workspace: &WorkspaceId,
        path: &str,
        from: i64,
        to: i64,
    ) -> Result<bool> {
        let statement =
            "UPDATE watches SET due = ?4 WHERE workspace = ?1 AND path = ?2 AND due = ?3";
        Ok(self.sql(|sql| sql.execute(statement, params![workspace, path, from, to]))? == 1)
    }

    /// Forgets what was polled before a time.
    pub(crate) fn forget_watches(&self, time: i64) -> Result<()> {
        self.delete_where(("watches", "workspace, path", "0"), "due < ?1", params![time])?;
        let changes = ("source_changes", "workspace, path, revision", "0");
        self.delete_where(changes, "written < ?1", params![time]).map(drop)
    }
}
