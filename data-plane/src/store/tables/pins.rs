//! What `ttl` and `cached` mounts have answered. A key here is a workspace path.

use mirage_backend::Found;
use mirage_types::{Result, path};

use crate::store::{
    Transaction,
    database::{Json, params},
    json, subtree,
};

/// The pins of one mount that have not expired.
#[derive(Clone, Copy)]
pub(crate) struct PinScope<'a> {
    /// Its prefix.
    pub(crate) mount: &'a str,
    /// Pins from before this time have expired.
    pub(crate) since: i64,
    /// Whether a new answer takes the place of an earlier one.
    pub(crate) renews: bool,
}

impl Transaction<'_> {
    pub(crate) fn pin(&self, scope: PinScope<'_>, path: &str) -> Result<Option<Found>> {
        let statement = "SELECT record FROM pins WHERE workspace = ?1 AND mount = ?2 AND key = ?3
            AND depth = 0 AND checked > ?4";
        let row =
            self.sql.row(statement, params![self.workspace, scope.mount, path, scope.since])?;
        Ok(row.map(|Json(found)| found))
    }

    /// Whether a pinned listing shows all that is up to `depth` levels below a directory.
    pub(crate) fn is_listing_pinned(
        &self,
        scope: PinScope<'_>,
        directory: &str,
        depth: u32,
    ) -> Result<bool> {
        let statement = "SELECT 1 FROM pins WHERE workspace = ?1 AND mount = ?2 AND key = ?3
            AND depth >= ?4 AND checked > ?5 LIMIT 1";
        let mut each = Vec::new();
        for (above, distance) in path::ancestors(directory).zip(0..) {
            let depth = i64::from(depth.saturating_add(distance));
            each.push(params![self.workspace, scope.mount, above, depth, scope.since]);
        }
        Ok(!self.sql.rows_for_each::<i64>(statement, each)?.is_empty())
    }

    /// The pinned lookups below a directory.
    pub(crate) fn pins_below(
        &self,
        scope: PinScope<'_>,
        directory: &str,
    ) -> Result<Vec<(String, Found)>> {
        let (after, before) = subtree(directory);
        let statement = "SELECT key, record FROM pins WHERE workspace = ?1 AND mount = ?2
            AND key > ?3 AND key < ?4 AND depth = 0 AND checked > ?5";
        let rows = self
            .sql
            .scan(statement, params![self.workspace, scope.mount, after, before, scope.since])?;
        Ok(rows.into_iter().map(|(key, Json(found))| (key, found)).collect())
    }

    /// Pins a lookup, or with a `depth` a listing that deep, which was made at the time `checked`.
    pub(crate) fn add_pin(
        &self,
        scope: PinScope<'_>,
        path: &str,
        depth: u32,
        checked: i64,
        found: &Found,
    ) -> Result<()> {
        let statement = match scope.renews {
            true => "INSERT INTO pins VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (workspace, mount, key, depth)
                DO UPDATE SET checked = excluded.checked, record = excluded.record",
            false => "INSERT INTO pins VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO NOTHING",
        };
        let row =
            params![self.workspace, scope.mount, path, i64::from(depth), checked, json(found)?];
        self.write_row("pins", &format!("{depth}{path}"), statement, row);
        Ok(())
    }

    /// Drops the pins that a new listing would have renewed if their files were still there.
    pub(crate) fn unpin_older(
        &self,
        scope: PinScope<'_>,
        directory: &str,
        depth: u32,
        checked: i64,
    ) {
        let (after, before) = subtree(directory);
        let levels = (after.matches('/').count() as i64 - 1) + i64::from(depth);
        let statement =
            "DELETE FROM pins WHERE workspace = ?1 AND mount = ?2 AND key > ?3 AND key < ?4
            AND depth = 0 AND checked < ?5 AND length(key) - length(replace(key, '/', '')) <= ?6";
        self.write(statement, params![self.workspace, scope.mount, after, before, checked, levels]);
    }

    /// Drops a mount's pins at and below a path, and those of the directories above it.
    pub(crate) fn unpin(&self, mount: &str, path: &str) {
        let (after, before) = subtree(path);
        let statement =
            "DELETE FROM pins WHERE workspace = ?1 AND mount = ?2 AND key > ?3 AND key < ?4";
        self.write(statement, params![self.workspace, mount, after, before]);
        for above in path::ancestors(path) {
            let statement = "DELETE FROM pins WHERE workspace = ?1 AND mount = ?2 AND key = ?3";
            self.write_row(
                "unpinned",
                &format!("{mount}\0{above}"),
                statement,
                params![self.workspace, mount, above],
            );
        }
    }
}
