//! What all the handlers share, and the frame around each of them.

use std::sync::Arc;

use futures::stream::BoxStream;
use mirage_proto::{MAX_MESSAGE, to_status, v1};
use mirage_transport::Services;
use mirage_types::Result;
use tonic::{Request, Response, Status};

use super::{call::Call, pages::OpenListings, rpcs::Rpc};
use crate::files::Workspaces;

pub(super) type Reply<T> = Result<Response<T>, Status>;
pub(super) type Replies<T> = BoxStream<'static, Result<T, Status>>;

/// Every service of the data plane. Clones are the same.
#[derive(Clone)]
pub(crate) struct Service {
    pub(super) workspaces: Arc<Workspaces>,
    pub(super) listings: Arc<OpenListings>,
}

impl Service {
    pub(crate) fn new(workspaces: Arc<Workspaces>) -> Self {
        Self { workspaces, listings: Arc::default() }
    }

    /// Adds the services to a set, and puts all of that behind the gate.
    pub(crate) fn add_to(&self, services: Services) -> Services {
        macro_rules! server {
            ($module:ident::$name:ident) => {
                v1::$module::$name::new(self.clone()).max_decoding_message_size(MAX_MESSAGE)
            };
        }
        services
            .behind(self.clone())
            .with(server!(access_service_server::AccessServiceServer))
            .with(server!(workspace_service_server::WorkspaceServiceServer))
            .with(server!(file_service_server::FileServiceServer))
            .with(server!(change_service_server::ChangeServiceServer))
            .with(server!(extension_service_server::ExtensionServiceServer))
            .with(server!(tool_service_server::ToolServiceServer))
            .with(server!(history_service_server::HistoryServiceServer))
            .with(server!(journal_service_server::JournalServiceServer))
            .with(server!(session_service_server::SessionServiceServer))
    }

    /// Checks that the caller may make a call, runs its handler, and journals how it has ended.
    pub(super) async fn handle<M, T, F: Future<Output = Result<T>>>(
        &self,
        rpc: &'static Rpc,
        request: Request<M>,
        handler: impl FnOnce(Arc<Call>, M) -> F,
    ) -> Reply<T> {
        let call = Arc::new(Call::new(&self.workspaces, rpc, &request).map_err(to_status)?);
        let result = async {
            call.check()?;
            let reply = handler(call.clone(), request.into_inner()).await?;
            call.follow_up().await?;
            Ok(reply)
        };
        let result = result.await;
        call.end(result.as_ref().err()).and(result).map(Response::new).map_err(to_status)
    }
}
