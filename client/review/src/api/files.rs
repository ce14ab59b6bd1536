//! One changed file: its patch, its changed rows or text, and its images.
//!
//! What is given for a listed change is of that change's id, or else the call is `ESTALE`. So an approval
//! by that id covers what the person has seen.

use axum::{http::header::CONTENT_TYPE, response::IntoResponse};
use futures::TryStreamExt;
use mirage_sdk::{ContentKind, DiffOptions, DiffPiece, Result, Workspace};
use serde::{Deserialize, Serialize};

use super::{
    changes::{outdated, require_current},
    wire::{Caller, Input, Reply, reply},
};
use crate::images;

/// The most bytes of one patch that the page may ask for.
const MAX_PATCH: usize = 8 << 20;

/// What a file is compared with.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Base {
    /// Its source. This has the id of the listed change.
    Change(String),
    /// The same path in this other workspace.
    Workspace(String),
}

#[derive(Deserialize)]
pub(super) struct File {
    workspace: String,
    path: String,
    moved_from: Option<String>,
    base: Base,
}

impl File {
    fn against(&self) -> Option<&str> {
        match &self.base {
            Base::Change(_) => None,
            Base::Workspace(other) => Some(other),
        }
    }

    fn old_path(&self) -> &str {
        self.moved_from.as_deref().unwrap_or(&self.path)
    }

    async fn require_current(&self, workspace: &Workspace) -> Result<()> {
        match &self.base {
            Base::Change(id) => require_current(workspace, &self.path, id).await,
            Base::Workspace(_) => Ok(()),
        }
    }

    /// Fails unless the first piece of a diff is of the listed change.
    async fn require_same(&self, workspace: &Workspace, piece: &DiffPiece) -> Result<()> {
        let Base::Change(id) = &self.base else { return Ok(()) };
        if piece.id == *id {
            return Ok(());
        }
        // A move over another file is one change in a list and two in a diff, so their ids differ.
        if self.moved_from.is_some() && piece.moved_from.is_none() {
            return self.require_current(workspace).await;
        }
        Err(outdated(&self.path))
    }
}

#[derive(Deserialize)]
pub(super) struct PatchRequest {
    file: File,
    /// The most bytes to give.
    limit: usize,
}

#[derive(Default, Serialize)]
struct Patch {
    text: String,
    /// There is more than the limit.
    is_cut: bool,
    added: u64,
    removed: u64,
    /// The file is binary or very large, so the text only says that it differs.
    is_summary: bool,
    /// What `content` would give.
    content_kind: Option<ContentKind>,
    /// The path of its old side, if that is another. A move over a file starts from the file it replaces.
    moved_from: Option<String>,
}

pub(super) async fn patch(Caller(client): Caller, Input(request): Input<PatchRequest>) -> Reply {
    let file = request.file;
    let limit = request.limit.min(MAX_PATCH);
    let workspace = client.workspace(&file.workspace);
    let options = DiffOptions {
        paths: vec![file.path.clone()],
        against: file.against().map(str::to_owned),
        binary: false,
    };
    let mut pieces = match workspace.diff_with(options).await {
        Err(error) if error.is_absent() => {
            file.require_current(&workspace).await?;
            return Err(error.into());
        }
        pieces => pieces?,
    };
    // The paths below a directory come after its own, which may have no patch.
    let is_own = |piece: &DiffPiece| piece.path == file.path;
    // Only the summaries of the repositories below it come first.
    let is_summary_below = |piece: &DiffPiece| !is_own(piece) && piece.path.ends_with("/.git");
    let mut first = pieces.try_next().await?;
    while first.as_ref().is_some_and(is_summary_below) {
        first = pieces.try_next().await?;
    }
    let Some(first) = first.filter(is_own) else {
        file.require_current(&workspace).await?;
        return reply(&Patch::default());
    };
    file.require_same(&workspace, &first).await?;
    let mut bytes = first.patch.to_vec();
    while bytes.len() <= limit {
        let Some(piece) = pieces.try_next().await?.filter(is_own) else { break };
        bytes.extend(piece.patch);
    }
    let is_cut = bytes.len() > limit;
    bytes.truncate(limit);
    reply(&Patch {
        text: String::from_utf8_lossy(&bytes).into_owned(),
        is_cut,
        added: first.added,
        removed: first.removed,
        is_summary: first.summary,
        content_kind: ContentKind::of(&file.path),
        moved_from: first.moved_from,
    })
}

/// The changed rows of a table, or the changed text of a document.
pub(super) async fn content(Caller(client): Caller, Input(file): Input<File>) -> Reply {
    let workspace = client.workspace(&file.workspace);
    let content = workspace.compare(file.old_path(), &file.path, file.against()).await?;
    file.require_current(&workspace).await?;
    reply(&content)
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Side {
    Before,
    After,
}

#[derive(Deserialize)]
pub(super) struct ImageRequest {
    file: File,
    side: Side,
}

/// One side of a file if that is a raster image, and otherwise `null`.
pub(super) async fn image(Caller(client): Caller, Input(request): Input<ImageRequest>) -> Reply {
    let file = request.file;
    let workspace = client.workspace(&file.workspace);
    let image = match request.side {
        Side::Before => {
            let before = workspace.compared_with(file.against().unwrap_or_default()).await?;
            images::read(&before, file.old_path()).await?
        }
        Side::After => images::read(&workspace, &file.path).await?,
    };
    let Some(image) = image else { return reply(&()) };
    file.require_current(&workspace).await?;
    Ok(([(CONTENT_TYPE, image.media_type)], image.bytes).into_response())
}
