//! Reviewing and dropping staged changes. Each call covers what is at or below `paths`, or all.

use async_stream::try_stream;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use mirage_proto::{
    UNSTAGED_HEADER,
    v1::{self, change_service_client::ChangeServiceClient},
};
use mirage_types::{Change, Errno, Result, Review};
use tonic::codegen::http::HeaderName;

use crate::{
    Workspace,
    link::{all_pages, call, messages, request_id},
};

/// A piece of one path's diff. A long diff takes several.
#[derive(Clone, Debug)]
pub struct DiffPiece {
    /// The path.
    pub path: String,
    /// The next bytes of the diff.
    pub patch: Bytes,
    /// In a path's first piece: how many lines it adds.
    pub added: u64,
    /// In a path's first piece: how many lines it removes.
    pub removed: u64,
    /// The file is binary or very large, so the diff only says that it differs.
    pub summary: bool,
    /// Names exactly this path's change, for an approval.
    pub id: String,
    /// Names all the changes of the diff, for a sync to expect.
    pub changes_id: String,
    /// The old name, if it is shown as a rename.
    pub moved_from: Option<String>,
}

/// The pieces of a diff, joined so that each path has one.
pub fn whole_files(
    mut pieces: BoxStream<'static, Result<DiffPiece>>,
) -> BoxStream<'static, Result<DiffPiece>> {
    Box::pin(try_stream! {
        let mut next = pieces.try_next().await?;
        while let Some(first) = next {
            let mut patch = Vec::from(first.patch);
            next = pieces.try_next().await?;
            while let Some(more) = next.take_if(|piece| piece.path == first.path && piece.id == first.id) {
                patch.extend(more.patch);
                next = pieces.try_next().await?;
            }
            yield DiffPiece { patch: patch.into(), ..first };
        }
    })
}

/// What a diff shows.
#[derive(Clone, Debug, Default)]
pub struct DiffOptions {
    /// Only what is at or below these paths.
    pub paths: Vec<String>,
    /// Start from this snapshot, or else from this other workspace, and not from the sources.
    pub against: Option<String>,
    /// Give binary files as `git apply` reads them.
    pub binary: bool,
}

/// How often a review is listed again because it has changed between two of its pages.
const REVIEW_ATTEMPTS: u32 = 5;

impl Workspace {
    /// The changes that a sync would publish.
    pub async fn status(&self, paths: Vec<String>) -> Result<Vec<Change>> {
        self.list_changes(paths, false).await
    }

    /// The same for a reader: one change stands for the objects and refs of each git repository.
    pub async fn status_for_review(&self, paths: Vec<String>) -> Result<Vec<Change>> {
        self.list_changes(paths, true).await
    }

    async fn list_changes(
        &self,
        paths: Vec<String>,
        fold_repositories: bool,
    ) -> Result<Vec<Change>> {
        let request = v1::StatusRequest { paths, fold_repositories, ..Default::default() };
        let pages = self.status_pages(request).await?;
        Ok(pages.into_iter().flat_map(|page| page.changes).map(Into::into).collect())
    }

    async fn status_pages(&self, request: v1::StatusRequest) -> Result<Vec<v1::StatusResponse>> {
        all_pages(|page_token| {
            let request =
                v1::StatusRequest { workspace: self.name.clone(), page_token, ..request.clone() };
            async move {
                let page = call!(self.client.data, ChangeServiceClient::status, request)?;
                let next = page.next_page_token.clone();
                Ok((vec![page], next))
            }
        })
        .await
    }

    /// As [`Workspace::status_for_review`], with the changes' authors and the ids that a sync can be held to.
    pub async fn review(&self, paths: Vec<String>) -> Result<Review> {
        let request = v1::StatusRequest {
            paths,
            fold_repositories: true,
            for_approval: true,
            ..Default::default()
        };
        for _ in 0..REVIEW_ATTEMPTS {
            let pages = self.status_pages(request.clone()).await?;
            let id = pages.first().map(|page| page.changes_id.clone()).unwrap_or_default();
            if pages.iter().any(|page| page.changes_id != id) {
                continue;
            }
            let mut review = Review { id, ..Review::default() };
            for page in pages {
                review.changes.extend(page.changes.into_iter().map(Into::into));
                review.authors.extend(page.authors.into_iter().map(Into::into));
            }
            review.authors.sort_by_key(|author| author.id);
            review.authors.dedup_by_key(|author| author.id);
            return Ok(review);
        }
        Err(Errno::Again.because("the changes keep changing while they are listed"))
    }

    /// A unified diff from the sources to the staged files.
    pub async fn diff(&self, paths: Vec<String>) -> Result<BoxStream<'static, Result<DiffPiece>>> {
        self.diff_with(DiffOptions { paths, ..DiffOptions::default() }).await
    }

    /// The same, with more choices.
    pub async fn diff_with(
        &self,
        options: DiffOptions,
    ) -> Result<BoxStream<'static, Result<DiffPiece>>> {
        let request = v1::DiffRequest {
            workspace: self.name.clone(),
            paths: options.paths,
            against: options.against.unwrap_or_default(),
            binary: options.binary,
        };
        let piece = |reply: v1::DiffResponse| DiffPiece {
            path: reply.path,
            patch: reply.patch,
            added: reply.added_lines,
            removed: reply.removed_lines,
            summary: reply.summary,
            id: reply.id,
            changes_id: reply.changes_id,
            moved_from: reply.moved_from,
        };
        let replies = call!(self.client.data, ChangeServiceClient::diff, request)?;
        Ok(messages(replies).map_ok(piece).boxed())
    }

    /// The same workspace for reading only, as its sources have it with nothing staged.
    pub fn unstaged(&self) -> Result<Self> {
        let client = self.client.with_header(HeaderName::from_static(UNSTAGED_HEADER), "1")?;
        Ok(Self { client, ..self.clone() })
    }

    /// Drops changes, and counts them.
    pub async fn reset(&self, paths: Vec<String>) -> Result<u64> {
        let request =
            v1::ResetRequest { workspace: self.name.clone(), paths, request_id: request_id() };
        Ok(call!(self.client.data, ChangeServiceClient::reset, request)?.count)
    }

    /// Forgets what the workspace has seen of its sources.
    pub async fn refresh(&self, paths: Vec<String>) -> Result<()> {
        let request = v1::RefreshRequest { workspace: self.name.clone(), paths };
        call!(self.client.data, ChangeServiceClient::refresh, request).map(drop)
    }
}
