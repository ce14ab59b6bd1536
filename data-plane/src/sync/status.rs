//! Listing the staged changes.

use std::collections::BTreeMap;

use mirage_types::{Change, ChangeKind, Conflict, Kind, Result, Review, ReviewedChange};

use super::{
    approval::{id_of, other_half},
    repositories,
};
use crate::{
    blame::authors::{self, Authors},
    calls::{StagedCall, unsettled},
    files::{
        Flow, Operation, Workspace,
        changes::{self, Scope},
        scratch,
    },
    store::{Base, Staged},
};

/// A page describes only its latest authors, to fit a message.
const MAX_AUTHORS: usize = 2000;

/// What a status covers.
pub(crate) struct StatusQuery<'a> {
    pub(crate) paths: &'a [String],
    /// The page has the changes among up to `limit` entries that come after the last page's.
    pub(crate) page_token: &'a str,
    pub(crate) limit: usize,
    /// One line stands for the files in which a repository keeps its books.
    pub(crate) folds_repositories: bool,
    /// It gives ids and authors too.
    pub(crate) is_for_approval: bool,
}

impl StatusQuery<'_> {
    /// A token is `HEAD ID /PATH`: the workspace's head and the id of its changes, if that was asked for, and the last path.
    fn split_token(&self) -> (&str, &str) {
        self.page_token.split_at(self.page_token.find('/').unwrap_or(0))
    }

    fn after(&self) -> &str {
        self.split_token().1
    }

    /// The id that the last page had, if nothing has been committed since. It takes a pass over all changes.
    fn known_id(&self, head: &str) -> Option<&str> {
        let (known_head, id) = self.split_token().0.trim_end().split_once(' ')?;
        (known_head == head).then_some(id)
    }
}

#[derive(Default)]
struct Page {
    review: Review,
    /// The changes of each repository whose line is on this page.
    folded: BTreeMap<String, Vec<Staged>>,
    calls: Vec<Staged>,
    next: Option<String>,
}

fn describe(op: &Operation<'_>, change: &Staged, conflict: Option<Conflict>) -> Result<Change> {
    let moved_from = changes::moved_from(op, change)?.map(|(path, _)| path);
    let (kind, what) = match (change.kind(), &change.entry.base) {
        (Some(kind), _) if moved_from.is_some() => (kind, ChangeKind::Moved),
        (Some(kind), Base::Absent) => (kind, ChangeKind::Added),
        (Some(kind), _) => (kind, ChangeKind::Changed),
        (None, Base::Directory) => (Kind::Directory, ChangeKind::Deleted),
        (None, Base::Symlink(_)) => (Kind::Symlink, ChangeKind::Deleted),
        (None, _) => (Kind::File, ChangeKind::Deleted),
    };
    let size = change.inode.as_ref().map_or(0, |inode| inode.content.size);
    Ok(Change {
        path: change.path.clone(),
        change: what,
        kind,
        size,
        moved_from,
        conflict,
        summary: None,
    })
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

fn unreviewed(change: Change) -> ReviewedChange {
    ReviewedChange { change, id: String::new(), author_ids: Vec::new() }
}

fn add_ids_and_authors(op: &Operation<'_>, review: &mut Review, changes: &[&Staged]) -> Result<()> {
    let Authors { calls, mut known } = authors::of_changes(&op.overlay, changes)?;
    while known.len() > MAX_AUTHORS {
        known.pop_first();
    }
    for ((line, &change), calls) in review.changes.iter_mut().zip(changes).zip(calls) {
        line.id = id_of([change].into_iter().chain(&other_half(op, change)?))?;
        line.author_ids =
            calls.into_iter().filter(|call| known.contains_key(call)).map(|call| call.0).collect();
    }
    review.authors = known.into_values().collect();
    Ok(())
}

fn list(op: &Operation<'_>, query: &StatusQuery<'_>) -> Flow<Page> {
    let scope = Scope::of_existing(op, query.paths)?;
    let entries = changes::entries_after(op, &scope, query.after(), query.limit)?;
    let mut page = Page::default();
    let mut state = String::new();
    if query.is_for_approval {
        let head = op.tx.seen().0.to_string();
        page.review.id = match query.known_id(&head) {
            Some(id) => id.to_owned(),
            None => id_of(&changes::changes(op, &scope)?)?,
        };
        state = format!("{head} {} ", page.review.id);
    }
    let (Some(first), Some(last)) = (entries.first(), entries.last()) else { return Ok(page) };
    let mut conflicts = op.tx.conflicts(&first.path, &last.path)?;
    page.next = (entries.len() == query.limit).then(|| state + &last.path);
    let mut shown = Vec::new();
    for change in entries.iter().filter(|staged| staged.is_change()) {
        let noted = conflicts.remove(&change.path).filter(|(base, _)| *base == change.entry.base);
        let repository = repositories::folded_into(change, &scope);
        let repository = repository.filter(|_| query.folds_repositories);
        if let Some(top) = repository.filter(|top| !page.folded.contains_key(*top)) {
            page.folded.insert(top.to_owned(), repositories::folded_in(op, top)?);
        }
        let is_shown_elsewhere =
            repository.is_some() || (query.paths.is_empty() && is_half_of_move(op, change)?);
        if noted.is_some() || !is_shown_elsewhere {
            page.review.changes.push(unreviewed(describe(
                op,
                change,
                noted.map(|(_, conflict)| conflict),
            )?));
            shown.push(change);
            if op.mounts.is_call(&change.path) {
                page.calls.push(change.clone());
            }
        }
    }
    if query.is_for_approval {
        add_ids_and_authors(op, &mut page.review, &shown)?;
    }
    // A repository's line is on the page that has the first of its changes.
    page.folded
        .retain(|_, all| all.first().is_some_and(|first| first.path.as_str() > query.after()));
    Ok(page)
}

async fn describe_call(workspace: &Workspace, change: &Staged, line: &mut Change) -> Result<()> {
    // A sync says what is wrong with it.
    let Ok(call) = StagedCall::load(workspace, change).await else { return Ok(()) };
    let mut summary = call.summary();
    if let Some(sending) = workspace.store().last_sending(&call.key(workspace))? {
        line.conflict = unsettled(&sending);
        if line.conflict.is_none() {
            summary += "; it has been sent, and will not be again";
        }
    }
    line.summary = Some(summary);
    Ok(())
}

/// One page of changes, and the token of the next.
pub(crate) async fn status(
    workspace: &Workspace,
    query: &StatusQuery<'_>,
) -> Result<(Review, Option<String>)> {
    let workspace = &scratch::with_ignores(workspace, query.paths).await?;
    let Page { mut review, folded, calls, next } = workspace.read(|op| list(op, query)).await?;
    authors::screen(workspace.store(), &workspace.call.caller, &mut review.authors);
    for call in calls {
        if let Ok(index) = review.changes.binary_search_by(|line| line.change.path.cmp(&call.path))
        {
            describe_call(workspace, &call, &mut review.changes[index].change).await?;
        }
    }
    for (top, folded) in folded {
        let summary = Some(repositories::summary(workspace, &top, &folded).await);
        let index = review
            .changes
            .binary_search_by(|line| line.change.path.cmp(&top))
            .unwrap_or_else(|index| {
                let line = Change {
                    path: top,
                    change: ChangeKind::Changed,
                    kind: Kind::Directory,
                    size: 0,
                    moved_from: None,
                    conflict: None,
                    summary: None,
                };
                review.changes.insert(index, unreviewed(line));
                index
            });
        review.changes[index].change.summary = summary;
        if query.is_for_approval {
            review.changes[index].id = id_of(&folded)?;
        }
    }
    Ok((review, next))
}
