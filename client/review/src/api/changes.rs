//! Lists of workspaces and of their changes, and discarding a change.

use std::collections::HashSet;

use futures::TryStreamExt;
use mirage_sdk::{Change, DiffOptions, Errno, Error, Printable, Result, Workspace, path};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::wire::{Caller, InWorkspace, Input, Reply, reply};

pub(super) async fn workspaces(Caller(client): Caller) -> Reply {
    reply(&client.overview().await?.workspaces)
}

/// How many changes a review would list, and how many of those a sync has found in conflict.
pub(super) async fn counts(Caller(client): Caller, Input(request): Input<InWorkspace>) -> Reply {
    let changes = client.workspace(request.workspace).status_for_review(Vec::new()).await?;
    let conflicts = changes.iter().filter(|change| change.conflict.is_some()).count();
    reply(&json!({"changes": changes.len(), "conflicts": conflicts}))
}

pub(super) async fn list(Caller(client): Caller, Input(request): Input<InWorkspace>) -> Reply {
    reply(&client.workspace(request.workspace).review(Vec::new()).await?)
}

#[derive(Deserialize)]
pub(super) struct Comparison {
    workspace: String,
    against: String,
}

#[derive(Serialize)]
struct DifferingFile {
    path: String,
    change: &'static str,
}

/// What the start of a patch says has become of its file.
fn change_of(patch: &[u8]) -> &'static str {
    match patch.split(|&byte| byte == b'\n').nth(1) {
        Some(line) if line.starts_with(b"new file") => "added",
        Some(line) if line.starts_with(b"deleted file") => "deleted",
        _ => "changed",
    }
}

/// The files in which a workspace differs from another.
pub(super) async fn compare(Caller(client): Caller, Input(request): Input<Comparison>) -> Reply {
    let workspace = client.workspace(request.workspace);
    // The diff would start from such a snapshot instead, and could then be empty.
    if workspace.snapshots().await?.iter().any(|snapshot| snapshot.name == request.against) {
        return Err(Errno::Exists.because("a snapshot is named after the other workspace").into());
    }
    let options = DiffOptions { against: Some(request.against), ..DiffOptions::default() };
    let mut pieces = workspace.diff_with(options).await?;
    let mut files = Vec::<DifferingFile>::new();
    while let Some(piece) = pieces.try_next().await? {
        if files.last().is_none_or(|last| last.path != piece.path) {
            files.push(DifferingFile { change: change_of(&piece.patch), path: piece.path });
        }
    }
    reply(&files)
}

pub(super) fn outdated(path: &str) -> Error {
    Errno::Stale.because(format_args!("{} has changed since it was listed", Printable(path)))
}

/// Fails unless the change at a path still has the id that a list gave it.
pub(super) async fn require_current(workspace: &Workspace, path: &str, id: &str) -> Result<()> {
    match workspace.review(vec![path.to_owned()]).await {
        Ok(review) if review.changes.iter().any(|change| change.id == id) => Ok(()),
        Err(error) if !error.is_absent() => Err(error),
        _ => Err(outdated(path)),
    }
}

#[derive(Deserialize)]
pub(super) struct Discard {
    workspace: String,
    path: String,
    /// The ids of the listed changes that are at or below the path, or are moves from there.
    ids: HashSet<String>,
}

/// Whether a reset of `top` drops a change.
fn is_dropped_with(top: &str, change: &Change) -> bool {
    let is_within = |it: &str| path::below(top, it).is_some();
    is_within(&change.path) || change.moved_from.as_deref().is_some_and(is_within)
}

/// Drops the changes at and below a path, unless they are others than those that were listed.
pub(super) async fn discard(Caller(client): Caller, Input(request): Input<Discard>) -> Reply {
    let workspace = client.workspace(request.workspace);
    // Only the whole list folds moves and repositories as the page's list did.
    let review = workspace.review(Vec::new()).await?;
    let mut ids = HashSet::new();
    let mut is_listed = false;
    for listed in review.changes {
        is_listed |= listed.change.path == request.path;
        if is_dropped_with(&request.path, &listed.change) {
            ids.insert(listed.id);
        }
    }
    if !is_listed || ids != request.ids {
        return Err(outdated(&request.path).into());
    }
    reply(&workspace.reset(vec![request.path]).await?)
}
