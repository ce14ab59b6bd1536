//! What is staged for publishing, and listing it.

use std::collections::BTreeMap;

use mirage_types::{Change, ChangeKind, Conflict, Errno, Kind, Result};
use serde::{Deserialize, Serialize};

use crate::{
    store::{Base, Entry, Inode, Json, params},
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

    pub(super) fn tops(&self) -> &[String] {
        let (Self::Trees(tops) | Self::Paths(tops)) = self;
        tops
    }
}

/// A staged path. Its JSON is part of the stored format, as the record of an attempt.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Staged {
    pub(crate) path: String,
    pub(crate) entry: Entry,
    /// What the entry names, unless it is a tombstone.
    pub(crate) inode: Option<Inode>,
    /// It is published by renaming the file that it was moved from.
    #[serde(default)]
    pub(super) is_rename: bool,
    /// It is an append that is settled, and whose source may still have a receipt.
    #[serde(default)]
    pub(super) has_landed: bool,
}

impl Staged {
    pub(crate) fn kind(&self) -> Option<Kind> {
        self.inode.as_ref().map(|inode| inode.kind)
    }

    pub(super) fn is_directory(&self) -> bool {
        self.kind() == Some(Kind::Directory)
    }

    /// Whether it is a file or a link, or the delete of one.
    pub(super) fn is_file(&self) -> bool {
        match self.kind() {
            Some(kind) => kind != Kind::Directory,
            None => self.entry.base != Base::Directory,
        }
    }

    /// Whether it turns a file into a directory, or a directory into a file.
    pub(super) fn changes_kind(&self) -> bool {
        match self.kind() {
            Some(Kind::Directory) => self.entry.base.version().is_some(),
            Some(_) => self.entry.base == Base::Directory,
            None => false,
        }
    }

    pub(super) fn removes_base(&self) -> bool {
        self.inode.is_none() || self.changes_kind()
    }

    /// Whether only the mode or the time of the source's file is changed.
    pub(super) fn keeps_bytes(&self) -> bool {
        self.inode.as_ref().is_some_and(|inode| {
            let is_base = self.entry.base.version() == Some(&inode.version);
            inode.follows_source || (is_base && inode.origin.is_none())
        })
    }

    /// The size of the base, if the change only adds bytes to its end.
    pub(super) fn appended_to(&self) -> Option<u64> {
        let inode = self.inode.as_ref().filter(|inode| inode.origin.is_none())?;
        let appended = inode.appended.as_ref()?;
        (self.entry.base.version() == Some(&appended.version)).then_some(appended.size)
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

    /// As [`Step::scope`], but a path that names nothing is taken for a mistake.
    pub(super) fn existing_scope(&self, paths: &[String]) -> Flow<Scope> {
        self.checked_scope(paths, |_| Ok(false))
    }

    /// As [`Step::existing_scope`], but it is enough that the workspace has looked for the path.
    pub(super) fn known_scope(&self, paths: &[String]) -> Flow<Scope> {
        self.checked_scope(paths, |top| self.knows_of(top))
    }

    fn checked_scope(
        &self,
        paths: &[String],
        counts: impl Fn(&str) -> Result<bool>,
    ) -> Flow<Scope> {
        let scope = self.scope(paths)?;
        for (top, given) in scope.tops().iter().zip(paths) {
            if !counts(top)? && !self.has_existed(top)? {
                let missing = mirage_types::Error::from(Errno::NotFound);
                return Err(missing.about(mirage_types::Printable(given)).into());
            }
        }
        Ok(scope)
    }

    pub(crate) fn load(&self, path: String, entry: Entry) -> Result<Staged> {
        Ok(Staged {
            inode: entry.inode().map(|id| self.branch.inode(id)).transpose()?,
            path,
            entry,
            is_rename: false,
            has_landed: false,
        })
    }

    /// Up to `limit` entries in a scope that come after `after`, in the order of their paths. What is
    /// on a `memory` mount is left out.
    pub(super) fn entries(&self, scope: &Scope, after: &str, limit: usize) -> Result<Vec<Staged>> {
        let mut found = BTreeMap::new();
        for top in scope.tops() {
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
        let Some(inode) = &change.inode else { return Ok(None) };
        Ok(self.left_behind(inode)?.filter(|(_, entry)| entry.names.is_none()))
    }

    /// For each handle that has a change open for writing, the script that it belongs to, if any.
    pub(super) fn writers_of(&self, change: &Staged) -> Result<Vec<Option<String>>> {
        match &change.inode {
            Some(inode) if inode.kind == Kind::File => self.open_by(inode.id),
            _ => Ok(Vec::new()),
        }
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
            let entries = step.entries(&step.existing_scope(paths)?, after, limit)?;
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
}
