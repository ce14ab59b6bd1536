//! `HistoryService`.

use futures::{StreamExt, TryStreamExt, stream};
use mirage_proto::{
    from_status, given, known, time,
    v1::{self, history_service_server::HistoryService},
};
use mirage_types::{Errno, Right, SnapshotInfo};
use tonic::{Request, Streaming};

use super::{
    Service,
    pages::{next_token, page_size},
    rpcs,
    server::{Replies, Reply},
    streams::cut,
};
use crate::{
    catalog::{export, import, lifecycle},
    history::{redo, snapshots, undo},
    merge::{self, MAX_FORKS},
    sync,
};

/// The first paths of a list that may be too long for a message, and how many there are.
fn first_of(mut paths: Vec<String>) -> (Vec<String>, u64) {
    let count = paths.len() as u64;
    paths.truncate(1000);
    (paths, count)
}

#[tonic::async_trait]
impl HistoryService for Service {
    type ExportStream = Replies<v1::ExportResponse>;

    async fn create_snapshot(
        &self,
        request: Request<v1::CreateSnapshotRequest>,
    ) -> Reply<v1::CreateSnapshotResponse> {
        self.handle(rpcs::CREATE_SNAPSHOT, request, async |call, it| {
            snapshots::create(call.workspace(&it.workspace).await?, &it.name, &it.request_id)
                .await?;
            Ok(v1::CreateSnapshotResponse {})
        })
        .await
    }

    async fn list_snapshots(
        &self,
        request: Request<v1::ListSnapshotsRequest>,
    ) -> Reply<v1::ListSnapshotsResponse> {
        self.handle(rpcs::LIST_SNAPSHOTS, request, async |call, it| {
            let workspace = call.workspace(&it.workspace).await?;
            let size = page_size(it.page_size);
            let page = workspace.store().snapshots(workspace.id(), &it.page_token, size)?;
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
        self.handle(rpcs::DELETE_SNAPSHOT, request, async |call, it| {
            snapshots::delete(call.workspace(&it.workspace).await?, &it.name, &it.request_id)
                .await?;
            Ok(v1::DeleteSnapshotResponse {})
        })
        .await
    }

    async fn restore(&self, request: Request<v1::RestoreRequest>) -> Reply<v1::RestoreResponse> {
        self.handle(rpcs::RESTORE, request, async |call, it| {
            let workspace = call.workspace(&it.workspace).await?;
            let lock = sync::lock_and_recover(workspace).await?;
            let published = snapshots::restore(workspace, &lock, &it.name, &it.request_id).await?;
            let (published_paths, published_count) = first_of(published);
            Ok(v1::RestoreResponse { published_paths, published_count })
        })
        .await
    }

    async fn fork(&self, request: Request<v1::ForkRequest>) -> Reply<v1::ForkResponse> {
        self.handle(rpcs::FORK, request, async |call, it| {
            let fork = lifecycle::fork(
                call.workspace(&it.workspace).await?,
                given(it.name),
                &it.request_id,
            )
            .await?;
            Ok(v1::ForkResponse { workspace: Some(fork.into()) })
        })
        .await
    }

    async fn undo(&self, request: Request<v1::UndoRequest>) -> Reply<v1::UndoResponse> {
        self.handle(rpcs::UNDO, request, async |call, it| {
            let workspace = call.workspace(&it.workspace).await?;
            let lock = sync::lock_and_recover(workspace).await?;
            let (paths, count) = first_of(undo::undo(workspace, &lock, &it.request_id).await?);
            Ok(v1::UndoResponse { paths, count })
        })
        .await
    }

    async fn redo(&self, request: Request<v1::RedoRequest>) -> Reply<v1::RedoResponse> {
        self.handle(rpcs::REDO, request, async |call, it| {
            let workspace = call.workspace(&it.workspace).await?;
            let lock = sync::lock_and_recover(workspace).await?;
            let (paths, count) = first_of(redo::redo(workspace, &lock, &it.request_id).await?);
            Ok(v1::RedoResponse { paths, count })
        })
        .await
    }

    async fn merge(&self, request: Request<v1::MergeRequest>) -> Reply<v1::MergeResponse> {
        self.handle(rpcs::MERGE, request, async |call, it| {
            let resolution = known::<v1::Resolution>("resolution", it.resolution)?.into();
            let workspace = call.workspace(&it.workspace).await?;
            call.caller.require(Right::Read)?;
            if !(1..=MAX_FORKS).contains(&it.forks.len()) {
                return Err(
                    Errno::Invalid.because(format_args!("a merge takes 1 to {MAX_FORKS} forks"))
                );
            }
            let mut forks = Vec::new();
            for name in it.forks {
                let fork = self.workspaces.find_other(&call.context, &name).await?;
                forks.push((name, fork));
            }
            let lock = sync::lock_and_recover(workspace).await?;
            let request =
                merge::Request { forks: &forks, paths: &it.paths, resolution, id: &it.request_id };
            Ok(Box::pin(merge::merge(workspace, &lock, &request)).await?.into())
        })
        .await
    }

    async fn export(&self, request: Request<v1::ExportRequest>) -> Reply<Self::ExportStream> {
        self.handle(rpcs::EXPORT, request, async |call, it| {
            let archive = export::export(call.workspace(&it.workspace).await?).await?;
            Ok(call.replies(cut(archive).map_ok(|data| v1::ExportResponse { data })))
        })
        .await
    }

    async fn import(
        &self,
        request: Request<Streaming<v1::ImportRequest>>,
    ) -> Reply<v1::ImportResponse> {
        self.handle(rpcs::IMPORT, request, async |call, messages| {
            let mut messages = messages.map_err(|status| from_status(&status));
            let v1::ImportRequest { name, tenant, data } =
                messages.try_next().await?.unwrap_or_default();
            let archive =
                stream::iter([Ok(data)]).chain(messages.map_ok(|message| message.data)).boxed();
            let imported = import::import(
                &self.workspaces,
                &call.context,
                given(name),
                given(tenant),
                archive,
            );
            let (workspace, drifted) = imported.await?;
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
