//! Serving on standard input and output, and over streamable HTTP.

use std::sync::Arc;

use axum::{Router, extract::Request, middleware::map_request};
use mirage_sdk::{Errno, Result};
use mirage_transport::{
    Incoming, Listener, Peer, TlsFlags,
    auth::{AuthLayer, Caller, Gate, Open, Origin},
};
use rmcp::{
    ServiceExt,
    service::ServerInitializeError,
    transport::{
        async_rw::DEFAULT_MAX_LINE_LENGTH,
        streamable_http_server::{
            StreamableHttpServerConfig, StreamableHttpService, session::local::LocalSessionManager,
        },
    },
};

use crate::{Server, stdio::Stdio};

const PATH: &str = "/mcp";

/// Where an HTTP server listens, and whom it lets in.
pub struct Http {
    /// Its socket, which must be on loopback unless there is a gate.
    pub listener: Listener,
    /// Its certificate, if any.
    pub tls: TlsFlags,
    /// Who may call. With none, the server's own user and root.
    pub gate: Option<Arc<dyn Gate>>,
    /// The origins that a request may name, such as `https://app.example.com:443`.
    pub allowed_origins: Vec<String>,
}

/// Removes a request's caller, so that its calls are made with the server's own credential.
async fn forget_caller(mut request: Request) -> Request {
    request.extensions_mut().remove::<Caller>();
    request
}

impl Server {
    /// Serves one client until it closes standard input. Dropping the future stops its calls.
    pub async fn serve_stdio(self) -> Result<()> {
        let _stop = self.stopping.clone().drop_guard();
        let running = match self.serve(Stdio::new()).await {
            Ok(running) => running,
            Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
            Err(error) => return Err(Errno::Io.because(error)),
        };
        running.waiting().await.map_err(|error| Errno::Io.because(error))?;
        Ok(())
    }

    /// Serves `/mcp` until the future is dropped, which stops every call.
    pub async fn serve_http(self, http: Http) -> Result<()> {
        let Http { listener, tls, gate, allowed_origins } = http;
        let has_auth = gate.as_ref().is_some_and(|gate| gate.is_closed());
        listener.check_exposure(has_auth)?;
        let tls = tls.load("http/1.1")?;
        let _stop = self.stopping.clone().drop_guard();
        let mut config = StreamableHttpServerConfig::default()
            .with_cancellation_token(self.stopping.child_token())
            .with_max_request_body_bytes(DEFAULT_MAX_LINE_LENGTH)
            .with_allowed_origins(allowed_origins)
            .enforce_origin_validation();
        // A web page can make its own host name resolve to loopback, so other names are refused. Such
        // a page has no token, though, so a server that asks for one accepts any name.
        config.allowed_hosts.push(listener.to_string());
        if gate.is_some() {
            config = config.disable_allowed_hosts();
        }
        let sessions = Arc::new(LocalSessionManager::default());
        let service = StreamableHttpService::new(move || Ok(self.clone()), sessions, config);
        let router = Router::new().route_service(PATH, service);
        let router = match gate {
            Some(gate) => router.layer(AuthLayer::new(gate, Origin::Network)),
            None => router
                .layer(map_request(forget_caller))
                .layer(AuthLayer::new(Arc::new(Open), Origin::Network)),
        };
        let scheme = if tls.is_some() { "https" } else { "http" };
        eprintln!("listening on {scheme}://{listener}{PATH}");
        let connections = Incoming::new(listener, tls).finding_peers(!has_auth);
        Ok(axum::serve(connections, router.into_make_service_with_connect_info::<Peer>()).await?)
    }
}
