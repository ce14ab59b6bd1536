//! `RenderService`.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, stream::BoxStream};
use mirage_extensions::{Origin, Provided};
use mirage_proto::{
    MAX_CHUNK, from_status, to_status,
    v1::{self, render_service_server::RenderService},
};
use mirage_runtime::{Budget, Error, FileSystem, Follow, Range, Stop, Viewed, Wanted, path};
use mirage_sdk::Client;
use mirage_types::{CustomView, Errno, Right, WorkspaceInfo, view};
use mirage_views::BuiltInViews;
use tokio::{
    runtime::Handle,
    sync::{mpsc, oneshot},
};
use tonic::{Request, Response, Status, Streaming};

use crate::{
    CommandPlane,
    compare::compare,
    equipment::for_scripts,
    files::{Allowed, Queue, Remote},
};

/// How many pieces the work may be ahead of its caller.
const BACKLOG: usize = 4;

type Replies = BoxStream<'static, Result<v1::RenderResponse, Status>>;

fn status(error: impl Into<Error>) -> Status {
    to_status(error.into().for_caller())
}

fn send(
    files: &dyn FileSystem,
    path: String,
    budget: &Budget,
    pieces: &mpsc::Sender<Bytes>,
) -> mirage_runtime::Result<()> {
    let mut source = files.read(Wanted { path, seen: None }, Range::ALL)?.source;
    while let Some(mut bytes) = source.next()? {
        while !bytes.is_empty() {
            let piece = bytes.split_to(bytes.len().min(MAX_CHUNK));
            budget.block_on(pieces.send(piece))?.map_err(|_| Stop::Cancelled)?;
        }
    }
    Ok(())
}

/// Writes the view that `first` names, and gives the stored file's new version.
fn receive(
    files: &Viewed<Provided>,
    mut first: v1::WriteViewRequest,
    mut rest: Streaming<v1::WriteViewRequest>,
    budget: &Budget,
) -> mirage_runtime::Result<Option<String>> {
    let path = std::mem::take(&mut first.path);
    let sink = files.0.replace(&path, first.made_from.take())?;
    let mut piece = first;
    loop {
        sink.write(piece.data)?;
        if piece.finish {
            sink.close()?;
            return Ok(files.stat(&path, Follow::Yes)?.stat.version);
        }
        let next = budget.block_on(rest.message())?.map_err(|status| from_status(&status))?;
        piece = next.ok_or_else(|| Errno::Cancelled.because("the write was cut off"))?;
    }
}

/// A workspace, and its added views if `path` may name one.
async fn describe(
    data: &Client,
    name: &str,
    path: &str,
) -> mirage_types::Result<(WorkspaceInfo, Vec<CustomView>)> {
    let info = data.workspace(name).info().await?;
    let mut views = Vec::new();
    if path.contains('@') && !view::parse(path).is_some_and(|name| name.is_reserved()) {
        views = data.workspace(&info.id).custom_views().await?;
    }
    Ok((info, views))
}

impl CommandPlane {
    /// A workspace with those of its added views that `path` may name, and a budget to use it in.
    async fn viewing(
        &self,
        data: &Client,
        name: &str,
        path: &str,
    ) -> Result<(Viewed<Provided>, Budget), Status> {
        path::check(path).map_err(to_status)?;
        let (info, views) = match &self.script {
            Some(known) => (**known).clone(),
            None => describe(data, name, path).await.map_err(to_status)?,
        };
        let workspace = data.workspace(&info.id);
        let origin = Origin { tenant: info.tenant.clone(), workspace: info.id.clone() };
        let budget = Budget::new(self.options.limits(None), Handle::current()).map_err(status)?;
        budget.set_tenant(&info.tenant);
        let queue = Queue::new(workspace.clone(), &budget, 0);
        let allowed = Arc::new(Allowed::new(&info.mounts, Default::default()));
        let files = Remote::new(workspace, for_scripts(&info, views), queue, allowed, &budget);
        Ok((Viewed(Provided::new(Arc::new(files), origin)), budget))
    }

    /// What `cat` gives for a path. The work stops if the stream is dropped.
    pub(crate) async fn rendering(
        &self,
        data: &Client,
        workspace: &str,
        path: String,
    ) -> Result<Replies, Status> {
        let (files, budget) = self.viewing(data, workspace, &path).await?;
        let files = Viewed(BuiltInViews::new(Arc::new(files)).showing_previews());
        let own = budget.clone();
        let (sender, mut pieces) = mpsc::channel(BACKLOG);
        let task = budget.spawn(move || send(&files, path, &own, &sender)).map_err(status)?;
        let leaving = budget.clone().stop_on_drop();
        let replies = async_stream::stream! {
            let _leaving = leaving;
            while let Some(data) = pieces.recv().await {
                yield Ok(v1::RenderResponse { data, notes: budget.take_all_notes() });
            }
            let notes = budget.take_all_notes();
            if !notes.is_empty() {
                yield Ok(v1::RenderResponse { data: Bytes::new(), notes });
            }
            // The channel has closed, so the work is at its very end.
            if let Err(error) = tokio::task::block_in_place(|| task.join()) {
                yield Err(status(error));
            }
        };
        Ok(replies.boxed())
    }
}

#[tonic::async_trait]
impl RenderService for CommandPlane {
    type RenderStream = Replies;

    async fn render(
        &self,
        request: Request<v1::RenderRequest>,
    ) -> Result<Response<Self::RenderStream>, Status> {
        let data = self.data_for(&request);
        let v1::RenderRequest { workspace, path } = request.into_inner();
        Ok(Response::new(self.rendering(&data, &workspace, path).await?))
    }

    async fn compare(
        &self,
        request: Request<v1::CompareRequest>,
    ) -> Result<Response<v1::CompareResponse>, Status> {
        let data = self.data_for(&request);
        let diff = compare(self, &data, request.get_ref()).await.map_err(to_status)?;
        Ok(Response::new(diff.into()))
    }

    async fn write_view(
        &self,
        request: Request<Streaming<v1::WriteViewRequest>>,
    ) -> Result<Response<v1::WriteViewResponse>, Status> {
        let data = self.data_for(&request);
        let mut rest = request.into_inner();
        let first = rest.message().await?.unwrap_or_default();
        if self.script.is_none() {
            data.check_access(&[Right::Write], Some(&first.workspace)).await.map_err(to_status)?;
        }
        let (files, budget) = self.viewing(&data, &first.workspace, &first.path).await?;
        let (sender, written) = oneshot::channel();
        let own = budget.clone();
        let work = move || Ok(sender.send(receive(&files, first, rest, &own)).is_ok());
        budget.spawn(work).map_err(status)?;
        let _leaving = budget.stop_on_drop();
        let version = written.await.map_err(|_| status(Error::fatal("internal error")))?;
        Ok(Response::new(v1::WriteViewResponse { version: version.map_err(status)? }))
    }
}
