//! One connection to a server.

#![allow(deprecated, reason = "a server may still ask for sampling, and is told why not")]

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use mirage_types::{Errno, Error, McpServer, Result};
use parking_lot::Mutex;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::{
    ClientHandler, ErrorData, Peer, RoleClient,
    model::{
        ClientCapabilities, ClientConfig, CreateMessageRequestParams, CreateMessageResult,
        Implementation, ProtocolVersion,
    },
    service::{
        ClientInitializeError, ClientLifecycleMode, NotificationContext, RequestContext,
        RunningService, serve_client_with_lifecycle,
    },
    transport::{
        StreamableHttpClientTransport, async_rw::AsyncRwTransport,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};

use super::{
    ServerTool, credentials::Credentials, http::HttpClient, process::Process, resources::Tree,
};
use crate::{
    network::Clients,
    remote::{causes, one_line},
};

/// The largest message that is taken from a server.
pub(super) const MAX_MESSAGE: usize = 16 << 20;

/// How long a list is trusted, unless the server says that it has changed.
const LISTS_LAST: Duration = Duration::from_secs(30);

/// How long a program that has closed its output is given to say why.
const LAST_WORDS: Duration = Duration::from_millis(100);

/// A list that the server has lately given.
pub(super) struct Recent<T>(Mutex<Option<(Instant, Arc<T>)>>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Recent<T> {
    pub(super) fn get(&self) -> Option<Arc<T>> {
        let (since, list) = self.0.lock().clone()?;
        (since.elapsed() < LISTS_LAST).then_some(list)
    }

    pub(super) fn set(&self, list: T) -> Arc<T> {
        self.0.lock().insert((Instant::now(), Arc::new(list))).1.clone()
    }

    fn forget(&self) {
        *self.0.lock() = None;
    }
}

/// Answers what the server sends of its own accord.
#[derive(Default)]
pub(super) struct Listener {
    pub(super) tools: Recent<Vec<ServerTool>>,
    pub(super) resources: Recent<Tree>,
}

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let mirage = Implementation::new("mirage", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), mirage)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn create_message(
        &self,
        _: CreateMessageRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<CreateMessageResult, ErrorData> {
        Err(ErrorData::invalid_request("Mirage has no model, and does not offer sampling", None))
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools.forget();
    }

    async fn on_resource_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.resources.forget();
    }
}

type Running = RunningService<RoleClient, Listener>;

pub(super) struct Session {
    running: Running,
    pub(super) credentials: Credentials,
    process: Option<Process>,
}

fn http_config(
    url: &str,
    server: &McpServer,
    credentials: &Credentials,
) -> Result<StreamableHttpClientTransportConfig> {
    let mut headers = HashMap::new();
    for (name, value) in server.env.iter().chain(&credentials.named) {
        let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value))
        else {
            return Err(Errno::Invalid.because(format_args!("invalid header {name:?}")));
        };
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    let mut config = StreamableHttpClientTransportConfig::with_uri(url)
        .custom_headers(headers)
        // The library would send the request again, though a 404 may come from a gateway after the call was made.
        .reinit_on_expired_session(false);
    config.auth_header = credentials.token.clone();
    Ok(config)
}

/// Whether an error means that the server has refused the credential, and so has done nothing.
pub(super) fn is_unauthorized(error: &dyn std::error::Error) -> bool {
    let says_so = |cause: &String| cause.contains("Auth required") || cause.contains("HTTP 401");
    causes(error).iter().any(says_so)
}

pub(super) fn unauthorized() -> Error {
    Errno::KeyRejected.because("the server refuses the credential, or wants one")
}

impl Session {
    /// Most servers know only the handshake of 2025, and some only the one that has replaced it.
    pub(super) async fn open(server: &McpServer, credentials: Credentials) -> Result<Self> {
        match Self::open_by(server, credentials.clone(), ClientLifecycleMode::Initialize).await {
            Err(first) if first.errno() == Errno::Unsupported => {
                let preferred_versions = vec![ProtocolVersion::LATEST];
                let lifecycle = ClientLifecycleMode::Discover { preferred_versions };
                Self::open_by(server, credentials, lifecycle).await.map_err(|_| first)
            }
            opened => opened,
        }
    }

    async fn open_by(
        server: &McpServer,
        credentials: Credentials,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Self> {
        let mut process = None;
        let running = if let Some(url) = &server.url {
            let parsed = url.parse().map_err(|error| Errno::Invalid.because(error))?;
            let client = HttpClient(Clients::default().get(&parsed).await?.clone());
            let config = http_config(url, server, &credentials)?;
            let transport = StreamableHttpClientTransport::with_client(client, config);
            serve_client_with_lifecycle(Listener::default(), transport, lifecycle).await
        } else {
            let (started, stdout, stdin) = Process::start(server, &credentials)?;
            process = Some(started);
            let transport =
                AsyncRwTransport::new_client(stdout, stdin).with_max_line_length(MAX_MESSAGE);
            serve_client_with_lifecycle(Listener::default(), transport, lifecycle).await
        };
        let error = match running {
            Ok(running) => return Ok(Self { running, credentials, process }),
            Err(error) if error.is_authorization_required() || is_unauthorized(&error) => {
                return Err(unauthorized());
            }
            Err(error) => error,
        };
        let is_refusal = matches!(error, ClientInitializeError::JsonRpcError(_));
        let errno = if is_refusal { Errno::Unsupported } else { Errno::Unreachable };
        let cause = explain(&error, process.as_ref(), &credentials).await;
        Err(errno.because(format_args!("cannot connect to the server: {cause}")))
    }

    pub(super) fn peer(&self) -> &Peer<RoleClient> {
        self.running.peer()
    }

    pub(super) fn lists(&self) -> &Listener {
        self.running.service()
    }

    pub(super) fn is_closed(&self) -> bool {
        self.running.is_closed() || self.peer().is_transport_closed()
    }

    /// Why the connection has broken.
    pub(super) async fn explain(&self, error: &(dyn std::error::Error + Sync)) -> String {
        explain(error, self.process.as_ref(), &self.credentials).await
    }
}

async fn explain(
    error: &(dyn std::error::Error + Sync),
    process: Option<&Process>,
    credentials: &Credentials,
) -> String {
    let cause = one_line(&credentials.masked(&causes(error).pop().unwrap_or_default()));
    let Some(process) = process else { return cause };
    if process.has_flooded() {
        return "it sent a message of over 16 MiB".to_owned();
    }
    tokio::time::sleep(LAST_WORDS).await;
    let words = credentials.masked(&process.last_words());
    let mut lines = words.lines().rev().filter(|line| !line.trim().is_empty());
    match lines.clone().find(|line| line.contains("rror")).or(lines.next()) {
        Some(line) => format!("{cause}; the program said: {}", one_line(line)),
        None => cause,
    }
}
