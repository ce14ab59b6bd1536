//! Listing the staged changes.

use mirage_types::{Change, ChangeKind, Conflict, Kind, Result};

use crate::{
    files::{
        Operation, Workspace,
        changes::{self, Scope},
    },
    store::{Base, Staged},
};

fn describe(op: &Operation<'_>, change: Staged, conflict: Option<Conflict>) -> Result<Change> {
    let moved_from = changes::moved_from(op, &change)?.map(|(path, _)| path);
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
fn is_half_of_move(op: &Operation<'_>, change: &Staged) -> Result<bool> {
    if change.inode.is_some() {
        return Ok(false);
    }
    let is_from_here = |to: &Staged| {
        to.inode.as_ref().is_some_and(|inode| inode.origin.as_ref() == Some(&change.path))
    };
    Ok(changes::destinations(op, &change.entry)?.iter().any(is_from_here))
}

/// The changes among up to `limit` entries after `after`, and the path to go on from.
pub(crate) async fn status(
    workspace: &Workspace,
    paths: &[String],
    after: &str,
    limit: usize,
) -> Result<(Vec<Change>, Option<String>)> {
    let list = |op: &mut Operation<'_>| {
        let entries = changes::entries_after(op, &Scope::of_existing(op, paths)?, after, limit)?;
        let (Some(first), Some(last)) = (entries.first(), entries.last()) else {
            return Ok((Vec::new(), None));
        };
        let mut conflicts = op.tx.conflicts(&first.path, &last.path)?;
        let next = (entries.len() == limit).then(|| last.path.clone());
        let mut shown = Vec::new();
        for change in entries.into_iter().filter(Staged::is_change) {
            let noted =
                conflicts.remove(&change.path).filter(|(base, _)| *base == change.entry.base);
            let is_shown_elsewhere = paths.is_empty() && is_half_of_move(op, &change)?;
            if noted.is_some() || !is_shown_elsewhere {
                shown.push(describe(op, change, noted.map(|(_, conflict)| conflict))?);
            }
        }
        Ok((shown, next))
    };
    workspace.read(list).await
}
