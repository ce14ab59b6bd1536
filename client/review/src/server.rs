//! The HTTP server of the page.

use std::sync::Arc;

use axum::middleware::from_fn_with_state;
use mirage_sdk::{Errno, Result};
use mirage_transport::{
    Incoming, Listener, Peer, TlsFlags,
    auth::{self, AuthLayer, Open},
};

use crate::{Origin, SignIn, api, assets, guard, sign_in::Credentials};

/// Where the page is served, and to whom.
pub struct Settings {
    /// Its socket, which must be on loopback unless people sign in with tokens.
    pub listener: Listener,
    /// Its certificate, if any.
    pub tls: TlsFlags,
    /// The addresses at which browsers reach it. If there are none, those of its socket on loopback.
    pub origins: Vec<Origin>,
    /// How a person gets in.
    pub sign_in: SignIn,
}

/// A server that listens, and has yet to answer.
pub struct Server {
    connections: Incoming,
    /// The origin that its link names.
    home: Origin,
    origins: Arc<[Origin]>,
    credentials: Arc<Credentials>,
}

/// The origins of a socket on loopback: by its number, and as `localhost`.
fn loopback_origins(listener: &Listener, has_tls: bool) -> Result<Vec<Origin>> {
    let Listener::Tcp(socket) = listener else { return Ok(Vec::new()) };
    let address = socket.local_addr()?;
    if !address.ip().is_loopback() {
        return Ok(Vec::new());
    }
    let scheme = if has_tls { "https" } else { "http" };
    let by_number = format!("{scheme}://{address}").parse()?;
    let by_name = format!("{scheme}://localhost:{}", address.port()).parse()?;
    Ok(vec![by_number, by_name])
}

impl Server {
    /// Checks the settings, and makes the secrets of a one-time link.
    pub fn new(settings: Settings) -> Result<Self> {
        let Settings { listener, tls, mut origins, sign_in } = settings;
        let has_tokens = matches!(sign_in, SignIn::Token { .. });
        listener.check_exposure(has_tokens)?;
        let tls = tls.load("http/1.1")?;
        if origins.is_empty() {
            origins = loopback_origins(&listener, tls.is_some())?;
        }
        let Some(home) = origins.first().cloned() else {
            let why = format!("say with --origin at which URL browsers reach {listener}");
            return Err(Errno::Invalid.because(why));
        };
        if has_tokens {
            eprintln!("listening on {listener}");
        }
        Ok(Self {
            connections: Incoming::new(listener, tls).finding_peers(!has_tokens),
            home,
            origins: origins.into(),
            credentials: Arc::new(Credentials::new(sign_in)?),
        })
    }

    /// The URL to open, which shows the workspace with this id first. Its key is in the fragment,
    /// which a browser sends to no server and no proxy.
    pub fn link(&self, workspace: Option<&str>) -> String {
        let mut fragment = url::form_urlencoded::Serializer::new(String::new());
        fragment.extend_pairs(self.credentials.link_key().map(|key| ("key", key)));
        fragment.extend_pairs(workspace.map(|id| ("workspace", id)));
        match fragment.finish().as_str() {
            "" => format!("{}/", self.home),
            fragment => format!("{}/#{fragment}", self.home),
        }
    }

    /// Answers until the future is dropped.
    pub async fn serve(self) -> Result<()> {
        let has_link = self.credentials.link_key().is_some();
        let mut router = assets::routes().nest("/api", api::routes(self.credentials));
        if has_link {
            // Other users of the machine can read the link in the browser's arguments, so they are kept out.
            router = router.layer(AuthLayer::new(Arc::new(Open), auth::Origin::Network));
        }
        let router = router.layer(from_fn_with_state(self.origins, guard::protect));
        let service = router.into_make_service_with_connect_info::<Peer>();
        Ok(axum::serve(self.connections, service).await?)
    }
}
