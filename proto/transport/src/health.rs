//! `grpc.health.v1`. The empty name and each service's name tell whether to send calls here; the
//! name `liveness` tells only that the process answers, since a restart mends no database.

use std::{sync::Arc, time::Duration};

use futures::future::BoxFuture;
use mirage_types::{Error, Result};
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tonic::transport::Server;
use tonic_health::{
    ServingStatus,
    pb::health_server::HealthServer,
    server::{HealthReporter, HealthService},
};

use crate::{Incoming, Listener, accepted::accepted};

const INTERVAL: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(5);

/// Work that a plane does for its server: a check, or a wait.
pub(crate) type Hook<T> = Arc<dyn Fn() -> BoxFuture<'static, T> + Send + Sync>;

pub(crate) struct Health {
    reporter: HealthReporter,
    names: Vec<&'static str>,
}

impl Health {
    /// Live and ready.
    pub(crate) async fn new(names: Vec<&'static str>) -> Self {
        let health = Self { reporter: HealthReporter::new(), names };
        health.reporter.set_service_status("liveness", ServingStatus::Serving).await;
        health.set_ready(true).await;
        health
    }

    pub(crate) fn service(&self) -> HealthServer<HealthService> {
        HealthServer::new(HealthService::from_health_reporter(self.reporter.clone()))
    }

    pub(crate) async fn set_ready(&self, ready: bool) {
        let status = if ready { ServingStatus::Serving } else { ServingStatus::NotServing };
        for name in self.names.iter().chain(&[""]) {
            self.reporter.set_service_status(name, status).await;
        }
    }

    /// Keeps readiness in step with `check`. It never returns.
    pub(crate) async fn follow(&self, check: Option<Hook<bool>>) {
        let Some(check) = check else { return std::future::pending().await };
        let mut was_ready = true;
        loop {
            let is_ready = tokio::time::timeout(TIMEOUT, check()).await.unwrap_or(false);
            if is_ready != was_ready {
                was_ready = is_ready;
                self.set_ready(is_ready).await;
                tracing::warn!(is_ready, "readiness has changed");
            }
            tokio::time::sleep(INTERVAL).await;
        }
    }

    /// Serves health alone, while the handle is kept. It reveals nothing, so any address will do.
    pub(crate) async fn serve(&self, address: &str) -> Result<AbortOnDropHandle<()>> {
        let listener = TcpListener::bind(address).await.map(Listener::Tcp).map_err(|error| {
            Error::from(error).about(format_args!("cannot listen on {address}"))
        })?;
        eprintln!("health checks on {listener}");
        let incoming = accepted(Incoming::new(listener, None), CancellationToken::new());
        let serve = Server::builder().serve_with_incoming(self.service(), incoming);
        Ok(AbortOnDropHandle::new(tokio::spawn(async {
            if let Err(error) = serve.await {
                tracing::error!("health checks are no longer served: {error}");
            }
        })))
    }
}
