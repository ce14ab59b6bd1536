//! A workspace through the generated gRPC clients, with no process to start for each call.

use mirage_proto::{
    from_status,
    v1::{
        self, exec_request::Source, exec_service_client::ExecServiceClient,
        file_service_client::FileServiceClient, history_service_client::HistoryServiceClient,
        render_service_client::RenderServiceClient,
    },
};
use mirage_types::Errno;
use tonic::transport::Channel;

use crate::{Workspace, block_on};

/// Connections to the separate planes of a [`Workspace`].
pub struct Api {
    workspace: String,
    data: Channel,
    command: Channel,
}

impl Api {
    /// Connects to both planes.
    pub fn connect(workspace: &Workspace) -> Self {
        let [data, command] = workspace.mirage.addresses().map(|address| {
            block_on(Channel::from_shared(format!("http://{address}")).unwrap().connect()).unwrap()
        });
        Self { workspace: workspace.id.clone(), data, command }
    }

    /// The unary `Exec`, with no session.
    pub fn exec(&self, script: &str, output_budget: Option<u64>) -> v1::ExecResponse {
        let workspace = self.workspace.clone();
        let source = Some(Source::Script(script.into()));
        let request = v1::ExecRequest { workspace, source, output_budget, ..Default::default() };
        block_on(ExecServiceClient::new(self.command.clone()).exec(request)).unwrap().into_inner()
    }

    /// All that `Render` streams.
    pub fn render(&self, path: &str) -> Result<Vec<u8>, Errno> {
        let request = v1::RenderRequest { workspace: self.workspace.clone(), path: path.into() };
        let gather = async {
            let mut client = RenderServiceClient::new(self.command.clone());
            let mut replies = client.render(request).await?.into_inner();
            let mut all = Vec::new();
            while let Some(reply) = replies.message().await? {
                all.extend(reply.data);
            }
            Ok(all)
        };
        block_on(gather).map_err(|status| from_status(&status).errno())
    }

    /// `ListCommands`.
    pub fn commands(&self) -> Vec<v1::Command> {
        let mut client = ExecServiceClient::new(self.command.clone());
        block_on(client.list_commands(v1::ListCommandsRequest::default()))
            .unwrap()
            .into_inner()
            .commands
    }

    /// A `Write` of one message.
    pub fn write(
        &self,
        header: v1::WriteHeader,
        text: &'static str,
        finish: bool,
    ) -> Result<v1::Stat, Errno> {
        let header = Some(v1::WriteHeader { workspace: self.workspace.clone(), ..header });
        let request = v1::WriteRequest { header, data: text.into(), finish, close: false };
        let mut client = FileServiceClient::new(self.data.clone());
        match block_on(client.write(futures::stream::iter([request]))) {
            Ok(reply) => Ok(reply.into_inner().stat.unwrap()),
            Err(status) => Err(from_status(&status).errno()),
        }
    }

    /// `Fork`, with no name.
    pub fn fork(&self) {
        let request = v1::ForkRequest { workspace: self.workspace.clone(), ..Default::default() };
        block_on(HistoryServiceClient::new(self.data.clone()).fork(request)).unwrap();
    }

    /// `CreateSnapshot`.
    pub fn snapshot(&self, name: String) {
        let workspace = self.workspace.clone();
        let request = v1::CreateSnapshotRequest { workspace, name, ..Default::default() };
        block_on(HistoryServiceClient::new(self.data.clone()).create_snapshot(request)).unwrap();
    }
}
