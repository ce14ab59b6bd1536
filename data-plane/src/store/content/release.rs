//! Deleting the logs that nothing refers to.
//!
//! This needs no workspace's head. An operation can only refer to a log that a row in its sight holds,
//! and whoever dooms that row moves the head first. So a log that nothing holds stays that way.

use std::collections::BTreeSet;

use mirage_types::Result;

use crate::store::{LogId, Store, database::params};

/// How many logs one statement deletes. A full disk has room for no more.
const LOGS_AT_ONCE: usize = 32;

/// The log of an extent, its length, its blob, whether it was borrowed, and its parent.
type Deleted = (LogId, u64, Option<String>, bool, Option<LogId>);

impl Store {
    /// The logs that neither the overlay nor a publication refers to.
    pub(crate) fn loose_logs(&self) -> Result<Vec<LogId>> {
        let statement = "SELECT log FROM extents WHERE position = 0
            AND NOT EXISTS (SELECT 1 FROM overlay WHERE overlay.log = extents.log)
            AND NOT EXISTS (SELECT 1 FROM published_files WHERE old_log = extents.log)
            AND NOT EXISTS (SELECT 1 FROM published_files WHERE new_log = extents.log)";
        self.sql(|sql| sql.rows(statement, params![]))
    }

    /// Deletes those of `logs` that nothing refers to, and their blobs. Returns the bytes freed.
    pub(crate) async fn release_logs(&self, logs: impl IntoIterator<Item = LogId>) -> Result<u64> {
        let statement = "DELETE FROM extents WHERE log = ?1
            AND NOT EXISTS (SELECT 1 FROM overlay WHERE overlay.log = ?1)
            AND NOT EXISTS (SELECT 1 FROM extents AS child WHERE child.parent = ?1)
            AND NOT EXISTS (SELECT 1 FROM attempts WHERE attempts.log = ?1)
            AND NOT EXISTS (SELECT 1 FROM leases WHERE leases.log = ?1)
            AND NOT EXISTS (SELECT 1 FROM published_files WHERE old_log = ?1)
            AND NOT EXISTS (SELECT 1 FROM published_files WHERE new_log = ?1)
            RETURNING log, coalesce(blob_size, length), blob, source IS NOT NULL, parent";
        let mut logs: BTreeSet<LogId> = logs.into_iter().collect();
        let mut blobs = BTreeSet::new();
        let mut deleted = BTreeSet::new();
        let mut freed = 0;
        while !logs.is_empty() {
            let some = std::iter::from_fn(|| logs.pop_last()).take(LOGS_AT_ONCE);
            let each = some.map(|log| params![log]).collect();
            let extents: Vec<Deleted> = self.sql(|sql| sql.rows_for_each(statement, each))?;
            for (log, length, blob, is_borrowed, parent) in extents {
                deleted.insert(log);
                match (parent, blob) {
                    (Some(parent), _) => drop(logs.insert(parent)),
                    (_, Some(blob)) => drop(blobs.insert((blob, length))),
                    _ if is_borrowed => {}
                    _ => freed += length,
                }
            }
        }
        self.forget_line_authors(deleted)?;
        let names: Vec<String> = blobs.iter().map(|(name, _)| name.clone()).collect();
        let removed = self.blobs.discard(&names).await;
        let sizes = blobs.iter().filter(|(name, _)| removed.contains(name)).map(|(_, size)| size);
        Ok(freed + sizes.sum::<u64>())
    }
}
