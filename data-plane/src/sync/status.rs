//! Listing the staged changes.

use std::collections::BTreeMap;

use mirage_types::{Change, ChangeKind, Conflict, Kind, Result};

use super::repositories;
use crate::{
    files::{
        Flow, Operation, Workspace,
        changes::{self, Scope},
        scratch,
    },
    store::{Base, Staged},
};

/// What a status covers.
pub(crate) struct StatusQuery<'a> {
    pub(crate) paths: &'a [String],
    /// The page has the changes among up to `limit` entries that come after this path.
    pub(crate) after: &'a str,
    pub(crate) limit: usize,
    /// One line stands for the files in which a repository keeps its books.
    pub(crate) folds_repositories: bool,
}

#[derive(Default)]
struct Page {
    changes: Vec<Change>,
    /// The changes of each repository whose line is on this page.
    folded: BTreeMap<String, Vec<Staged>>,
    next: Option<String>,
}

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
    Ok(Change { path: change.path, change: what, kind, size, moved_from, conflict, summary: None })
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

fn list(op: &Operation<'_>, query: &StatusQuery<'_>) -> Flow<Page> {
    let scope = Scope::of_existing(op, query.paths)?;
    let entries = changes::entries_after(op, &scope, query.after, query.limit)?;
    let mut page = Page::default();
    let (Some(first), Some(last)) = (entries.first(), entries.last()) else { return Ok(page) };
    let mut conflicts = op.tx.conflicts(&first.path, &last.path)?;
    page.next = (entries.len() == query.limit).then(|| last.path.clone());
    for change in entries.into_iter().filter(Staged::is_change) {
        let noted = conflicts.remove(&change.path).filter(|(base, _)| *base == change.entry.base);
        let repository = repositories::folded_into(&change, &scope);
        let repository = repository.filter(|_| query.folds_repositories);
        if let Some(top) = repository.filter(|top| !page.folded.contains_key(*top)) {
            page.folded.insert(top.to_owned(), repositories::folded_in(op, top)?);
        }
        let is_shown_elsewhere =
            repository.is_some() || (query.paths.is_empty() && is_half_of_move(op, &change)?);
        if noted.is_some() || !is_shown_elsewhere {
            page.changes.push(describe(op, change, noted.map(|(_, conflict)| conflict))?);
        }
    }
    // A repository's line is on the page that has the first of its changes.
    page.folded.retain(|_, all| all.first().is_some_and(|first| first.path.as_str() > query.after));
    Ok(page)
}

/// One page of changes, and the path to go on from.
pub(crate) async fn status(
    workspace: &Workspace,
    query: &StatusQuery<'_>,
) -> Result<(Vec<Change>, Option<String>)> {
    let workspace = &scratch::with_ignores(workspace, query.paths).await?;
    let Page { mut changes, folded, next } = workspace.read(|op| list(op, query)).await?;
    for (top, folded) in folded {
        let summary = Some(repositories::summary(workspace, &top, &folded).await);
        match changes.binary_search_by(|change| change.path.cmp(&top)) {
            Ok(index) => changes[index].summary = summary,
            Err(index) => {
                let line = Change {
                    path: top,
                    change: ChangeKind::Changed,
                    kind: Kind::Directory,
                    size: 0,
                    moved_from: None,
                    conflict: None,
                    summary,
                };
                changes.insert(index, line);
            }
        }
    }
    Ok((changes, next))
}
