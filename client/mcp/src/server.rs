//! The protocol's requests, and on whose behalf each is answered.

use std::sync::Arc;

use axum::http::request::Parts;
use data_encoding::BASE64;
use mirage_sdk::{Client, Errno, Error, Result};
use mirage_tools::{Answer, Content, Description, Memory, Settings, Toolbox};
use mirage_transport::auth::Caller;
use quick_cache::sync::Cache;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, DiscoverResult,
        Implementation, InitializeRequestParams, InitializeResult, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
    },
    service::RequestContext,
};
use tokio_util::sync::CancellationToken;

/// How many fingerprints of files are kept, for all callers together.
const MAX_FINGERPRINTS: usize = 100_000;

/// A file that a caller has read.
#[derive(PartialEq, Eq, Hash)]
struct ReadBy {
    caller: String,
    path: String,
}

/// The fingerprint that each file had when a caller last read it.
type Fingerprints = Cache<ReadBy, String>;

/// An MCP server for one workspace. Clones are the same server.
#[derive(Clone)]
pub struct Server {
    client: Client,
    settings: Arc<Settings>,
    fingerprints: Arc<Fingerprints>,
    /// Models send several edits of one file at once. They take turns, so that none finds the file changed.
    editing: Arc<tokio::sync::Mutex<()>>,
    /// Cancelling this ends every call.
    pub(crate) stopping: CancellationToken,
}

/// One caller's share of the fingerprints.
struct CallersMemory<'a> {
    caller: &'a str,
    fingerprints: &'a Fingerprints,
}

impl CallersMemory<'_> {
    fn key(&self, path: &str) -> ReadBy {
        ReadBy { caller: self.caller.to_owned(), path: path.to_owned() }
    }
}

impl Memory for CallersMemory<'_> {
    fn recall(&self, path: &str) -> Option<String> {
        self.fingerprints.get(&self.key(path))
    }

    fn note(&self, path: &str, fingerprint: String) {
        self.fingerprints.insert(self.key(path), fingerprint);
    }
}

fn failure(error: Error) -> ErrorData {
    ErrorData::internal_error(error.to_string(), None)
}

/// The id of the caller's credential. It is empty where the server asks for none.
fn caller(context: &RequestContext<RoleServer>) -> &str {
    if let Some(http) = context.extensions.get::<Parts>()
        && let Some(caller) = http.extensions.get::<Caller>()
    {
        return &caller.id;
    }
    ""
}

fn mcp_tool(tool: Description) -> Tool {
    let annotations = ToolAnnotations::new()
        .read_only(tool.is_read_only)
        .destructive(!tool.is_read_only)
        .idempotent(tool.is_idempotent)
        .open_world(tool.is_open_world);
    Tool::new(tool.name, tool.description, tool.schema).with_annotations(annotations)
}

fn mcp_result(answer: Answer) -> CallToolResult {
    let content = vec![match answer.content {
        Content::Text(text) => ContentBlock::text(text),
        Content::Image(bytes, media_type) => ContentBlock::image(BASE64.encode(&bytes), media_type),
    }];
    if answer.is_error { CallToolResult::error(content) } else { CallToolResult::success(content) }
}

impl Server {
    /// A server that calls the planes through `client`. A caller over HTTP adds its own credential,
    /// so a server behind a gate should be given a client that has none. Each such caller has its own
    /// session, named after that of the settings.
    pub fn new(client: &Client, mut settings: Settings) -> Result<Self> {
        // Another server on the same workspace is another agent, whose changes this one cannot undo.
        settings.agent_id.get_or_insert_with(|| format!("mcp-{}", &mirage_sdk::request_id()[..8]));
        // Bad settings are refused now, and not at each call.
        Toolbox::new(client, settings.clone())?;
        Ok(Self {
            client: client.clone(),
            settings: settings.into(),
            fingerprints: Cache::new(MAX_FINGERPRINTS).into(),
            editing: Arc::default(),
            stopping: CancellationToken::new(),
        })
    }

    fn toolbox(&self, context: &RequestContext<RoleServer>) -> Result<Toolbox> {
        let client = match context.extensions.get::<Parts>() {
            Some(http) => self.client.forwarding(&http.headers),
            None => self.client.clone(),
        };
        let mut settings = Settings::clone(&self.settings);
        let caller = caller(context).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if !caller.is_empty() {
            settings.session += &format!("-{caller:.80}");
        }
        Toolbox::new(&client, settings)
    }

    async fn instructions(&self, context: &RequestContext<RoleServer>) -> Result<String> {
        self.toolbox(context)?.instructions().await
    }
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
        let toolbox = self.toolbox(&context).map_err(failure)?;
        let tools = toolbox.tools().await.map_err(failure)?;
        Ok(ListToolsResult::with_all_items(tools.into_iter().map(mcp_tool).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let toolbox = self.toolbox(&context).map_err(failure)?;
        let memory = CallersMemory { caller: caller(&context), fingerprints: &self.fingerprints };
        let answer = async {
            let _turn = if request.name == "edit" { Some(self.editing.lock().await) } else { None };
            toolbox.run(&request.name, request.arguments.into(), &memory).await
        };
        // Dropping a call to the planes stops the work behind it.
        tokio::select! {
            answer = answer => match answer {
                Ok(answer) => Ok(mcp_result(answer).into()),
                Err(error) => Err(ErrorData::invalid_params(error.to_string(), None)),
            },
            () = context.ct.cancelled() => Err(failure(Errno::Cancelled.into())),
            () = self.stopping.cancelled() => Err(failure(Errno::Cancelled.into())),
        }
    }
}
