//! What is at a path in some state of some branch, in one form whether it is staged or at its source.

use std::collections::BTreeSet;

use mirage_backend::Found;
use mirage_types::{Kind, Result, Stat, path};

use super::{Flow, Operation, changes, facts};
use crate::{
    sources::Mount,
    store::{Base, Entry, FileState, Inode, Key, Overlay, Staged},
};

/// What is staged at a path, unless that is only because it is open.
pub(crate) fn staged(
    op: &Operation<'_>,
    overlay: &Overlay<'_>,
    path: &str,
) -> Result<Option<Staged>> {
    let Some(entry) = overlay.entry(path)? else { return Ok(None) };
    let staged = changes::load_from(op, overlay, path.to_owned(), entry)?;
    let is_only_open =
        staged.inode.as_ref().is_some_and(|it| staged.entry.published == Some(it.stamp));
    Ok((!is_only_open).then_some(staged))
}

pub(crate) fn of_inode(op: &Operation<'_>, inode: &Inode) -> Result<FileState> {
    let source = op.tx.lender(&inode.content)?;
    let has_own_bytes = inode.kind == Kind::File && source.is_none();
    Ok(FileState {
        kind: inode.kind,
        mode: Some(inode.mode),
        size: Some(inode.content.size),
        modified: inode.modified,
        dated: inode.dated,
        target: inode.target.clone(),
        content: has_own_bytes.then(|| inode.content.into_owned()),
        source,
        metadata: inode.metadata.clone(),
        inode: Some(inode.id),
        appended: inode.appended.clone(),
    })
}

pub(crate) fn of_stat(mount: &Mount, path: &str, stat: &Stat) -> FileState {
    FileState {
        mode: Some(stat.mode),
        size: stat.size,
        modified: stat.modified,
        target: stat.target.clone(),
        source: stat.version.as_ref().map(|version| mount.file(path, version)),
        ..FileState::of(stat.kind)
    }
}

/// What the source had when a change was made at a path.
pub(crate) fn of_base(mount: &Mount, path: &str, entry: &Entry) -> Option<FileState> {
    let kind = match entry.base {
        Base::Absent => return None,
        Base::Directory => Kind::Directory,
        Base::File(_) => Kind::File,
        Base::Symlink(_) => Kind::Symlink,
    };
    Some(FileState {
        mode: entry.source_mode,
        size: entry.original.map(|content| content.size),
        content: entry.original,
        source: entry.base.version().map(|version| mount.file(path, version)),
        ..FileState::of(kind)
    })
}

/// What is at a normal path. No link is followed, so nothing is below one.
pub(crate) fn current(
    op: &Operation<'_>,
    overlay: &Overlay<'_>,
    path: &str,
) -> Flow<Option<FileState>> {
    if let Some(staged) = staged(op, overlay, path)? {
        return Ok(staged.inode.map(|inode| of_inode(op, &inode)).transpose()?);
    }
    for above in path::ancestors(path).skip(1) {
        if overlay.entry_is_directory(above)? == Some(false) {
            return Ok(None);
        }
    }
    let Some(mount) = op.mounts.find(path) else { return Ok(None) };
    if let Found::At(stat) = facts::lookup(op, mount, path)? {
        return Ok(Some(of_stat(mount, path, &stat)));
    }
    let is_implied = op.mounts.holds_mount(path) || overlay.has_staged_below(path)?;
    Ok(is_implied.then(|| FileState::of(Kind::Directory)))
}

/// The paths that some keys of a branch stand for.
pub(crate) fn paths_of(
    overlay: &Overlay<'_>,
    keys: impl IntoIterator<Item = Key>,
) -> Result<BTreeSet<String>> {
    let mut paths = BTreeSet::new();
    for key in keys {
        match key {
            Key::Path(path) => drop(paths.insert(path)),
            Key::Inode(id) => {
                paths.extend(overlay.find_inode(id)?.into_iter().flat_map(|inode| inode.paths))
            }
            Key::Merged(..) => {}
        }
    }
    Ok(paths)
}
