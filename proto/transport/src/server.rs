//! A set of gRPC services, served on a socket or called within the process.

use std::{convert::Infallible, future::Future, sync::Arc, time::Duration};

use mirage_proto::{DESCRIPTORS, FRAME, Link, WINDOW};
use mirage_types::{Errno, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio_stream::wrappers::UnixListenerStream;
use tokio_util::sync::CancellationToken;
use tonic::{
    body::Body,
    codegen::http::{Request, Response},
    server::NamedService,
    service::Routes,
    transport::{Server, server::TcpIncoming},
};
use tonic_health::ServingStatus;
use tower::{Layer, Service, ServiceExt};

use crate::{
    Listener,
    auth::{AuthLayer, Gate, Open, Origin},
};

/// How long calls may go on once a server has been told to stop.
const DRAIN: Duration = Duration::from_secs(10);

/// The services of one or both planes.
#[derive(Clone, Default)]
pub struct Services {
    routes: Routes,
    names: Vec<&'static str>,
    gate: Option<Arc<dyn Gate>>,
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

    /// A way to call them as the operator, with the same messages but no socket.
    pub fn link(&self) -> Link {
        let guarded = self.auth(Origin::Own).layer(self.routes.clone().prepare());
        Link::new(ServiceExt::<Request<Body>>::map_err(guarded, |never| -> tonic::Status {
            match never {}
        }))
    }

    /// Serves them, with health and reflection, until `stop` resolves and the calls have drained.
    pub async fn serve(self, listener: Listener, stop: impl Future<Output = ()>) -> Result<()> {
        let failed = |error: &dyn std::error::Error| Errno::Io.because(error);
        let (health, health_service) = tonic_health::server::health_reporter();
        let reflection = || {
            let builder = tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET);
            self.names
                .iter()
                .chain(&["grpc.health.v1.Health"])
                .fold(builder, |builder, name| builder.with_service_name(*name))
        };
        for name in &self.names {
            health.set_service_status(name, ServingStatus::Serving).await;
        }
        listener.check_exposure(self.gate.as_ref().is_some_and(|gate| gate.is_closed()))?;
        let origin =
            if matches!(listener, Listener::Unix(..)) { Origin::Own } else { Origin::Network };
        let router = Server::builder()
            .max_frame_size(FRAME)
            .initial_stream_window_size(WINDOW)
            .initial_connection_window_size(mirage_proto::CONNECTION_WINDOW)
            // A reader that stops early, as `head` does, resets its stream: that is no attack.
            .http2_max_pending_accept_reset_streams(Some(usize::MAX))
            .layer(self.auth(origin))
            .add_routes(self.routes.clone())
            .add_service(health_service)
            .add_service(reflection().build_v1().map_err(|error| failed(&error))?)
            .add_service(reflection().build_v1alpha().map_err(|error| failed(&error))?);
        eprintln!("listening on {listener}");
        let stopping = CancellationToken::new();
        let serve = async {
            match listener {
                Listener::Tcp(socket) => {
                    let incoming = TcpIncoming::from(socket).with_nodelay(Some(true));
                    router.serve_with_incoming_shutdown(incoming, stopping.cancelled()).await
                }
                Listener::Unix(socket, _) => {
                    router
                        .serve_with_incoming_shutdown(
                            UnixListenerStream::new(socket),
                            stopping.cancelled(),
                        )
                        .await
                }
            }
        };
        let deadline = async {
            stop.await;
            health.set_service_status("", ServingStatus::NotServing).await;
            stopping.cancel();
            tokio::time::sleep(DRAIN).await;
        };
        tokio::select! {
            served = serve => served.map_err(|error| failed(&error)),
            () = deadline => Ok(()),
        }
    }
}

/// Resolves at the next SIGINT or SIGTERM from now on, to that signal's number.
pub fn shutdown_signal() -> Result<impl Future<Output = u8>> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => 2,
            _ = terminate.recv() => 15,
        }
    })
}
