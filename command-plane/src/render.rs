//! `RenderService`.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, stream::BoxStream};
use mirage_proto::{
    MAX_CHUNK, to_status,
    v1::{self, render_service_server::RenderService},
};
use mirage_runtime::{Budget, Error, FileSystem, Limit, Range, Stop, Wanted, path};
use mirage_types::Errno;
use mirage_views::Viewed;
use tokio::{runtime::Handle, sync::mpsc};
use tonic::{Request, Response, Status};

use crate::{CommandPlane, files::Remote};

/// How many pieces the work may be ahead of its caller.
const BACKLOG: usize = 4;

/// Stops the work once its caller has left.
struct Leaving(Budget);

impl Drop for Leaving {
    fn drop(&mut self) {
        self.0.stop(Stop::Cancelled);
    }
}

fn status(error: Error) -> Status {
    to_status(match error {
        Error::File(error) => error,
        Error::Stop(Stop::Limit(Limit::Timeout, _)) => Errno::TimedOut.because(error),
        Error::Stop(Stop::Limit(Limit::ProcessMemory | Limit::ProcessThreads, _)) => {
            Errno::Again.because(error)
        }
        Error::Stop(Stop::Limit(..)) => Errno::FileTooLarge.because(error),
        _ => Errno::Io.because(error),
    })
}

fn send(
    files: &Viewed,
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

#[tonic::async_trait]
impl RenderService for CommandPlane {
    type RenderStream = BoxStream<'static, Result<v1::RenderResponse, Status>>;

    async fn write_view(
        &self,
        _: Request<tonic::Streaming<v1::WriteViewRequest>>,
    ) -> Result<Response<v1::WriteViewResponse>, Status> {
        Err(to_status(Errno::ReadOnly.because("a view is read-only")))
    }

    async fn render(
        &self,
        request: Request<v1::RenderRequest>,
    ) -> Result<Response<Self::RenderStream>, Status> {
        let data = self.data_for(&request);
        let v1::RenderRequest { workspace, path } = request.into_inner();
        path::check(&path).map_err(to_status)?;
        let info = data.workspace(workspace).info().await.map_err(to_status)?;
        let files = Viewed::new(Arc::new(Remote::new(data.workspace(&info.id), info)));
        let budget = Budget::new(self.options.limits(None), Handle::current())
            .map_err(|why| status(why.into()))?;
        let ((sender, mut pieces), leaving) = (mpsc::channel(BACKLOG), Leaving(budget.clone()));
        let task = leaving.0.spawn(move || send(&files, path, &budget, &sender));
        let task = task.map_err(|why| status(why.into()))?;
        let replies = async_stream::stream! {
            let _leaving = leaving;
            while let Some(data) = pieces.recv().await {
                yield Ok(v1::RenderResponse { data });
            }
            // The channel has closed, so the work is at its very end.
            if let Err(error) = tokio::task::block_in_place(|| task.join()) {
                yield Err(status(error));
            }
        };
        Ok(Response::new(replies.boxed()))
    }
}
