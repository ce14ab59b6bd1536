//! The order in which a sync publishes, and what it asks of a backend for each change.

use std::{ops::Range, sync::Arc};

use data_encoding::HEXLOWER;
use mirage_backend::{Action, ByteStream, Expect, Publication};
use mirage_types::{Kind, Result, Stat};
use sha2::{Digest, Sha256};

use super::Staged;
use crate::{
    store::{Base, Content, Inode, SourceFile, content},
    workspace::{Mount, Step, Workspace},
};

/// A change takes part in one phase, or in two if it turns a file into a directory or back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// Files that are deleted outright, or are in the way of a directory.
    Delete,
    Write,
    /// The old names of moved files, once the new ones are there.
    DeleteMoved,
    RemoveDirectories,
    WriteOverDirectories,
    /// Last, since writing to a directory changes its time, and its mode may forbid it.
    MakeDirectories,
}

impl Phase {
    pub(super) const ALL: [Self; 6] = [
        Self::Delete,
        Self::Write,
        Self::DeleteMoved,
        Self::RemoveDirectories,
        Self::WriteOverDirectories,
        Self::MakeDirectories,
    ];

    /// The phases of a change, in order.
    pub(super) fn of(change: &Staged) -> &'static [Self] {
        match (change.kind(), &change.entry.base) {
            (None, Base::Directory) => &[Self::RemoveDirectories],
            (None, _) if change.entry.moved_to.is_some() => &[Self::DeleteMoved],
            (None, _) => &[Self::Delete],
            (Some(Kind::Directory), Base::Absent | Base::Directory) => &[Self::MakeDirectories],
            (Some(Kind::Directory), _) => &[Self::Delete, Self::MakeDirectories],
            (Some(_), Base::Directory) => &[Self::RemoveDirectories, Self::WriteOverDirectories],
            (Some(_), _) => &[Self::Write],
        }
    }

    pub(super) fn removes(self) -> bool {
        matches!(self, Self::Delete | Self::DeleteMoved | Self::RemoveDirectories)
    }
}

/// What one change asks of its source in one phase.
pub(super) struct Task {
    /// `None` if the source needs nothing, or could keep nothing of it.
    pub(super) publication: Option<Publication>,
    /// The source's file whose bytes it publishes.
    pub(super) lender: Option<SourceFile>,
    /// The source's file whose bytes it destroys.
    pub(super) victim: Option<SourceFile>,
    /// It has a mode or a time that the source cannot keep.
    pub(super) loses_attributes: bool,
}

struct StagedContent(Workspace, Content);

impl mirage_backend::Content for StagedContent {
    fn size(&self) -> u64 {
        self.1.size
    }

    fn read(&self, range: Range<u64>) -> ByteStream {
        self.0.read_content(self.1, range)
    }
}

impl Workspace {
    /// Plans the removal of a change's base, or else the writing of its inode.
    pub(super) fn task(
        &self,
        step: &Step<'_>,
        mount: &Mount,
        change: &Staged,
        removes: bool,
    ) -> Result<Task> {
        let base = &change.entry.base;
        let mut victim = base.version().map(|version| mount.file(&change.path, version));
        let inode = change.inode.as_ref().filter(|_| !removes);
        let lender =
            inode.map(|inode| content::lender(step.sql, &inode.content)).transpose()?.flatten();
        let action = match inode {
            None if *base == Base::Directory => Some(Action::RemoveDirectory),
            None => Some(Action::Delete),
            Some(Inode { kind: Kind::Directory, .. }) => {
                (mount.can.attributes || *base != Base::Directory).then_some(Action::MakeDirectory)
            }
            Some(Inode { target: Some(target), .. }) => Some(Action::Symlink(target.clone())),
            Some(inode) if base.version() == Some(&inode.version) && inode.origin.is_none() => {
                victim = None;
                mount.can.attributes.then_some(Action::SetAttributes)
            }
            Some(inode) => Some(match lender.clone().filter(|_| mount.can.copy) {
                Some(SourceFile { key, version, .. }) => {
                    Action::Copy { from: key, version, size: inode.content.size }
                }
                None => Action::Put(Arc::new(StagedContent(self.clone(), inode.content))),
            }),
        };
        let stamp = inode.map_or(0, |inode| inode.stamp);
        let id = Sha256::digest(format!("{} {stamp} {}", self.table.id, change.path));
        let kept = inode.filter(|_| mount.can.attributes);
        let publication = action.map(|action| Publication {
            key: mount.key(&change.path).to_owned(),
            action,
            expect: base
                .version()
                .map_or(Expect::Absent, |version| Expect::Version(version.to_owned())),
            id: HEXLOWER.encode(&id[..16]),
            repeated: false,
            mode: kept.filter(|inode| inode.kind != Kind::Symlink).map(|inode| inode.mode),
            // A moved file keeps its time. Any other is as new as its publication, as `make` needs.
            modified: kept
                .filter(|inode| inode.dated || inode.content.borrowed)
                .and_then(|inode| inode.modified),
        });
        let is_unusual = |inode: &Inode| inode.dated || inode.mode != Stat::of(inode.kind).mode;
        Ok(Task {
            publication,
            lender,
            victim,
            loses_attributes: !mount.can.attributes && inode.is_some_and(is_unusual),
        })
    }
}
