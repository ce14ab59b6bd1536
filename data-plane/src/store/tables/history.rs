//! The past of a branch: its earlier rows, its steps of undo, and its snapshots.
//!
//! These ask the database. Unless they say so, they do not see what the transaction has changed.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use mirage_types::{Errno, Result, SnapshotInfo};

use crate::store::{
    CallId, Cause, Key, Overlay, Record, Revision, Store, Transaction, WorkspaceId,
    clock::timestamp,
    database::{Cell, Column, Json, params},
    now, subtree,
};

/// What a snapshot's row takes in the database, besides its name.
const SNAPSHOT_BYTES: u64 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CallState {
    Stands,
    Undone,
    /// Some of it has been published, so it cannot be undone.
    Published,
}

impl CallState {
    fn stored(self) -> &'static str {
        match self {
            Self::Stands => "stands",
            Self::Undone => "undone",
            Self::Published => "published",
        }
    }
}

impl Column for CallState {
    fn read(cell: Cell<'_>) -> Result<Self> {
        let text = String::read(cell)?;
        let mut all = [Self::Stands, Self::Undone, Self::Published].into_iter();
        all.find(|state| state.stored() == text).ok_or(Errno::Io.into())
    }
}

/// Whose calls an undo may revert.
pub(crate) enum Undoer<'a> {
    Everyone,
    /// An agent's, and those of the agents that it has minted tokens for.
    Agent(&'a str),
    /// An agent's that have this label.
    Labelled(&'a str, &'a str),
}

impl Overlay<'_> {
    /// Notes that a call has changed it in this transaction, and who made that call.
    pub(crate) fn note_call(&self, call: CallId, agent: &str, label: &str) -> Result<()> {
        let statement = "INSERT INTO calls VALUES (?1, ?2, ?3, 'stands', ?4, ?5)
            ON CONFLICT (branch, id) DO UPDATE SET revision = excluded.revision, state = 'stands'";
        self.tx.write(statement, params![self.id, call, self.tx.revision()?, agent, label]);
        Ok(())
    }

    pub(crate) fn set_call_state(&self, call: CallId, state: CallState) {
        let statement = "UPDATE calls SET state = ?3 WHERE branch = ?1 AND id = ?2";
        self.tx.write(statement, params![self.id, call, state.stored()]);
    }

    /// Notes that a call has been undone or redone, and gives it this place among the others.
    pub(crate) fn move_call(
        &self,
        call: CallId,
        state: CallState,
        place: Option<Revision>,
    ) -> Result<()> {
        let place = match place {
            Some(revision) => revision,
            None => self.tx.next_id()?,
        };
        let statement = "UPDATE calls SET state = ?3, revision = ?4 WHERE branch = ?1 AND id = ?2";
        self.tx.write(statement, params![self.id, call, state.stored(), place]);
        Ok(())
    }

    /// The last call before a revision that is undone, or that is not, with its state and its place.
    pub(crate) fn last_call(
        &self,
        undoer: &Undoer<'_>,
        is_undone: bool,
        before: Revision,
    ) -> Result<Option<(CallId, CallState, Revision)>> {
        // Format 1 did not record who made a call.
        let mut row = params![self.id, before];
        let condition = match *undoer {
            Undoer::Everyone => "1 = 1",
            Undoer::Agent(agent) => {
                let (after, past) = subtree(agent);
                row.extend(params![agent, after, past]);
                "agent IN ('', ?3) OR (agent > ?4 AND agent < ?5)"
            }
            Undoer::Labelled(agent, label) => {
                row.extend(params![agent, label]);
                "agent = '' OR (agent = ?3 AND label = ?4)"
            }
        };
        let test = if is_undone { "=" } else { "<>" };
        let statement = format!(
            "SELECT id, state, revision FROM calls WHERE branch = ?1 AND revision < ?2 AND state {test} 'undone'
             AND ({condition}) ORDER BY revision DESC LIMIT 1"
        );
        self.tx.sql.row(&statement, row)
    }

    pub(crate) fn undone_calls(&self) -> Result<BTreeSet<CallId>> {
        let statement = "SELECT id FROM calls WHERE branch = ?1 AND state = 'undone'";
        Ok(self.tx.sql.scan(statement, params![self.id])?.into_iter().collect())
    }

    /// The keys that a call has written, each with the revision at which it first did.
    pub(crate) fn first_writes_of(&self, call: CallId) -> Result<Vec<(Key, Revision)>> {
        let statement =
            "SELECT key, min(revision) FROM committed WHERE branch = ?1 AND call = ?2 GROUP BY key";
        self.tx.sql.scan(statement, params![self.id, call])
    }

    /// The same, each with the revision at which it last did.
    pub(crate) fn last_writes_of(&self, call: CallId) -> Result<Vec<(Key, Revision)>> {
        let statement =
            "SELECT key, max(revision) FROM committed WHERE branch = ?1 AND call = ?2 GROUP BY key";
        self.tx.sql.scan(statement, params![self.id, call])
    }

    /// The keys that have been written in it since a state that it descends from.
    pub(crate) fn keys_since(&self, earlier: &Self) -> Result<BTreeSet<Key>> {
        let statement = "SELECT DISTINCT key FROM committed WHERE branch = ?1 AND revision > ?2 AND revision <= ?3";
        let mut keys = BTreeSet::new();
        for &(branch, last) in self.layers.iter() {
            let seen = earlier.last_of(branch).unwrap_or_default();
            if seen < last {
                keys.extend(self.tx.sql.scan::<Key>(statement, params![branch, seen, last])?);
            }
        }
        Ok(keys)
    }

    /// When and why each of some keys was written, here or where it was forked from. Each has its
    /// writes from the latest back.
    pub(crate) fn writes_of(&self, keys: &[Key]) -> Result<BTreeMap<Key, Vec<(Revision, Cause)>>> {
        let statement = "SELECT key, revision, call FROM committed WHERE branch = ?1 AND key = ?2 AND revision <= ?3";
        let mut each = Vec::new();
        for (branch, last) in self.layers.iter() {
            each.extend(keys.iter().map(|key| params![branch, key, last]));
        }
        let mut rows: Vec<(Key, Revision, Cause)> = self.tx.sql.rows_for_each(statement, each)?;
        rows.sort_by_key(|(_, revision, _)| Reverse(*revision));
        let mut writes = BTreeMap::<Key, Vec<_>>::new();
        for (key, revision, cause) in rows {
            writes.entry(key).or_default().push((revision, cause));
        }
        Ok(writes)
    }

    /// The keys that a call has written, in this transaction too.
    pub(crate) fn keys_of(&self, call: CallId) -> Result<BTreeSet<Key>> {
        let mut keys = self.changed_keys(|cause| cause == Cause::Call(call))?;
        let remembered = self.tx.state().written.get(&call).cloned();
        match remembered.filter(|_| self.id == self.tx.main_branch()) {
            Some(earlier) => keys.extend(earlier),
            None => keys.extend(self.first_writes_of(call)?.into_iter().map(|(key, _)| key)),
        }
        Ok(keys)
    }

    /// The keys that this branch itself has written after a revision, in this transaction too.
    pub(crate) fn keys_after(&self, revision: Revision) -> Result<BTreeSet<Key>> {
        let statement = "SELECT DISTINCT key FROM committed WHERE branch = ?1 AND revision > ?2";
        let mut keys = self.changed_keys(|_| true)?;
        keys.extend(self.tx.sql.scan::<Key>(statement, params![self.id, revision])?);
        Ok(keys)
    }

    /// Why each key was written after a revision of its own.
    pub(crate) fn causes_after(&self, keys: &[(Key, Revision)]) -> Result<Vec<(Key, Cause)>> {
        let statement = "SELECT DISTINCT key, call FROM committed WHERE branch = ?1 AND key = ?2 AND revision > ?3";
        let each = keys.iter().map(|(key, revision)| params![self.id, key, revision]).collect();
        self.tx.sql.rows_for_each(statement, each)
    }

    /// The last record that a sync has written for each key after a revision of its own.
    pub(crate) fn last_publications(&self, keys: &[(Key, Revision)]) -> Result<Vec<(Key, Record)>> {
        let statement =
            "SELECT key, record FROM committed WHERE branch = ?1 AND key = ?2 AND revision > ?3
            AND call = ?4 ORDER BY revision DESC LIMIT 1";
        let each =
            keys.iter().map(|(key, revision)| params![self.id, key, revision, Cause::Publication]);
        let rows = self.tx.sql.rows_for_each(statement, each.collect())?;
        Ok(rows.into_iter().map(|(key, Json(record))| (key, record)).collect())
    }

    /// Whether a sync may have published a key in a range since a revision. The `+ 0` keeps the database
    /// from going through all publications by their index.
    fn has_published_in(&self, range: &str, bounds: (&str, &str), since: Revision) -> Result<bool> {
        let statement = format!(
            "SELECT 1 FROM branches WHERE id = ?1 AND (forgotten > ?4 OR EXISTS (
                SELECT 1 FROM committed WHERE branch = ?1 AND {range} AND revision > ?4 AND call + 0 = ?5))"
        );
        self.tx.sql.any(&statement, params![self.id, bounds.0, bounds.1, since, Cause::Publication])
    }

    /// Whether a sync may have published a path since a revision.
    pub(crate) fn has_published(&self, path: &str, since: Revision) -> Result<bool> {
        self.has_published_in("key >= ?2 AND key <= ?3", (path, path), since)
    }

    /// The same, for the paths below a directory.
    pub(crate) fn has_published_below(&self, directory: &str, since: Revision) -> Result<bool> {
        let (after, before) = subtree(directory);
        self.has_published_in("key > ?2 AND key < ?3", (&after, &before), since)
    }

    /// Whether a path below a directory has a row in any revision, here or where it was forked from.
    pub(crate) fn has_rows_below(&self, directory: &str) -> Result<bool> {
        let (after, before) = subtree(directory);
        let statement = "SELECT 1 FROM overlay WHERE branch = ?1 AND key > ?2 AND key < ?3 LIMIT 1";
        let each = self.branches().map(|branch| params![branch, after, before]).collect();
        Ok(!self.tx.sql.rows_for_each::<i64>(statement, each)?.is_empty())
    }
}

impl Transaction<'_> {
    pub(crate) fn snapshot_revision(&self, name: &str) -> Result<Option<Revision>> {
        let statement = "SELECT revision FROM snapshots WHERE workspace = ?1 AND name = ?2";
        self.sql.row(statement, params![self.workspace, name])
    }

    pub(crate) fn snapshot_revisions(&self) -> Result<Vec<Revision>> {
        self.sql
            .scan("SELECT revision FROM snapshots WHERE workspace = ?1", params![self.workspace])
    }

    pub(crate) fn add_snapshot(&self, name: &str) -> Result<()> {
        let revision: Revision = self.next_id()?;
        self.write(
            "INSERT INTO snapshots VALUES (?1, ?2, ?3, ?4)",
            params![self.workspace, name, revision, now()],
        );
        self.count_rows(SNAPSHOT_BYTES + name.len() as u64, 0);
        Ok(())
    }

    pub(crate) fn remove_snapshot(&self, name: &str) {
        self.write(
            "DELETE FROM snapshots WHERE workspace = ?1 AND name = ?2",
            params![self.workspace, name],
        );
        self.count_rows(0, SNAPSHOT_BYTES + name.len() as u64);
    }
}

impl Store {
    /// Up to `limit` of a workspace's snapshots, with names after `after`.
    pub(crate) fn snapshots(
        &self,
        workspace: &WorkspaceId,
        after: &str,
        limit: u64,
    ) -> Result<Vec<SnapshotInfo>> {
        let statement = "SELECT name, created FROM snapshots WHERE workspace = ?1 AND name > ?2 ORDER BY name LIMIT ?3";
        let rows = self.sql(|sql| sql.rows(statement, params![workspace, after, limit]))?;
        Ok(rows
            .into_iter()
            .map(|(name, created)| SnapshotInfo { name, created: timestamp(created) })
            .collect())
    }
}
