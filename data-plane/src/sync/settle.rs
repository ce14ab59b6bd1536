//! Recording what a source has taken, beside whatever was staged while it did.

use std::collections::HashSet;

use mirage_types::{Conflict, Result};

use super::task::{Phase, Task};
use crate::{
    files::{Operation, changes, knowledge, staging},
    sources::{self, Mount},
    store::{
        Appended, Base, Entry, Inode, MAX_ORIGINAL, PublicationId, Record, SourceFile, Staged,
    },
};

pub(super) fn note_conflict(
    op: &Operation<'_>,
    change: &Staged,
    conflict: &Conflict,
) -> Result<()> {
    op.tx.drop_attempt(&change.path);
    op.tx.note_conflict(&change.path, &change.entry.base, conflict)
}

/// Records that a task has been carried out, and has left this version.
pub(super) fn landed(
    op: &mut Operation<'_>,
    mount: &Mount,
    task: &Task,
    version: Option<&String>,
) -> Result<()> {
    let change = &task.change;
    let Some(inode) = change.inode.as_ref().filter(|_| task.phase != Phase::Remove) else {
        if change.inode.is_none() {
            op.tx.drop_attempt(&change.path);
        }
        return settle(op, change, Base::Absent);
    };
    // What referred to the old name of a moved file can have the same bytes from its new one.
    if let (Some(lender), Some(version)) = (&task.lender, version) {
        op.tx.redirect_content(lender, &mount.file(&change.path, version))?;
    }
    if task.is_append() {
        op.tx.note_attempt(&Staged { has_landed: true, ..change.clone() })?;
    } else {
        op.tx.drop_attempt(&change.path);
    }
    let known_before = known_before(op, change, inode)?;
    if let Some(origin) = inode.origin.as_ref().filter(|_| change.is_rename) {
        vacate(op, origin, &inode.version, change.publication)?;
    }
    if let Some(version) = version {
        spare_aliases(op, &change.path, version)?;
    }
    settle(op, change, Base::new(inode.kind, version.cloned().unwrap_or_default()))?;
    let Some(known) = known_before else { return Ok(()) };
    knowledge::note_unread(op, &change.path, &known)?;
    if let Some(entry) = op.overlay.entry(&change.path)? {
        op.set_entry(&change.path, Entry { known_before: Some(known), ..entry })?;
    }
    Ok(())
}

/// What the workspace knew of a file, if the change carries the bytes of a later version.
fn known_before(op: &Operation<'_>, change: &Staged, inode: &Inode) -> Result<Option<Base>> {
    let own = (change.path.clone(), change.entry.clone());
    for (path, entry) in [own].into_iter().chain(staging::left_behind(op, inode)?) {
        if entry.known_before.is_some() && entry.known_before == knowledge::known(op, &path)? {
            return Ok(entry.known_before);
        }
    }
    Ok(None)
}

/// Records that a rename has taken this version away from a path.
fn vacate(
    op: &mut Operation<'_>,
    path: &str,
    version: &str,
    publication: Option<PublicationId>,
) -> Result<()> {
    let Some(entry) = op.overlay.entry(path)?.filter(|entry| entry.base.version() == Some(version))
    else {
        return Ok(());
    };
    let removal = Staged { inode: None, publication, ..changes::load(op, path.to_owned(), entry)? };
    settle(op, &removal, Base::Absent)
}

/// Makes it a conflict to delete, through another mount, the file that was just written. Where equal
/// bytes have equal versions, that delete's condition would still hold.
fn spare_aliases(op: &mut Operation<'_>, path: &str, version: &str) -> Result<()> {
    for alias in op.mounts.aliases(path) {
        if let Some(mut entry) = op.overlay.entry(&alias)?
            && entry.names.is_none()
            && entry.base.version() == Some(version)
        {
            entry.rebase(Base::Absent);
            op.set_entry(&alias, entry)?;
        }
    }
    Ok(())
}

/// Records that the source now has `left` at a change's path: its inode, or else nothing.
pub(super) fn settle(op: &mut Operation<'_>, change: &Staged, left: Base) -> Result<()> {
    let path = &change.path;
    if let Some(publication) = change.publication {
        op.tx.note_landed(publication, path, &left)?;
    }
    op.tx.forget_conflict(path);
    sources::unpin(op.tx, op.mounts, path);
    // Of a directory that is gone, only each of its files is known to be.
    let was_directory = left == Base::Absent && change.entry.base == Base::Directory;
    knowledge::note_published(op, path, if was_directory { &Base::Directory } else { &left })?;
    let written = change.inode.as_ref().filter(|_| left != Base::Absent);
    let Some(mut entry) = op.overlay.entry(path)? else {
        // A new file was removed while it was on its way.
        if let Some(written) = written.filter(|_| change.entry.base == Base::Absent) {
            return op.set_entry(
                path,
                Entry { deleters: written.writers.clone(), ..Entry::tombstone(left) },
            );
        }
        return op.set_path(path, Record::Published(left));
    };
    if entry.base != change.entry.base {
        return Ok(());
    }
    if entry.names.is_none() && left == Base::Absent {
        return op.set_path(path, Record::Published(left));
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
    op.set_entry(path, entry)?;
    match written_here {
        Some(written) => settle_inode(op, written, &left),
        None => Ok(()),
    }
}

/// Takes from an inode what has been published of it. It may have been changed again since.
fn settle_inode(op: &mut Operation<'_>, written: &Inode, left: &Base) -> Result<()> {
    let mut inode = op.overlay.inode(written.id)?;
    inode.origin = None;
    inode.ownership = None;
    if inode.metadata == written.metadata {
        inode.metadata = Default::default();
    }
    let has_only_grown = inode.stamp == written.stamp
        || (inode.appended.is_some() && inode.appended == written.appended);
    let version = left.version().filter(|_| has_only_grown && inode.paths.len() == 1);
    inode.appended =
        version.map(|it| Appended { version: it.to_owned(), size: written.content.size });
    staging::tidy(op, inode)
}

/// Those of a source's files that a snapshot, a fork or a staged file still refers to.
pub(super) fn still_borrowed<'a>(
    op: &Operation<'_>,
    files: impl Iterator<Item = &'a SourceFile>,
) -> Result<HashSet<SourceFile>> {
    let mut borrowed = HashSet::new();
    for borrower in op.tx.borrowers(files)? {
        let is_staged =
            op.overlay.get(&borrower.key)?.content().is_some_and(|it| it.log == Some(borrower.log));
        if is_staged || borrower.is_in_history || borrower.branch != op.overlay.id() {
            borrowed.insert(borrower.file);
        }
    }
    Ok(borrowed)
}
