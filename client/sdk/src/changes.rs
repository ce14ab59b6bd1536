//! Reviewing and publishing staged changes. Each call covers what is at or below `paths`, or all.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use mirage_proto::v1::{self, change_service_client::ChangeServiceClient};
use mirage_types::{Change, Resolution, Result, SyncResult};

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
}

/// What a sync has done since its last report.
#[derive(Clone, Debug)]
pub struct SyncProgress {
    /// The paths that it has settled.
    pub results: Vec<SyncResult>,
    /// What a source could not keep.
    pub warnings: Vec<String>,
    /// How many paths it covers in all.
    pub total: u64,
}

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
        all_pages(|page_token| {
            let request = v1::StatusRequest {
                workspace: self.name.clone(),
                paths: paths.clone(),
                page_size: 0,
                page_token,
                fold_repositories,
            };
            async move {
                let page = call!(self.client.data, ChangeServiceClient::status, request)?;
                Ok((page.changes.into_iter().map(Into::into).collect(), page.next_page_token))
            }
        })
        .await
    }

    /// A unified diff from the sources to the staged files.
    pub async fn diff(&self, paths: Vec<String>) -> Result<BoxStream<'static, Result<DiffPiece>>> {
        let request = v1::DiffRequest { workspace: self.name.clone(), paths };
        let piece = |v1::DiffResponse { path, patch, added_lines, removed_lines, summary }| {
            DiffPiece { path, patch, added: added_lines, removed: removed_lines, summary }
        };
        let replies = call!(self.client.data, ChangeServiceClient::diff, request)?;
        Ok(messages(replies).map_ok(piece).boxed())
    }

    /// Publishes changes. It stops if the stream is dropped, and is safe to repeat.
    pub async fn sync(
        &self,
        paths: Vec<String>,
        resolution: Resolution,
    ) -> Result<BoxStream<'static, Result<SyncProgress>>> {
        let request = v1::SyncRequest {
            workspace: self.name.clone(),
            paths,
            resolution: v1::Resolution::from(resolution).into(),
        };
        let progress = |v1::SyncResponse { results, warnings, total }| SyncProgress {
            results: results.into_iter().map(Into::into).collect(),
            warnings,
            total,
        };
        let replies = call!(self.client.data, ChangeServiceClient::sync, request)?;
        Ok(messages(replies).map_ok(progress).boxed())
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
