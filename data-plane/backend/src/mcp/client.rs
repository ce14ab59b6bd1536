//! Asking a server, within a time limit. The workspaces of a tenant share a server that they name alike.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

use futures::FutureExt;
use mirage_types::{Errno, Error, McpServer, Result, Service};
use parking_lot::Mutex;
use rmcp::{
    ServiceError,
    model::{CallToolRequestParams, CallToolResponse},
};
use serde_json::{Map, Value};
use tokio::time::timeout;

use super::{
    ServerTool, ToolResult,
    credentials::Credentials,
    session::{Session, is_unauthorized, unauthorized},
};
use crate::{
    meter::{self, Cost},
    remote::one_line,
};

const USUAL_TIMEOUT: Duration = Duration::from_secs(60);

/// How long a server that is not used is kept.
const IDLE: Duration = Duration::from_secs(600);

/// The most servers that one data plane has at once.
const MAX_SERVERS: usize = 256;

/// The most pages of a list.
pub(super) const MAX_PAGES: usize = 200;

/// A server and its tenant.
type Key = (McpServer, String);

type Slot = tokio::sync::Mutex<Option<Arc<Session>>>;

/// Each with the time of its last use.
type Servers = HashMap<Key, (Arc<Slot>, Instant)>;

static SERVERS: LazyLock<Mutex<Servers>> = LazyLock::new(Mutex::default);

/// Why a call has no answer.
pub enum CallFailure {
    /// The server did not get it, or turned it away at the door.
    NotSent(Error),
    /// The server answered it with an error.
    Refused(Error),
    /// It may have been carried out.
    Unknown(Error),
}

impl From<CallFailure> for Error {
    fn from(failure: CallFailure) -> Self {
        let (CallFailure::NotSent(error)
        | CallFailure::Refused(error)
        | CallFailure::Unknown(error)) = failure;
        error
    }
}

/// The way to one service's server.
#[derive(Clone)]
pub struct McpClient {
    key: Key,
    timeout: Duration,
}

async fn let_go_when_idle(key: Key) {
    loop {
        tokio::time::sleep(IDLE / 4).await;
        let mut servers = SERVERS.lock();
        if servers.get(&key).is_none_or(|(_, used)| used.elapsed() > IDLE) {
            servers.remove(&key);
            return;
        }
    }
}

/// For what changes nothing. A session that has been idle may turn out dead, so after a broken connection
/// it is tried once more.
async fn again_if_broken<T, F: Future<Output = Result<T, CallFailure>>>(
    attempt: impl Fn() -> F,
) -> Result<T> {
    match attempt().await {
        Err(CallFailure::Unknown(error)) if error.errno() == Errno::Io => Ok(attempt().await?),
        answer => Ok(answer?),
    }
}

impl McpClient {
    /// For a service that has its server. Nothing is started yet.
    pub fn new(service: &Service, tenant: &str) -> Result<Self> {
        let server = service.server.clone().ok_or(Errno::Invalid)?;
        Ok(Self {
            key: (server, tenant.to_owned()),
            timeout: service.timeout.unwrap_or(USUAL_TIMEOUT),
        })
    }

    /// The longest that one step of a call may take: connecting, or waiting for the answer.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    fn slot(&self) -> Result<Arc<Slot>> {
        let mut servers = SERVERS.lock();
        if !servers.contains_key(&self.key) {
            if servers.len() >= MAX_SERVERS {
                return Err(Errno::Again
                    .because(format_args!("{MAX_SERVERS} MCP servers are in use already")));
            }
            tokio::spawn(let_go_when_idle(self.key.clone()));
        }
        let (slot, used) =
            servers.entry(self.key.clone()).or_insert((Arc::default(), Instant::now()));
        *used = Instant::now();
        Ok(slot.clone())
    }

    fn silence(&self) -> Error {
        let seconds = self.timeout.as_secs_f64();
        Errno::TimedOut.because(format_args!("the server gave no answer within {seconds} s"))
    }

    /// A session with the credentials as they are now. `refused` is a token that the server has refused.
    async fn session(&self, refused: &mut Option<String>) -> Result<Arc<Session>> {
        let slot = self.slot()?;
        let server = &self.key.0;
        let open = async {
            let mut current = slot.lock().await;
            let credentials = Credentials::of(server, refused.as_deref()).await?;
            *refused = credentials.token.clone();
            current.take_if(|session| session.is_closed() || session.credentials != credentials);
            if let Some(session) = &*current {
                return Ok(session.clone());
            }
            let session = Session::open(server, credentials).await?;
            Ok(current.insert(Arc::new(session)).clone())
        };
        timeout(self.timeout, open.boxed()).await.map_err(|_| self.silence())?
    }

    /// Has the next call start afresh. Those that are under way keep the session.
    async fn abandon(&self, session: &Arc<Session>) {
        if let Ok(slot) = self.slot() {
            slot.lock().await.take_if(|current| Arc::ptr_eq(current, session));
        }
    }

    /// Sends a request once. Only one whose token was refused is sent again, with a new token.
    pub(super) async fn send<T, F: Future<Output = Result<T, ServiceError>>>(
        &self,
        operation: &str,
        request: impl Fn(Arc<Session>) -> F,
    ) -> Result<T, CallFailure> {
        let mut token = None;
        let mut may_refresh = self.key.0.oauth_file.is_some();
        loop {
            let sent = match self.session(&mut token).await {
                Ok(session) => {
                    meter::add(Cost::Request("mcp", operation));
                    self.answer(&session, request(session.clone())).await
                }
                Err(error) => Err(CallFailure::NotSent(error)),
            };
            match sent {
                Err(CallFailure::NotSent(error)) if error.errno() == Errno::KeyRejected => {
                    if !std::mem::take(&mut may_refresh) {
                        // It is not the caller's own credential that is wrong.
                        return Err(CallFailure::NotSent(Errno::AccessDenied.because(error)));
                    }
                }
                sent => return sent,
            }
        }
    }

    async fn answer<T>(
        &self,
        session: &Arc<Session>,
        request: impl Future<Output = Result<T, ServiceError>>,
    ) -> Result<T, CallFailure> {
        let failure = match timeout(self.timeout, Box::pin(request)).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(ServiceError::McpError(refusal))) => {
                let words = one_line(&session.credentials.masked(&refusal.message));
                let why =
                    format_args!("the server answered with the error {}: {words}", refusal.code.0);
                return Err(CallFailure::Refused(Errno::Io.because(why)));
            }
            Ok(Err(error)) if is_unauthorized(&error) => CallFailure::NotSent(unauthorized()),
            Ok(Err(ServiceError::ResponseTooLarge { .. })) => CallFailure::Unknown(
                Errno::FileTooLarge.because("the server sent a message of over 16 MiB"),
            ),
            Ok(Err(error)) => {
                let cause = session.explain(&error).await;
                CallFailure::Unknown(
                    Errno::Io.because(format_args!("the server broke off: {cause}")),
                )
            }
            Err(_) => CallFailure::Unknown(self.silence()),
        };
        self.abandon(session).await;
        Err(failure)
    }

    /// The server's tools, by name, as it has lately listed them.
    pub async fn tools(&self) -> Result<Arc<Vec<ServerTool>>> {
        self.list_tools(false).await
    }

    /// The same, as it lists them now. This also shows that it is there.
    pub async fn current_tools(&self) -> Result<Arc<Vec<ServerTool>>> {
        self.list_tools(true).await
    }

    async fn list_tools(&self, is_fresh: bool) -> Result<Arc<Vec<ServerTool>>> {
        let list = |session: Arc<Session>| async move {
            if let Some(tools) = session.lists().tools.get().filter(|_| !is_fresh) {
                return Ok(tools);
            }
            let mut tools = Vec::new();
            if session.peer().peer_info().is_none_or(|info| info.capabilities.tools.is_some()) {
                let listed = session.peer().list_all_tools_with_max_pages(MAX_PAGES).await?;
                tools.extend(listed.items.into_iter().map(ServerTool::from));
            }
            tools.sort_by(|a, b| a.name.cmp(&b.name));
            Ok(session.lists().tools.set(tools))
        };
        self.ask("tools/list", list).await
    }

    /// Sends a request that changes nothing.
    pub(super) async fn ask<T, F: Future<Output = Result<T, ServiceError>>>(
        &self,
        operation: &str,
        request: impl Fn(Arc<Session>) -> F,
    ) -> Result<T> {
        again_if_broken(|| self.send(operation, &request)).await
    }

    /// Calls a tool that changes nothing.
    pub async fn call_to_read(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
    ) -> Result<ToolResult> {
        again_if_broken(|| self.call(tool, arguments.clone())).await
    }

    /// Calls a tool, once.
    pub async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
    ) -> Result<ToolResult, CallFailure> {
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let call = |session: Arc<Session>| {
            let request = request.clone();
            async move {
                match session.peer().call_tool_once(request).await? {
                    CallToolResponse::Complete(result) => {
                        session.credentials.mask_answer(result).map(CallToolResponse::Complete)
                    }
                    other => Ok(other),
                }
            }
        };
        match self.send("tools/call", call).await? {
            CallToolResponse::Complete(result) => Ok(ToolResult(result)),
            CallToolResponse::InputRequired(_) => Err(CallFailure::Refused(Errno::Unsupported.because(
                "the server asks for sampling or for a person's input, which Mirage does not offer",
            ))),
            _ => Err(CallFailure::Unknown(
                Errno::Unsupported.because("the server has begun a task, which Mirage does not follow"),
            )),
        }
    }
}
