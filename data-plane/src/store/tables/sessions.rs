//! Shell sessions: one row for each variable, function and setting.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use mirage_types::{Result, SessionInfo};

use crate::store::{
    Revision, Store, Transaction, WorkspaceId, clock::timestamp, database::params, now,
};

/// What a row takes in the database, besides its key and its value.
const ROW_BYTES: u64 = 192;

/// A key as it is stored.
pub(crate) struct SessionKey {
    pub(crate) revision: Revision,
    /// `None` if it has been removed.
    pub(crate) value: Option<Bytes>,
}

fn charge(key: &str, value: Option<&Bytes>) -> u64 {
    value.map_or(0, |value| ROW_BYTES + (key.len() + value.len()) as u64)
}

impl Transaction<'_> {
    pub(crate) fn session(&self, name: &str) -> Result<BTreeMap<String, Bytes>> {
        if let Some((_, keys)) = self.state().session.as_ref().filter(|(kept, _)| kept == name) {
            return Ok(keys.clone());
        }
        let statement = "SELECT key, value FROM sessions WHERE workspace = ?1 AND name = ?2 AND value IS NOT NULL";
        let keys = BTreeMap::from_iter(self.sql.rows(statement, params![self.workspace, name])?);
        // An earlier change of this transaction may be one to the session.
        if !self.has_changes() {
            self.state().session = Some((name.to_owned(), keys.clone()));
        }
        Ok(keys)
    }

    /// Those of some keys that a session has, or has had.
    pub(crate) fn session_keys<'k>(
        &self,
        name: &str,
        keys: impl Iterator<Item = &'k String>,
    ) -> Result<HashMap<String, SessionKey>> {
        let statement = "SELECT key, revision, value FROM sessions WHERE workspace = ?1 AND name = ?2 AND key = ?3";
        let rows = self.sql.rows_for_each(
            statement,
            keys.map(|key| params![self.workspace, name, key]).collect(),
        )?;
        Ok(rows
            .into_iter()
            .map(|(key, revision, value)| (key, SessionKey { revision, value }))
            .collect())
    }

    /// Gives a key a value in place of the one `before`, or with `None` removes it.
    pub(crate) fn set_session_key(
        &self,
        name: &str,
        key: &str,
        before: Option<&Bytes>,
        value: Option<&Bytes>,
    ) -> Result<()> {
        let statement = "INSERT INTO sessions VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (workspace, name, key)
            DO UPDATE SET revision = excluded.revision, updated = excluded.updated, value = excluded.value";
        let row = params![self.workspace, name, key, self.revision()?, now(), value];
        self.write_row("sessions", key, statement, row);
        self.state().session = None;
        self.count_rows(charge(key, value), charge(key, before));
        Ok(())
    }

    /// Deletes a session, and says whether there was one.
    pub(crate) fn remove_session(&self, name: &str) -> Result<bool> {
        let session = self.session(name)?;
        self.state().session = None;
        self.write(
            "DELETE FROM sessions WHERE workspace = ?1 AND name = ?2",
            params![self.workspace, name],
        );
        self.count_rows(0, session.iter().map(|(key, value)| charge(key, Some(value))).sum());
        Ok(!session.is_empty())
    }

    /// Deletes the rows of removed keys, which only a running script could contest.
    pub(crate) fn drop_removed_session_keys(&self) {
        self.write(
            "DELETE FROM sessions WHERE workspace = ?1 AND value IS NULL",
            params![self.workspace],
        );
    }
}

impl Store {
    /// Up to `limit` of the sessions whose names start with `prefix` and come after `after`.
    pub(crate) fn sessions(
        &self,
        workspace: &WorkspaceId,
        prefix: &str,
        after: &str,
        limit: u64,
    ) -> Result<Vec<SessionInfo>> {
        let statement = "SELECT name, CAST(sum(length(key) + length(value)) AS BIGINT), max(updated) FROM sessions
            WHERE workspace = ?1 AND name > ?2 AND substr(name, 1, length(?4)) = ?4 AND value IS NOT NULL
            GROUP BY name ORDER BY name LIMIT ?3";
        let rows = self.sql(|sql| sql.scan(statement, params![workspace, after, limit, prefix]))?;
        Ok(rows
            .into_iter()
            .map(|(name, size, updated)| SessionInfo { name, size, updated: timestamp(updated) })
            .collect())
    }
}
