//! Recording what a source has taken, beside whatever was staged while it did.

use mirage_types::{Conflict, Result};

use super::{
    Staged,
    task::{Phase, Task},
};
use crate::{
    store::{Appended, Base, Entry, Json, MAX_ORIGINAL, Record, SourceFile, content, json, params},
    workspace::{Mount, Step},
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

    pub(super) fn forget_conflict(&self, path: &str) -> Result<()> {
        let statement = "DELETE FROM conflicts WHERE workspace = ?1 AND path = ?2";
        self.sql.execute(statement, params![self.table.id, path]).map(drop)
    }

    /// Drops the names of an inode that were staged only while it was open.
    pub(super) fn tidy_if_there(&mut self, id: Option<i64>) -> Result<()> {
        match id.map(|id| self.branch.find_inode(id)).transpose()?.flatten() {
            Some(inode) => self.tidy(inode),
            None => Ok(()),
        }
    }

    /// Records that a task has been carried out, and has left this version.
    pub(super) fn landed(
        &mut self,
        mount: &Mount,
        task: &Task,
        version: Option<String>,
    ) -> Result<()> {
        let change = &task.change;
        let Some(inode) = change.inode.as_ref().filter(|_| task.phase != Phase::Remove) else {
            if change.inode.is_none() {
                self.drop_attempt(&change.path)?;
            }
            return self.settle(change, Base::Absent);
        };
        // What referred to the old name of a moved file can have the same bytes from its new one.
        if let (Some(lender), Some(version)) = (&task.lender, &version) {
            content::redirect(self.sql, lender, &mount.file(&change.path, version))?;
        }
        if task.is_append() {
            self.note_attempt(&Staged { has_landed: true, ..change.clone() })?;
        } else {
            self.drop_attempt(&change.path)?;
        }
        if let Some(origin) = inode.origin.as_ref().filter(|_| change.is_rename) {
            self.vacate(origin, &inode.version)?;
        }
        if let Some(version) = &version {
            self.spare_aliases(&change.path, version)?;
        }
        self.settle(change, Base::new(inode.kind, version.unwrap_or_default()))
    }

    /// Records that a rename has taken this version away from a path.
    fn vacate(&mut self, path: &str, version: &str) -> Result<()> {
        match self.branch.entry(path)? {
            Some(entry) if entry.base.version() == Some(version) => {
                let removal = Staged { inode: None, ..self.load(path.to_owned(), entry)? };
                self.settle(&removal, Base::Absent)
            }
            _ => Ok(()),
        }
    }

    /// Makes it a conflict to delete, through another mount, the file that was just written. Where
    /// equal bytes have equal versions, that delete's condition would still hold.
    fn spare_aliases(&mut self, path: &str, version: &str) -> Result<()> {
        for alias in self.table.aliases(path) {
            if let Some(mut entry) = self.branch.entry(&alias)?
                && entry.names.is_none()
                && entry.base.version() == Some(version)
            {
                entry.rebase(Base::Absent);
                self.set(&alias, &Record::Entry(entry))?;
            }
        }
        Ok(())
    }

    /// Records that the source now has `left` at a change's path: its inode, or else nothing.
    fn settle(&mut self, change: &Staged, left: Base) -> Result<()> {
        let path = &change.path;
        self.forget_conflict(path)?;
        self.unpin(path)?;
        // Of a directory that is gone, only each of its files is known to be.
        let was_directory = left == Base::Absent && change.entry.base == Base::Directory;
        self.know(path, if was_directory { &Base::Directory } else { &left })?;
        let written = change.inode.as_ref().filter(|_| left != Base::Absent);
        let Some(mut entry) = self.branch.entry(path)? else {
            // A new file was removed while it was on its way.
            let is_unwanted = change.entry.base == Base::Absent && written.is_some();
            if is_unwanted {
                let deleters = written.map(|inode| inode.writers.clone()).unwrap_or_default();
                return self
                    .set(path, &Record::Entry(Entry { deleters, ..Entry::tombstone(left) }));
            }
            return self.set(path, &Record::Published(left));
        };
        if entry.base != change.entry.base {
            return Ok(());
        }
        if entry.names.is_none() && left == Base::Absent {
            return self.set(path, &Record::Published(left));
        }
        let written_here = written.filter(|inode| entry.inode() == Some(inode.id));
        entry.rebase(left.clone());
        entry.published = written_here.map(|inode| inode.stamp);
        entry.source_mode = written.map(|inode| inode.mode);
        entry.moved_to.take_if(|id| Some(*id) == change.entry.moved_to);
        entry.original = written
            .map(|inode| inode.content)
            .filter(|content| !content.borrowed && content.size < MAX_ORIGINAL);
        if entry.names.is_some() {
            entry.deleters.clear();
        }
        self.set(path, &Record::Entry(entry))?;

        let Some(written) = written_here else { return Ok(()) };
        let mut inode = self.branch.inode(written.id)?;
        inode.origin = None;
        if inode.metadata == written.metadata {
            inode.metadata = Default::default();
        }
        let has_only_grown = inode.stamp == written.stamp
            || (inode.appended.is_some() && inode.appended == written.appended);
        let version = left.version().filter(|_| has_only_grown && inode.paths.len() == 1);
        inode.appended =
            version.map(|it| Appended { version: it.to_owned(), size: written.content.size });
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
