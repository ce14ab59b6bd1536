//! `ChangeService`.

use async_stream::try_stream;
use futures::{TryStreamExt, stream};
use mirage_proto::{
    converted, given,
    v1::{self, change_service_server::ChangeService},
};
use mirage_types::{Errno, Result, Reverted, Right, SyncOptions};
use tokio_util::task::AbortOnDropHandle;
use tonic::Request;
use tracing::Instrument;

use super::{
    Service,
    call::Call,
    pages::page_size,
    rpcs,
    server::{Replies, Reply},
    streams::pieces,
};
use crate::{
    blame::{self, Blamed, authors},
    catalog::lifecycle,
    history::{log, revert},
    lines::split_lines,
    store::LineAuthors,
    sync::{self, FileDiff, Progress, StatusQuery},
    watch::watch,
};

const PAGE: u32 = 10_000;

/// How many results one message carries.
const RESULTS: usize = 512;

fn diff_messages(diff: FileDiff) -> impl Iterator<Item = v1::DiffResponse> {
    let FileDiff {
        path,
        patch,
        mut added,
        mut removed,
        summary,
        id,
        changes_id,
        moved_from,
        reserved,
        ..
    } = diff;
    pieces(patch.into()).map(move |patch| {
        let _until_it_is_sent = &reserved;
        v1::DiffResponse {
            path: path.clone(),
            patch,
            added_lines: std::mem::take(&mut added),
            removed_lines: std::mem::take(&mut removed),
            summary,
            id: id.clone(),
            changes_id: changes_id.clone(),
            moved_from: moved_from.clone(),
        }
    })
}

fn sync_messages(progress: Progress) -> Vec<v1::SyncResponse> {
    let Progress { results, warnings, total, publication, pending_checks, changes_id } = progress;
    let mut messages = Vec::new();
    for results in results.chunks(RESULTS) {
        messages.push(v1::SyncResponse {
            results: converted(results.to_vec()),
            total,
            ..Default::default()
        });
    }
    if messages.is_empty() || !warnings.is_empty() || publication.is_some() {
        let publication = publication.unwrap_or(0);
        messages.push(v1::SyncResponse {
            results: Vec::new(),
            warnings,
            total,
            publication,
            pending_checks,
            changes_id,
        });
    }
    messages
}

fn blame_messages(blamed: &Blamed, authors: &LineAuthors) -> Vec<v1::BlameResponse> {
    let mut lines = split_lines(&blamed.text);
    let mut messages = Vec::new();
    for &(count, index) in &authors.runs {
        let text = Vec::from_iter(lines.by_ref().take(count)).concat();
        let author = index.map(|index| v1::Author::from(authors.authors[index].clone()));
        messages.extend(
            pieces(text.into()).map(|text| v1::BlameResponse { text, author: author.clone() }),
        );
    }
    messages
}

/// Stages the inverse of a publication, in a new workspace if its own has been deleted.
async fn revert(call: &Call, request: v1::RevertRequest) -> Result<Reverted> {
    let workspaces = &call.workspaces;
    call.caller.require(Right::Read)?;
    let publication = log::find(workspaces, &call.caller, &request.workspace, request.number)?;
    let stage = async |id: &str| {
        let workspace = call.workspace(id).await?;
        let lock = sync::lock_and_recover(workspace).await?;
        revert::revert(workspace, &lock, &publication, &request.paths, &request.request_id).await
    };
    if workspaces.store.find_owner(&publication.owner.id, "")?.is_some() {
        return stage(&publication.owner.id).await;
    }
    let new = lifecycle::revive(workspaces, &call.context, &publication.owner, &request.request_id)
        .await?;
    let reverted = stage(&new.id).await;
    if reverted.is_err() {
        lifecycle::delete(workspaces, &call.context, &new.id, false, "").await?;
    }
    reverted
}

#[tonic::async_trait]
impl ChangeService for Service {
    type DiffStream = Replies<v1::DiffResponse>;
    type SyncStream = Replies<v1::SyncResponse>;
    type BlameStream = Replies<v1::BlameResponse>;
    type WatchStream = Replies<v1::WatchResponse>;

    async fn status(&self, request: Request<v1::StatusRequest>) -> Reply<v1::StatusResponse> {
        self.handle(rpcs::STATUS, request, async |call, it| {
            let workspace = call.workspace(&it.workspace).await?;
            let size = if it.page_size == 0 { PAGE } else { it.page_size.min(PAGE) };
            let query = StatusQuery {
                paths: &it.paths,
                page_token: &it.page_token,
                limit: size as usize,
                folds_repositories: it.fold_repositories,
                is_for_approval: it.for_approval,
            };
            let (review, next) = sync::status(workspace, &query).await?;
            Ok(v1::StatusResponse {
                changes: converted(review.changes),
                next_page_token: next.unwrap_or_default(),
                changes_id: review.id,
                authors: converted(review.authors),
            })
        })
        .await
    }

    async fn diff(&self, request: Request<v1::DiffRequest>) -> Reply<Self::DiffStream> {
        self.handle(rpcs::DIFF, request, async |call, it| {
            let workspace = call.workspace(&it.workspace).await?;
            let diffs = match it.against.as_str() {
                "" => sync::diff(workspace, &it.paths, it.binary).await?,
                other => sync::diff_against(workspace, other, &it.paths, it.binary).await?,
            };
            Ok(call.replies(
                diffs.map_ok(|diff| stream::iter(diff_messages(diff).map(Ok))).try_flatten(),
            ))
        })
        .await
    }

    async fn sync(&self, request: Request<v1::SyncRequest>) -> Reply<Self::SyncStream> {
        self.handle(rpcs::SYNC, request, async |call, it| {
            let workspace = call.workspace(&it.workspace).await?.clone();
            let options = SyncOptions::try_from(it)?;
            let allowed = call.check_sync(options.resolution);
            // A slow reader must not hold up the sync, which has the workspace's lock.
            let (sender, mut reports) = tokio::sync::mpsc::unbounded_channel();
            let sync = async move {
                let mut report = |progress| drop(sender.send(progress));
                // A refusal comes in the stream, as those of the policy do.
                let synced = match allowed {
                    Ok(()) => sync::sync(&workspace, &options, &mut report).await,
                    refused => refused,
                };
                workspace
                    .shared
                    .journal
                    .note_outcome(&workspace.call.record, synced.as_ref().err())?;
                synced
            };
            let sync = AbortOnDropHandle::new(tokio::spawn(sync.in_current_span()));
            Ok(call.replies(try_stream! {
                while let Some(progress) = reports.recv().await {
                    for message in sync_messages(progress) {
                        yield message;
                    }
                }
                sync.await.map_err(|error| Errno::Io.because(error))??;
            }))
        })
        .await
    }

    async fn reset(&self, request: Request<v1::ResetRequest>) -> Reply<v1::ResetResponse> {
        self.handle(rpcs::RESET, request, async |call, it| {
            let count =
                sync::reset(call.workspace(&it.workspace).await?, &it.paths, &it.request_id)
                    .await?;
            Ok(v1::ResetResponse { count })
        })
        .await
    }

    async fn refresh(&self, request: Request<v1::RefreshRequest>) -> Reply<v1::RefreshResponse> {
        self.handle(rpcs::REFRESH, request, async |call, it| {
            sync::refresh(call.workspace(&it.workspace).await?, &it.paths).await?;
            Ok(v1::RefreshResponse {})
        })
        .await
    }

    async fn list_publications(
        &self,
        request: Request<v1::ListPublicationsRequest>,
    ) -> Reply<v1::ListPublicationsResponse> {
        self.handle(rpcs::LIST_PUBLICATIONS, request, async |call, it| {
            let name = given(it.workspace);
            let size = page_size(it.page_size);
            let (page, next_page_token) =
                log::page(&self.workspaces, &call.caller, name.as_deref(), &it.page_token, size)?;
            Ok(v1::ListPublicationsResponse { publications: converted(page), next_page_token })
        })
        .await
    }

    async fn list_published_files(
        &self,
        request: Request<v1::ListPublishedFilesRequest>,
    ) -> Reply<v1::ListPublishedFilesResponse> {
        self.handle(rpcs::LIST_PUBLISHED_FILES, request, async |call, it| {
            let publication = log::find(&self.workspaces, &call.caller, &it.workspace, it.number)?;
            let (files, next_page_token) =
                log::files(&self.workspaces, &publication, &it.page_token)?;
            Ok(v1::ListPublishedFilesResponse { files: converted(files), next_page_token })
        })
        .await
    }

    async fn revert(&self, request: Request<v1::RevertRequest>) -> Reply<v1::RevertResponse> {
        self.handle(rpcs::REVERT, request, async |call, it| {
            Ok(Box::pin(revert(&call, it)).await?.into())
        })
        .await
    }

    async fn blame(&self, request: Request<v1::BlameRequest>) -> Reply<Self::BlameStream> {
        self.handle(rpcs::BLAME, request, async |call, it| {
            let blamed =
                Box::pin(blame::blame(call.workspace(&it.workspace).await?, &it.path)).await?;
            let mut runs = blamed.to_runs();
            authors::screen(&self.workspaces.store, &call.caller, &mut runs.authors);
            Ok(call.replies(stream::iter(blame_messages(&blamed, &runs).into_iter().map(Ok))))
        })
        .await
    }

    async fn watch(&self, request: Request<v1::WatchRequest>) -> Reply<Self::WatchStream> {
        self.handle(rpcs::WATCH, request, async |call, it| {
            let workspace = call.workspace(&it.workspace).await?.clone();
            let path = given(it.path).unwrap_or_else(|| "/".to_owned());
            Ok(call.replies(
                Box::pin(watch(workspace, path, given(it.cursor))).await?.map_ok(Into::into),
            ))
        })
        .await
    }
}
