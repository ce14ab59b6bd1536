//! The layer, and the question that it asks.

use std::{
    ops::Deref,
    sync::Arc,
    task::{Context, Poll},
};

use axum::extract::ConnectInfo;
use futures::future::BoxFuture;
use mirage_proto::to_status;
use mirage_types::{Errno, Error, Identity, Result};
use tonic::codegen::http::{
    HeaderMap, HeaderValue, Request, Response, StatusCode,
    header::{CONTENT_TYPE, WWW_AUTHENTICATE},
    request::Parts,
};
use tower::{Layer, Service};

use super::Credential;
use crate::Peer;

/// Kubernetes' probes carry no credential.
const HEALTH: &str = "/grpc.health.v1.Health/";

/// Where a request comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The server's own process, or its own user through a socket file.
    Own,
    /// A TCP connection.
    Network,
}

/// Who is calling. Each request that passes the layer has one in its extensions.
#[derive(Clone, Debug)]
pub struct Caller {
    /// Whose call it is.
    pub identity: Arc<Identity>,
    /// Whether a trusted command plane makes it for them. Without authentication, any caller may be one.
    pub is_service: bool,
}

impl Deref for Caller {
    type Target = Identity;

    fn deref(&self) -> &Identity {
        &self.identity
    }
}

/// A request, before its body is read.
pub struct Arrival<'a> {
    /// Where it comes from.
    pub origin: Origin,
    /// Such as `/mirage.v1.FileService/Read`.
    pub method: &'a str,
    /// Its headers.
    pub headers: &'a HeaderMap,
}

impl Arrival<'_> {
    /// What it presents, if anything.
    pub fn credential(&self) -> Result<Option<Credential>> {
        Credential::of(self.headers)
    }
}

/// Decides who a request is from.
#[tonic::async_trait]
pub trait Gate: Send + Sync {
    /// Whether it turns away a request from the network that has no credential.
    fn is_closed(&self) -> bool;

    /// The caller, or why there is none.
    async fn admit(&self, arrival: &Arrival<'_>) -> Result<Caller>;
}

/// No authentication: the layer lets in only the server's own user and root.
pub struct Open;

#[tonic::async_trait]
impl Gate for Open {
    fn is_closed(&self) -> bool {
        false
    }

    async fn admit(&self, arrival: &Arrival<'_>) -> Result<Caller> {
        let identity = match arrival.origin {
            Origin::Own => Identity::operator(),
            Origin::Network => Identity::guest(),
        };
        Ok(Caller { identity: identity.into(), is_service: true })
    }
}

/// Lets through the requests that a gate admits. It serves gRPC and plain HTTP alike.
#[derive(Clone)]
pub struct AuthLayer {
    gate: Arc<dyn Gate>,
    origin: Origin,
}

impl AuthLayer {
    /// For requests that all come from `origin`.
    pub fn new(gate: Arc<dyn Gate>, origin: Origin) -> Self {
        Self { gate, origin }
    }

    async fn admit(&self, request: &Parts) -> Result<Caller> {
        if self.origin == Origin::Network && !self.gate.is_closed() {
            let peer = match request.extensions.get() {
                Some(&ConnectInfo(peer)) => peer,
                None => Peer::Unknown,
            };
            if let Err(error) = peer.require_trusted() {
                tracing::info!(%error, "a caller was turned away");
                return Err(error);
            }
        }
        let arrival =
            Arrival { origin: self.origin, method: request.uri.path(), headers: &request.headers };
        self.gate.admit(&arrival).await
    }
}

impl<S> Layer<S> for AuthLayer {
    type Service = Guarded<S>;

    fn layer(&self, inner: S) -> Guarded<S> {
        Guarded { layer: self.clone(), inner }
    }
}

/// A service behind an [`AuthLayer`].
#[derive(Clone)]
pub struct Guarded<S> {
    layer: AuthLayer,
    inner: S,
}

impl<S, In, Out> Service<Request<In>> for Guarded<S>
where
    S: Service<Request<In>, Response = Response<Out>> + Clone + Send + 'static,
    S::Future: Send,
    In: Send + 'static,
    Out: Default,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<S::Response, S::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        // The call goes to the service that was found ready, and its clone stays behind.
        let fresh = self.inner.clone();
        let mut ready = std::mem::replace(&mut self.inner, fresh);
        let layer = self.layer.clone();
        Box::pin(async move {
            let (mut head, body) = request.into_parts();
            if !head.uri.path().starts_with(HEALTH) {
                match layer.admit(&head).await {
                    Ok(caller) => drop(head.extensions.insert(caller)),
                    Err(error) => return Ok(refusal(&head.headers, error)),
                }
            }
            ready.call(Request::from_parts(head, body)).await
        })
    }
}

fn refusal<B: Default>(request: &HeaderMap, error: Error) -> Response<B> {
    if request.get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"application/grpc")) {
        return to_status(error).into_http();
    }
    let mut response = Response::default();
    *response.status_mut() = match error.errno() {
        Errno::KeyRejected => {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            StatusCode::UNAUTHORIZED
        }
        Errno::AccessDenied | Errno::NotFound => StatusCode::FORBIDDEN,
        Errno::Again => StatusCode::TOO_MANY_REQUESTS,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    };
    response
}
