//! `ChangeService`.

use async_stream::try_stream;
use futures::{TryStreamExt, stream};
use mirage_proto::{
    known,
    v1::{self, change_service_server::ChangeService},
};
use mirage_types::{Errno, Right};
use tokio_util::task::AbortOnDropHandle;
use tonic::Request;

use super::{
    call::{Replies, Reply},
    streams::{pieces, replies},
};
use crate::{
    DataPlane,
    journal::Visit,
    sync::{FileDiff, Progress},
};

const PAGE: u32 = 10_000;

/// How many results one message carries.
const RESULTS: usize = 512;

fn diff_messages(diff: FileDiff) -> impl Iterator<Item = v1::DiffResponse> {
    let FileDiff { path, patch, mut added, mut removed, summary } = diff;
    pieces(patch.into()).map(move |patch| v1::DiffResponse {
        path: path.clone(),
        patch,
        added_lines: std::mem::take(&mut added),
        removed_lines: std::mem::take(&mut removed),
        summary,
    })
}

#[tonic::async_trait]
impl ChangeService for DataPlane {
    type DiffStream = Replies<v1::DiffResponse>;
    type SyncStream = Replies<v1::SyncResponse>;

    async fn status(&self, request: Request<v1::StatusRequest>) -> Reply<v1::StatusResponse> {
        self.handle(request, async |call, it| {
            let size = if it.page_size == 0 { PAGE } else { it.page_size.min(PAGE) };
            let (changes, next) = call
                .workspace(&it.workspace, Right::Read)
                .await?
                .status(&it.paths, &it.page_token, size as usize)
                .await?;
            Ok(v1::StatusResponse {
                changes: changes.into_iter().map(Into::into).collect(),
                next_page_token: next.unwrap_or_default(),
            })
        })
        .await
    }

    async fn diff(&self, request: Request<v1::DiffRequest>) -> Reply<Self::DiffStream> {
        self.handle(request, async |call, it| {
            let diffs = call.workspace(&it.workspace, Right::Read).await?.diff(&it.paths).await?;
            Ok(replies(
                diffs.map_ok(|diff| stream::iter(diff_messages(diff).map(Ok))).try_flatten(),
            ))
        })
        .await
    }

    async fn sync(&self, request: Request<v1::SyncRequest>) -> Reply<Self::SyncStream> {
        self.handle(request, async |call, it| {
            let resolution = known::<v1::Resolution>("resolution", it.resolution)?.into();
            let workspace = call.workspace(&it.workspace, Right::Publish).await?;
            let allowed = call.check_sync(resolution);
            // A slow reader must not hold up the sync, which has the workspace's lock.
            let (sender, mut reports) = tokio::sync::mpsc::unbounded_channel();
            let sync = async move {
                // A refusal comes in the stream, as those of the policy do.
                allowed?;
                workspace.sync(&it.paths, resolution, &mut |progress| drop(sender.send(progress))).await
            };
            let sync = AbortOnDropHandle::new(tokio::spawn(Visit::carry(sync)));
            Ok(replies(try_stream! {
                while let Some(Progress { results, warnings, total }) = reports.recv().await {
                    for results in results.chunks(RESULTS) {
                        yield v1::SyncResponse { results: results.iter().cloned().map(Into::into).collect(), warnings: Vec::new(), total };
                    }
                    if results.is_empty() || !warnings.is_empty() {
                        yield v1::SyncResponse { results: Vec::new(), warnings, total };
                    }
                }
                sync.await.map_err(|error| Errno::Io.because(error))??;
            }))
        })
        .await
    }

    async fn reset(&self, request: Request<v1::ResetRequest>) -> Reply<v1::ResetResponse> {
        self.handle(request, async |call, it| {
            Ok(v1::ResetResponse {
                count: call
                    .manage(&it.workspace, Right::Write)
                    .await?
                    .reset(&it.paths, &it.request_id)
                    .await?,
            })
        })
        .await
    }

    async fn refresh(&self, request: Request<v1::RefreshRequest>) -> Reply<v1::RefreshResponse> {
        self.handle(request, async |call, it| {
            call.manage(&it.workspace, Right::Write)
                .await?
                .refresh(&it.paths)
                .await
                .map(|()| v1::RefreshResponse {})
        })
        .await
    }
}
