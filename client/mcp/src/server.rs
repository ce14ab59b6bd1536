//! The protocol's requests, and on whose behalf each is answered.

use std::sync::Arc;

use axum::http::request::Parts;
use mirage_sdk::{Client, Errno, Error, Result, Right, SyncPolicy, WorkspaceInfo};
use mirage_transport::auth::Caller;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, DiscoverResult, Implementation,
        InitializeRequestParams, InitializeResult, ListToolsResult, PaginatedRequestParams,
        ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
};
use tokio_util::sync::CancellationToken;

use crate::{
    instructions,
    reply::Reply,
    seen::Seen,
    tools::{self, Call},
};

/// The usual budget of a reply, in bytes.
pub const DEFAULT_BUDGET: usize = 30_000;
/// The least budget that leaves room for output beside the notes about it.
pub const MIN_BUDGET: usize = 2000;
/// The largest budget, which is the most that a unary `Exec` returns.
pub const MAX_BUDGET: usize = 1 << 20;

/// What a server offers.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The workspace's id.
    pub workspace: String,
    /// The shell's session. Each caller that authenticates over HTTP has its own, named after this.
    pub session: String,
    /// A label for the journal.
    pub agent_id: Option<String>,
    /// The most bytes of text in a reply.
    pub budget: usize,
    /// Whether the model may publish, with the tool `sync` or from its shell.
    pub allow_sync: bool,
}

/// An MCP server for one workspace. Clones are the same server.
#[derive(Clone)]
pub struct Server {
    client: Client,
    settings: Arc<Settings>,
    seen: Arc<Seen>,
    /// Ends every call.
    pub(crate) stopping: CancellationToken,
}

fn failure(error: Error) -> ErrorData {
    ErrorData::internal_error(error.to_string(), None)
}

impl Server {
    /// A server that calls the planes through `client`. A caller over HTTP adds its own credential,
    /// so a server behind a gate should be given a client that has none.
    pub fn new(client: &Client, mut settings: Settings) -> Result<Self> {
        if !(MIN_BUDGET..=MAX_BUDGET).contains(&settings.budget) {
            return Err(Errno::Invalid
                .because(format_args!("a budget is from {MIN_BUDGET} to {MAX_BUDGET} bytes")));
        }
        // Another server on the same workspace is another agent, whose changes this one cannot undo.
        let own_id = || format!("mcp-{}", &mirage_sdk::request_id()[..8]);
        let client = client.as_agent(settings.agent_id.get_or_insert_with(own_id))?;
        Ok(Self {
            client: if settings.allow_sync {
                client.as_tool_allowing_sync()
            } else {
                client.as_tool()
            },
            settings: settings.into(),
            seen: Seen::new().into(),
            stopping: CancellationToken::new(),
        })
    }

    fn call(&self, context: &RequestContext<RoleServer>) -> Call<'_> {
        let http = context.extensions.get::<Parts>();
        let client =
            http.map_or_else(|| self.client.clone(), |http| self.client.forwarding(&http.headers));
        let caller = http.and_then(|http| http.extensions.get::<Caller>());
        Call {
            workspace: client.workspace(&self.settings.workspace),
            client,
            caller: caller.map(|caller| caller.id.clone()).unwrap_or_default(),
            settings: &self.settings,
            seen: &self.seen,
        }
    }

    async fn instructions(&self, context: &RequestContext<RoleServer>) -> Result<String> {
        let call = self.call(context);
        let (workspace, may_sync) = standing(&call).await?;
        let commands = match call.workspace.commands().await {
            Err(error) if error.errno() == Errno::AccessDenied => Vec::new(),
            commands => commands?,
        };
        let views = call.workspace.custom_views().await?;
        Ok(instructions::compose(&workspace, &commands, &views, may_sync, self.settings.budget))
    }
}

/// The workspace as it is now, and whether the caller may sync it.
async fn standing(call: &Call<'_>) -> Result<(WorkspaceInfo, bool)> {
    let (workspace, caller) =
        tokio::try_join!(call.workspace.info(), call.client.check_access(&[], None))?;
    let may_sync = call.settings.allow_sync
        && workspace.sync_policy != SyncPolicy::Manual
        && caller.may(Right::Publish);
    Ok((workspace, may_sync))
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("mirage", env!("CARGO_PKG_VERSION")))
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        let instructions = self.instructions(&context).await.map_err(failure)?;
        context.peer.set_peer_info(request.clone());
        Ok(self.negotiate_initialize(&request)?.with_instructions(instructions))
    }

    async fn discover(
        &self,
        context: RequestContext<RoleServer>,
    ) -> Result<DiscoverResult, ErrorData> {
        let instructions = self.instructions(&context).await.map_err(failure)?;
        Ok(DiscoverResult::from_server_info(
            self.supported_protocol_versions().into_owned(),
            self.get_info().with_instructions(instructions),
        ))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let (workspace, may_sync) = standing(&self.call(&context)).await.map_err(failure)?;
        let offered = tools::TOOLS.iter().filter(|tool| may_sync || tool.name != "sync");
        Ok(ListToolsResult::with_all_items(offered.map(|tool| tool.describe(&workspace)).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = tools::TOOLS.iter().find(|tool| tool.name == request.name).ok_or_else(|| {
            ErrorData::invalid_params(format!("no such tool: {:.100}", request.name), None)
        })?;
        let call = self.call(&context);
        let answer = async {
            let reply = (tool.run)(&call, request.arguments.unwrap_or_default()).await;
            let reply = reply.unwrap_or_else(|error| Reply::Failure(error.to_string().into()));
            reply.fit(&call.workspace, self.settings.budget).await
        };
        // Dropping a call to the planes stops the work behind it.
        tokio::select! {
            result = answer => Ok(result.into()),
            () = context.ct.cancelled() => Err(failure(Errno::Cancelled.into())),
            () = self.stopping.cancelled() => Err(failure(Errno::Cancelled.into())),
        }
    }
}
