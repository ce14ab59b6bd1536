//! A set of gRPC services, served on a socket or called within the process.

use std::{convert::Infallible, future::Future, sync::Arc, time::Duration};

use futures::FutureExt;
use mirage_proto::{DESCRIPTORS, FRAME, Link, WINDOW, content::uncopied};
use mirage_types::{Errno, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tonic::{
    body::Body,
    codegen::http::{Request, Response},
    server::NamedService,
    service::Routes,
    transport::Server,
};
use tower::{
    Layer, Service, ServiceExt,
    util::{MapRequestLayer, MapResponse, MapResponseLayer},
};

use crate::{
    Incoming, Listener, ServerFlags,
    accepted::accepted,
    auth::{AuthLayer, Gate, Open, Origin},
    health::{Health, Hook},
    overload::shedding,
    reset::fail_if_reset,
    telemetry::watch,
};

/// A client on the network that answers no ping for twice this long is gone, and its calls end.
const KEEPALIVE: Duration = Duration::from_secs(60);

/// After this long a client is asked to connect anew, so that it meets new replicas and new
/// certificates. Its running calls go on.
const CONNECTION_AGE: Duration = Duration::from_secs(600);

/// How long the calls that a drain cuts off may take to close what they have open.
const CLOSING: Duration = Duration::from_secs(2);

/// The services of one or both planes.
#[derive(Clone, Default)]
pub struct Services {
    routes: Routes,
    names: Vec<&'static str>,
    gate: Option<Arc<dyn Gate>>,
    readiness: Option<Hook<bool>>,
    last_work: Option<Hook<()>>,
}

impl Services {
    /// Adds a generated server.
    #[must_use]
    pub fn with<S>(mut self, service: S) -> Self
    where
        S: Service<Request<Body>, Response = Response<Body>, Error = Infallible>
            + NamedService
            + Clone
            + Send
            + Sync
            + 'static,
        S::Future: Send + 'static,
    {
        self.names.push(S::NAME);
        Self { routes: self.routes.add_service(service), ..self }
    }

    /// Puts every call but health checks behind a gate.
    #[must_use]
    pub fn behind(self, gate: impl Gate + 'static) -> Self {
        Self { gate: Some(Arc::new(gate)), ..self }
    }

    fn auth(&self, origin: Origin) -> AuthLayer {
        AuthLayer::new(self.gate.clone().unwrap_or_else(|| Arc::new(Open)), origin)
    }

    /// Makes the server ready only while `check` holds. It is called about once a second.
    #[must_use]
    pub fn ready_while<F>(self, check: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        Self { readiness: Some(Arc::new(move || check().boxed())), ..self }
    }

    /// Makes a drain wait for `work` too, once the calls have ended.
    #[must_use]
    pub fn draining<F>(self, work: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        Self { last_work: Some(Arc::new(move || work().boxed())), ..self }
    }

    /// A way to call them as the operator, with the same messages but no socket.
    pub fn link(&self) -> Link {
        let routes = MapResponse::new(self.routes.clone().prepare(), uncopied);
        let guarded = watch(self.auth(Origin::Own).layer(routes));
        Link::new(ServiceExt::<Request<Body>>::map_err(guarded, |never| -> tonic::Status {
            match never {}
        }))
    }

    /// Serves them as the flags say, until SIGINT or SIGTERM has come and the calls have drained.
    pub async fn run(self, flags: &ServerFlags) -> Result<()> {
        let listener = Listener::bind_guarded(&flags.listen, self.has_auth()).await?;
        self.serve_with(listener, flags, shutdown_signal()?.map(drop)).await
    }

    fn has_auth(&self) -> bool {
        self.gate.as_ref().is_some_and(|gate| gate.is_closed())
    }

    /// Serves them, with health and reflection, until `stop` resolves and the calls have drained.
    pub async fn serve(self, listener: Listener, stop: impl Future<Output = ()>) -> Result<()> {
        self.serve_with(listener, &ServerFlags::default(), stop).await
    }

    async fn serve_with(
        self,
        listener: Listener,
        flags: &ServerFlags,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let failed = |error: &dyn std::error::Error| Errno::Io.because(error);
        let tls = flags.tls.load("h2")?;
        let health = Health::new(self.names.clone()).await;
        let reflection = || {
            let builder = tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET);
            self.names
                .iter()
                .chain(&["grpc.health.v1.Health"])
                .fold(builder, |builder, name| builder.with_service_name(*name))
        };
        let mut server = Server::builder();
        if matches!(listener, Listener::Tcp(_)) {
            server = server
                .http2_keepalive_interval(Some(KEEPALIVE))
                .http2_keepalive_timeout(Some(KEEPALIVE))
                .max_connection_age(CONNECTION_AGE);
        }
        listener.check_exposure(self.has_auth())?;
        let origin =
            if matches!(listener, Listener::Unix(..)) { Origin::Own } else { Origin::Network };
        let router = server
            .max_frame_size(FRAME)
            .initial_stream_window_size(WINDOW)
            .initial_connection_window_size(mirage_proto::CONNECTION_WINDOW)
            // A reader that stops early, as `head` does, resets its stream: that is no attack.
            .http2_max_pending_accept_reset_streams(Some(usize::MAX))
            .layer(tower::layer::layer_fn(watch))
            .layer(shedding(flags.max_calls))
            .layer(self.auth(origin))
            .layer(MapRequestLayer::new(fail_if_reset))
            .layer(MapResponseLayer::new(uncopied))
            .add_routes(self.routes.clone())
            .add_service(health.service())
            .add_service(reflection().build_v1().map_err(|error| failed(&error))?)
            .add_service(reflection().build_v1alpha().map_err(|error| failed(&error))?);
        let _probes = match &flags.health_listen {
            Some(address) => Some(health.serve(address).await?),
            None => None,
        };
        eprintln!("listening on {listener}");
        let stopping = CancellationToken::new();
        let cut = CancellationToken::new();
        let connections = Incoming::new(listener, tls).finding_peers(!self.has_auth());
        let incoming = accepted(connections, cut.clone());
        let serve = async {
            let served = router.serve_with_incoming_shutdown(incoming, stopping.cancelled()).await;
            if let Some(work) = &self.last_work {
                work().await;
            }
            served
        };
        let deadline = async {
            tokio::select! {
                () = stop => {}
                () = health.follow(self.readiness.clone()) => {}
            }
            health.set_ready(false).await;
            tokio::time::sleep(flags.drain_delay).await;
            stopping.cancel();
            tokio::time::sleep(flags.drain_deadline).await;
            tracing::warn!("the drain deadline has passed: stopping the calls that still run");
            cut.cancel();
            tokio::time::sleep(CLOSING).await;
        };
        tokio::select! {
            served = serve => served.map_err(|error| failed(&error)),
            () = deadline => Ok(()),
        }
    }
}

/// Resolves at the next SIGINT or SIGTERM from now on, to that signal's number.
pub fn shutdown_signal() -> Result<impl Future<Output = u8>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => 2,
            _ = terminate.recv() => 15,
        }
    })
}
