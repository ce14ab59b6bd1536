//! Recording what a source has taken, beside whatever was staged while it did.

use mirage_types::{Conflict, Result};

use super::Staged;
use crate::{
    store::{Base, Entry, Json, MAX_ORIGINAL, Record, SourceFile, content, json, params},
    workspace::Step,
};

impl Step<'_> {
    /// Notes that a change is about to be published. The note also keeps its content alive.
    pub(super) fn note_attempt(&self, change: &Staged) -> Result<()> {
        let log = change.inode.as_ref().and_then(|inode| inode.content.log);
        self.sql.execute(
            "INSERT INTO attempts VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT (workspace, path) DO UPDATE SET log = excluded.log, record = excluded.record",
            params![self.table.id, change.path, log, json(change)?],
        )
        .map(drop)
    }

    /// The changes whose outcome is not known.
    pub(super) fn attempts(&self) -> Result<Vec<Staged>> {
        let rows = self
            .sql
            .rows("SELECT record FROM attempts WHERE workspace = ?1", params![self.table.id])?;
        Ok(rows.into_iter().map(|Json(change)| change).collect())
    }

    pub(super) fn drop_attempt(&self, path: &str) -> Result<()> {
        self.sql
            .execute(
                "DELETE FROM attempts WHERE workspace = ?1 AND path = ?2",
                params![self.table.id, path],
            )
            .map(drop)
    }

    pub(super) fn note_conflict(&self, change: &Staged, conflict: &Conflict) -> Result<()> {
        self.sql.execute(
            "INSERT INTO conflicts VALUES (?1, ?2, ?3) ON CONFLICT (workspace, path) DO UPDATE SET record = excluded.record",
            params![self.table.id, change.path, json(&(&change.entry.base, conflict))?],
        )?;
        self.drop_attempt(&change.path)
    }

    /// Records that the source now has `left` at a change's path: its inode, or else nothing.
    pub(super) fn settle(&mut self, change: &Staged, left: Base) -> Result<()> {
        let path = &change.path;
        self.forget(path)?;
        let written = change.inode.as_ref().filter(|_| left != Base::Absent);
        let Some(entry) = self.branch.entry(path)? else {
            // A new file was removed while it was on its way.
            let is_unwanted = change.entry.base == Base::Absent && written.is_some();
            return self.set(
                path,
                &if is_unwanted {
                    Record::Entry(Entry::tombstone(left))
                } else {
                    Record::Published(left)
                },
            );
        };
        if entry.base != change.entry.base {
            return Ok(());
        }
        if entry.names.is_none() && left == Base::Absent {
            return self.set(path, &Record::Published(left));
        }
        let published =
            written.filter(|inode| entry.inode() == Some(inode.id)).map(|inode| inode.stamp);
        let original = written
            .map(|inode| inode.content)
            .filter(|content| !content.borrowed && content.size < MAX_ORIGINAL);
        let moved_to = entry.moved_to.filter(|&id| Some(id) != change.entry.moved_to);
        let id = entry.inode();
        self.set(
            path,
            &Record::Entry(Entry { base: left, original, published, moved_to, ..entry }),
        )?;
        let Some(mut inode) =
            id.filter(|_| published.is_some()).map(|id| self.branch.inode(id)).transpose()?
        else {
            return Ok(());
        };
        inode.origin = None;
        self.tidy(inode)
    }

    /// Whether a snapshot, a fork or a staged file still refers to a source's file.
    pub(super) fn is_borrowed(&self, file: &SourceFile) -> Result<bool> {
        let held = "SELECT 1 FROM snapshots WHERE workspace = ?1 AND revision >= ?3
                    UNION ALL SELECT 1 FROM branches WHERE parent = ?2 AND origin >= ?3 LIMIT 1";
        for log in content::borrowers(self.sql, file)? {
            let statement = "SELECT branch, key, revision FROM overlay WHERE log = ?1";
            for (branch, key, revision) in
                self.sql.rows::<(i64, String, i64)>(statement, params![log])?
            {
                if branch != self.branch.id
                    || self
                        .branch
                        .get(&key)?
                        .content()
                        .is_some_and(|content| content.log == Some(log))
                    || self.sql.any(held, params![self.table.id, branch, revision])?
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
