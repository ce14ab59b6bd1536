//! What is staged for publishing: listing it, dropping it, and forgetting what it was made from.

use std::collections::BTreeMap;

use mirage_types::{Change, ChangeKind, Conflict, Kind, Result, path};
use serde::{Deserialize, Serialize};

use crate::{
    store::{Base, Entry, Inode, Json, Record, params, subtree},
    workspace::{Flow, Step, Workspace},
};

/// The paths that a call covers.
pub(crate) enum Scope {
    /// These, and all below them.
    Trees(Vec<String>),
    /// Just these.
    Paths(Vec<String>),
}

impl Scope {
    pub(crate) fn all() -> Self {
        Self::Trees(vec!["/".to_owned()])
    }
}

/// A staged path. Its JSON is part of the stored format, as the record of an attempt.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Staged {
    pub(crate) path: String,
    pub(crate) entry: Entry,
    /// What the entry names, unless it is a tombstone.
    pub(crate) inode: Option<Inode>,
}

impl Staged {
    pub(crate) fn kind(&self) -> Option<Kind> {
        self.inode.as_ref().map(|inode| inode.kind)
    }

    /// Whether the source lacks something that is staged here.
    pub(crate) fn is_change(&self) -> bool {
        self.inode.as_ref().is_none_or(|inode| self.entry.published != Some(inode.stamp))
    }
}

impl Step<'_> {
    /// The scope of a call that names these paths, or none for all.
    pub(crate) fn scope(&self, paths: &[String]) -> Flow<Scope> {
        if paths.is_empty() {
            return Ok(Scope::all());
        }
        paths.iter().map(|path| self.real_path(path)).collect::<Flow<_>>().map(Scope::Trees)
    }

    pub(crate) fn load(&self, path: String, entry: Entry) -> Result<Staged> {
        Ok(Staged {
            inode: entry.inode().map(|id| self.branch.inode(id)).transpose()?,
            path,
            entry,
        })
    }

    /// Up to `limit` entries in a scope that come after `after`, in the order of their paths. What is
    /// on a `memory` mount is left out.
    pub(super) fn entries(&self, scope: &Scope, after: &str, limit: usize) -> Result<Vec<Staged>> {
        let (Scope::Trees(tops) | Scope::Paths(tops)) = scope;
        let mut found = BTreeMap::new();
        for top in tops {
            if top.as_str() > after && self.table.published(top).is_some() {
                found.extend(self.branch.entry(top)?.map(|entry| (top.clone(), entry)));
            }
            if matches!(scope, Scope::Paths(_)) {
                continue;
            }
            let (mut scan, mut count) = (self.branch.below(top), 0);
            scan.skip_to(after);
            while count < limit
                && let Some((path, entry)) = scan.next().transpose()?
            {
                if self.table.published(&path).is_some() {
                    found.insert(path, entry);
                    count += 1;
                }
            }
        }
        found.into_iter().take(limit).map(|(path, entry)| self.load(path, entry)).collect()
    }

    /// The changes in a scope, in the order of their paths.
    pub(crate) fn changes(&self, scope: &Scope) -> Result<Vec<Staged>> {
        Ok(self.entries(scope, "", usize::MAX)?.into_iter().filter(Staged::is_change).collect())
    }

    /// The path that a change was moved from, if nothing else is staged there.
    pub(super) fn moved_from(&self, change: &Staged) -> Result<Option<(String, Entry)>> {
        let Some((id, origin)) =
            change.inode.as_ref().and_then(|inode| Some((inode.id, inode.origin.clone()?)))
        else {
            return Ok(None);
        };
        let left = self
            .branch
            .entry(&origin)?
            .filter(|entry| entry.names.is_none() && entry.moved_to == Some(id));
        Ok(left.map(|entry| (origin, entry)))
    }

    /// The unpublished names of what a path's base was moved to.
    pub(super) fn destinations(&self, entry: &Entry) -> Result<Vec<Staged>> {
        let Some(inode) =
            entry.moved_to.map(|id| self.branch.find_inode(id)).transpose()?.flatten()
        else {
            return Ok(Vec::new());
        };
        self.changes(&Scope::Paths(inode.paths))
    }

    fn describe(&self, change: Staged) -> Result<Change> {
        let statement = "SELECT record FROM conflicts WHERE workspace = ?1 AND path = ?2";
        let noted: Option<Json<(Base, Conflict)>> =
            self.sql.row(statement, params![self.table.id, change.path])?;
        let conflict = noted
            .and_then(|Json((base, conflict))| (base == change.entry.base).then_some(conflict));
        let moved_from = self.moved_from(&change)?.map(|(path, _)| path);
        let (kind, what) = match (change.kind(), &change.entry.base) {
            (Some(kind), _) if moved_from.is_some() => (kind, ChangeKind::Moved),
            (Some(kind), Base::Absent) => (kind, ChangeKind::Added),
            (Some(kind), _) => (kind, ChangeKind::Changed),
            (None, Base::Directory) => (Kind::Directory, ChangeKind::Deleted),
            (None, Base::Symlink(_)) => (Kind::Symlink, ChangeKind::Deleted),
            (None, _) => (Kind::File, ChangeKind::Deleted),
        };
        let size = change.inode.map_or(0, |inode| inode.content.size);
        Ok(Change { path: change.path, change: what, kind, size, moved_from, conflict })
    }

    /// Whether a tombstone is shown as part of a move.
    pub(super) fn is_half_of_move(&self, change: &Staged) -> Result<bool> {
        let arrivals =
            if change.inode.is_none() { self.destinations(&change.entry)? } else { Vec::new() };
        Ok(arrivals.iter().any(|to| {
            to.inode.as_ref().is_some_and(|inode| inode.origin.as_ref() == Some(&change.path))
        }))
    }

    /// Drops what is staged at a path. A file that was moved there goes back to its old name.
    pub(super) fn discard(&mut self, path: &str) -> Result<()> {
        let Some(entry) = self.branch.entry(path)? else { return Ok(()) };
        let change = self.load(path.to_owned(), entry)?;
        let origin = self.moved_from(&change)?.map(|(origin, _)| origin);
        self.detach(path, Some(&change.entry))?;
        for path in [path].into_iter().chain(origin.as_deref()) {
            self.set(path, &Record::Clear)?;
            self.forget(path)?;
            // The source's file can show only if its directories do.
            for above in path::ancestors(path).skip(1) {
                if self.branch.entry(above)?.is_some_and(|entry| entry.names.is_none()) {
                    self.set(above, &Record::Clear)?;
                }
            }
        }
        Ok(())
    }

    /// Forgets what was seen of the source at a path.
    pub(super) fn forget(&self, path: &str) -> Result<()> {
        let statement = "DELETE FROM conflicts WHERE workspace = ?1 AND path = ?2";
        self.sql.execute(statement, params![self.table.id, path])?;
        self.forget_read(path)?;
        self.unpin(path)
    }

    fn forget_reads(&self, top: &str) -> Result<()> {
        let (after, before) = subtree(top);
        let statement = "DELETE FROM reads WHERE workspace = ?1 AND path > ?2 AND path < ?3";
        self.sql.execute(statement, params![self.table.id, after, before])?;
        self.forget_read(top)
    }
}

impl Workspace {
    /// The changes among up to `limit` entries after `after`, and the path to go on from.
    pub(crate) async fn status(
        &self,
        paths: &[String],
        after: &str,
        limit: usize,
    ) -> Result<(Vec<Change>, Option<String>)> {
        self.inspect(|step| {
            let entries = step.entries(&step.scope(paths)?, after, limit)?;
            let next =
                entries.last().filter(|_| entries.len() == limit).map(|last| last.path.clone());
            let mut changes = Vec::new();
            for entry in entries.into_iter().filter(Staged::is_change) {
                let is_shown_elsewhere = paths.is_empty() && step.is_half_of_move(&entry)?;
                changes.extend(
                    Some(step.describe(entry)?)
                        .filter(|change| !is_shown_elsewhere || change.conflict.is_some()),
                );
            }
            Ok((changes, next))
        })
        .await
    }

    /// Drops changes, and counts them.
    pub(crate) async fn reset(&self, paths: &[String], request: &str) -> Result<u64> {
        let scope = self.inspect(|step| step.scope(paths)).await?;
        self.between_syncs(request, |step| {
            let entries = step.entries(&scope, "", usize::MAX)?;
            for staged in &entries {
                for arrival in step.destinations(&staged.entry)? {
                    step.discard(&arrival.path)?;
                }
                step.discard(&staged.path)?;
            }
            let (Scope::Trees(tops) | Scope::Paths(tops)) = &scope;
            tops.iter().try_for_each(|top| step.forget_reads(top))?;
            Ok(entries.iter().filter(|staged| staged.is_change()).count() as u64)
        })
        .await
    }

    pub(crate) async fn refresh(&self, paths: &[String]) -> Result<()> {
        self.update(|step| {
            let (Scope::Trees(tops) | Scope::Paths(tops)) = step.scope(paths)?;
            tops.iter()
                .try_for_each(|top| step.forget_reads(top).and_then(|()| step.unpin(top)))?;
            Ok(step.next_epoch()?)
        })
        .await
    }
}
