//! Snapshots, forks, merges, undo and archives.

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use mirage_proto::{
    time,
    v1::{self, history_service_client::HistoryServiceClient},
};
use mirage_types::{Merged, Resolution, Result, SnapshotInfo, WorkspaceInfo};

use crate::{
    Chunks, Client, Workspace,
    client::info,
    input::InputFailure,
    link::{all_pages, call, failure, messages, request_id},
};

/// A list of paths that may be too long to give whole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Paths {
    /// The first 1,000.
    pub first: Vec<String>,
    /// How many there are.
    pub count: u64,
}

impl Workspace {
    /// Names the present state.
    pub async fn snapshot(&self, name: &str) -> Result<()> {
        let request = v1::CreateSnapshotRequest {
            workspace: self.name.clone(),
            name: name.to_owned(),
            request_id: request_id(),
        };
        call!(self.client.data, HistoryServiceClient::create_snapshot, request).map(drop)
    }

    /// The snapshots, by name.
    pub async fn snapshots(&self) -> Result<Vec<SnapshotInfo>> {
        let describe = |snapshot: v1::Snapshot| {
            Ok(SnapshotInfo {
                name: snapshot.name,
                created: time::instant(snapshot.create_time)?.unwrap_or_default(),
            })
        };
        all_pages(|page_token| async move {
            let request =
                v1::ListSnapshotsRequest { workspace: self.name.clone(), page_size: 0, page_token };
            let page = call!(self.client.data, HistoryServiceClient::list_snapshots, request)?;
            let snapshots = page.snapshots.into_iter().map(describe).collect::<Result<_>>()?;
            Ok((snapshots, page.next_page_token))
        })
        .await
    }

    /// Deletes a snapshot.
    pub async fn delete_snapshot(&self, name: &str) -> Result<()> {
        let request = v1::DeleteSnapshotRequest {
            workspace: self.name.clone(),
            name: name.to_owned(),
            request_id: request_id(),
        };
        call!(self.client.data, HistoryServiceClient::delete_snapshot, request).map(drop)
    }

    /// Stages again exactly what a snapshot had staged. Gives the paths that stay as they are, since
    /// a sync has changed them at their source.
    pub async fn restore(&self, name: &str) -> Result<Paths> {
        let request = v1::RestoreRequest {
            workspace: self.name.clone(),
            name: name.to_owned(),
            request_id: request_id(),
        };
        let reply = call!(self.client.data, HistoryServiceClient::restore, request)?;
        Ok(Paths { first: reply.published_paths, count: reply.published_count })
    }

    /// Makes a workspace with the same mounts, policy, staged changes and sessions.
    pub async fn fork(&self, name: Option<String>) -> Result<WorkspaceInfo> {
        let request = v1::ForkRequest {
            workspace: self.name.clone(),
            name: name.unwrap_or_default(),
            request_id: request_id(),
        };
        Ok(info(call!(self.client.data, HistoryServiceClient::fork, request)?.workspace))
    }

    /// Reverts the caller's last script or call that changed files, and gives the paths that were put back.
    pub async fn undo(&self) -> Result<Paths> {
        let request = v1::UndoRequest { workspace: self.name.clone(), request_id: request_id() };
        let reply = call!(self.client.data, HistoryServiceClient::undo, request)?;
        Ok(Paths { first: reply.paths, count: reply.count })
    }

    /// Applies again what the caller's last undo reverted, and gives its paths.
    pub async fn redo(&self) -> Result<Paths> {
        let request = v1::RedoRequest { workspace: self.name.clone(), request_id: request_id() };
        let reply = call!(self.client.data, HistoryServiceClient::redo, request)?;
        Ok(Paths { first: reply.paths, count: reply.count })
    }

    /// Brings in the changes of some forks, at or below `paths` if there are any. If the answer has a
    /// conflict, nothing has changed. [`Resolution::Ours`] and [`Resolution::Theirs`] settle those.
    pub async fn merge(
        &self,
        forks: Vec<String>,
        paths: Vec<String>,
        resolution: Resolution,
    ) -> Result<Merged> {
        let request = v1::MergeRequest {
            workspace: self.name.clone(),
            forks,
            paths,
            resolution: v1::Resolution::from(resolution).into(),
            request_id: request_id(),
        };
        Ok(call!(self.client.data, HistoryServiceClient::merge, request)?.into())
    }

    /// The mount table and the staged changes, without secrets, as a tar archive.
    pub async fn export(&self) -> Result<Chunks> {
        let request = v1::ExportRequest { workspace: self.name.clone() };
        let replies = call!(self.client.data, HistoryServiceClient::export, request)?;
        Ok(messages(replies).map_ok(|reply| reply.data).boxed())
    }
}

impl Client {
    /// Makes a workspace from an archive, and gives the staged paths whose source has changed since.
    /// An error of `archive` fails the call, and leaves no workspace.
    pub async fn import(
        &self,
        name: Option<String>,
        tenant: Option<String>,
        archive: impl Stream<Item = Result<Bytes>> + Send + 'static,
    ) -> Result<(WorkspaceInfo, Paths)> {
        let first = v1::ImportRequest {
            name: name.unwrap_or_default(),
            tenant: tenant.unwrap_or_default(),
            data: Bytes::new(),
        };
        let archive_failure = InputFailure::default();
        let archive = archive_failure.watch(archive);
        let requests = stream::iter([first])
            .chain(archive.map(|data| v1::ImportRequest { data, ..Default::default() }))
            .boxed();
        let reply = HistoryServiceClient::new(self.data.clone()).import(requests).await;
        if let Err(error) = archive_failure.check() {
            // The server saw only an end, and what came before it may have passed for an archive.
            if let Ok(reply) = reply {
                let imported = info(reply.into_inner().workspace);
                self.workspace(imported.id).destroy(true).await?;
            }
            return Err(error);
        }
        let reply = reply.map_err(failure)?.into_inner();
        let drifted = Paths { first: reply.drifted_paths, count: reply.drifted_count };
        Ok((info(reply.workspace), drifted))
    }
}
