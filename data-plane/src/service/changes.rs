//! `ChangeService`.

use async_stream::try_stream;
use futures::{TryStreamExt, stream};
use mirage_proto::{
    known,
    v1::{self, change_service_server::ChangeService},
};
use mirage_types::Errno;
use tokio_util::task::AbortOnDropHandle;
use tonic::Request;
use tracing::Instrument;

use super::{
    Service, rpcs,
    server::{Replies, Reply},
    streams::pieces,
};
use crate::sync::{self, FileDiff, Progress, StatusQuery};

const PAGE: u32 = 10_000;

/// How many results one message carries.
const RESULTS: usize = 512;

fn diff_messages(diff: FileDiff) -> impl Iterator<Item = v1::DiffResponse> {
    let FileDiff { path, patch, mut added, mut removed, summary, reserved } = diff;
    pieces(patch.into()).map(move |patch| {
        let _until_it_is_sent = &reserved;
        v1::DiffResponse {
            path: path.clone(),
            patch,
            added_lines: std::mem::take(&mut added),
            removed_lines: std::mem::take(&mut removed),
            summary,
        }
    })
}

fn sync_messages(Progress { results, warnings, total }: Progress) -> Vec<v1::SyncResponse> {
    let mut messages = Vec::new();
    for results in results.chunks(RESULTS) {
        let results = results.iter().cloned().map(Into::into).collect();
        messages.push(v1::SyncResponse { results, warnings: Vec::new(), total });
    }
    if messages.is_empty() || !warnings.is_empty() {
        messages.push(v1::SyncResponse { results: Vec::new(), warnings, total });
    }
    messages
}

#[tonic::async_trait]
impl ChangeService for Service {
    type DiffStream = Replies<v1::DiffResponse>;
    type SyncStream = Replies<v1::SyncResponse>;

    async fn status(&self, request: Request<v1::StatusRequest>) -> Reply<v1::StatusResponse> {
        self.handle(rpcs::STATUS, request, async |call, it| {
            let workspace = call.workspace(&it.workspace).await?;
            let size = if it.page_size == 0 { PAGE } else { it.page_size.min(PAGE) };
            let query = StatusQuery {
                paths: &it.paths,
                after: &it.page_token,
                limit: size as usize,
                folds_repositories: it.fold_repositories,
            };
            let (changes, next) = sync::status(workspace, &query).await?;
            let changes = changes.into_iter().map(Into::into).collect();
            Ok(v1::StatusResponse { changes, next_page_token: next.unwrap_or_default() })
        })
        .await
    }

    async fn diff(&self, request: Request<v1::DiffRequest>) -> Reply<Self::DiffStream> {
        self.handle(rpcs::DIFF, request, async |call, it| {
            let diffs = sync::diff(call.workspace(&it.workspace).await?, &it.paths).await?;
            Ok(call.replies(
                diffs.map_ok(|diff| stream::iter(diff_messages(diff).map(Ok))).try_flatten(),
            ))
        })
        .await
    }

    async fn sync(&self, request: Request<v1::SyncRequest>) -> Reply<Self::SyncStream> {
        self.handle(rpcs::SYNC, request, async |call, it| {
            let resolution = known::<v1::Resolution>("resolution", it.resolution)?.into();
            let workspace = call.workspace(&it.workspace).await?.clone();
            let allowed = call.check_sync(resolution);
            // A slow reader must not hold up the sync, which has the workspace's lock.
            let (sender, mut reports) = tokio::sync::mpsc::unbounded_channel();
            let sync = async move {
                let mut report = |progress| drop(sender.send(progress));
                // A refusal comes in the stream, as those of the policy do.
                let synced = match allowed {
                    Ok(()) => sync::sync(&workspace, &it.paths, resolution, &mut report).await,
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
}
