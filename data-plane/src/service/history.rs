//! `HistoryService`.

use futures::{StreamExt, TryStreamExt, stream};
use mirage_proto::{
    from_status, given, time,
    v1::{self, history_service_server::HistoryService},
};
use mirage_types::{Right, SnapshotInfo};
use tonic::{Request, Streaming};

use super::{
    call::{Replies, Reply, next_token, page_size},
    streams::{cut, replies},
};
use crate::DataPlane;

/// The first paths of a list that may be too long for a message, and how many there are.
fn first_of(mut paths: Vec<String>) -> (Vec<String>, u64) {
    let count = paths.len() as u64;
    paths.truncate(1000);
    (paths, count)
}

#[tonic::async_trait]
impl HistoryService for DataPlane {
    type ExportStream = Replies<v1::ExportResponse>;

    async fn create_snapshot(
        &self,
        request: Request<v1::CreateSnapshotRequest>,
    ) -> Reply<v1::CreateSnapshotResponse> {
        self.handle(request, async |call, it| {
            call.manage(&it.workspace, Right::Write)
                .await?
                .snapshot(&it.name, &it.request_id)
                .await?;
            Ok(v1::CreateSnapshotResponse {})
        })
        .await
    }

    async fn list_snapshots(
        &self,
        request: Request<v1::ListSnapshotsRequest>,
    ) -> Reply<v1::ListSnapshotsResponse> {
        self.handle(request, async |call, it| {
            let size = page_size(it.page_size);
            let page =
                call.manage(&it.workspace, Right::Read).await?.snapshots(&it.page_token, size)?;
            let next_page_token = next_token(&page, size, |info| &info.name);
            let message = |info: SnapshotInfo| v1::Snapshot {
                name: info.name,
                create_time: Some(time::stamp(info.created)),
            };
            Ok(v1::ListSnapshotsResponse {
                snapshots: page.into_iter().map(message).collect(),
                next_page_token,
            })
        })
        .await
    }

    async fn delete_snapshot(
        &self,
        request: Request<v1::DeleteSnapshotRequest>,
    ) -> Reply<v1::DeleteSnapshotResponse> {
        self.handle(request, async |call, it| {
            call.manage(&it.workspace, Right::Write)
                .await?
                .delete_snapshot(&it.name, &it.request_id)
                .await?;
            Ok(v1::DeleteSnapshotResponse {})
        })
        .await
    }

    async fn restore(&self, request: Request<v1::RestoreRequest>) -> Reply<v1::RestoreResponse> {
        self.handle(request, async |call, it| {
            let workspace = call.manage(&it.workspace, Right::Write).await?;
            let published = workspace.restore(&it.name, &it.request_id).await?;
            let (published_paths, published_count) = first_of(published);
            Ok(v1::RestoreResponse { published_paths, published_count })
        })
        .await
    }

    async fn fork(&self, request: Request<v1::ForkRequest>) -> Reply<v1::ForkResponse> {
        self.handle(request, async |call, it| {
            let fork = call
                .manage(&it.workspace, Right::Write)
                .await?
                .fork(given(it.name), &it.request_id)
                .await?;
            Ok(v1::ForkResponse { workspace: Some(fork.into()) })
        })
        .await
    }

    async fn undo(&self, request: Request<v1::UndoRequest>) -> Reply<v1::UndoResponse> {
        self.handle(request, async |call, it| {
            let (paths, count) = first_of(
                call.manage(&it.workspace, Right::Write).await?.undo(&it.request_id).await?,
            );
            Ok(v1::UndoResponse { paths, count })
        })
        .await
    }

    async fn export(&self, request: Request<v1::ExportRequest>) -> Reply<Self::ExportStream> {
        self.handle(request, async |call, it| {
            let archive = call.manage(&it.workspace, Right::Read).await?.export().await?;
            Ok(replies(cut(archive).map_ok(|data| v1::ExportResponse { data })))
        })
        .await
    }

    async fn import(
        &self,
        request: Request<Streaming<v1::ImportRequest>>,
    ) -> Reply<v1::ImportResponse> {
        self.handle(request, async |call, messages| {
            call.caller.require(Right::Write)?;
            let mut messages = messages.map_err(|status| from_status(&status));
            let first = messages.try_next().await?.unwrap_or_default();
            let archive =
                stream::iter([Ok(first.data)]).chain(messages.map_ok(|message| message.data));
            let (workspace, drifted) = call
                .unmarked()?
                .import_archive(
                    given(first.name),
                    given(first.tenant),
                    archive.boxed(),
                    &call.caller,
                )
                .await?;
            let (drifted_paths, drifted_count) = first_of(drifted);
            Ok(v1::ImportResponse {
                workspace: Some(workspace.into()),
                drifted_paths,
                drifted_count,
            })
        })
        .await
    }
}
