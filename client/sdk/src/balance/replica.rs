//! One server, and the connection to it.

use std::{error::Error, io, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;
use tonic::{
    Status,
    body::Body,
    codegen::http::{Request, Response, Uri},
};

use super::{
    dial::{Sender, dial},
    target::{Address, Target},
};

/// How often a replica that is down is tried again, in the background.
const PROBE_INTERVAL: Duration = Duration::from_millis(500);

pub(super) struct Replica {
    pub(super) target: Arc<Target>,
    pub(super) address: Address,
    state: Mutex<State>,
    /// Held while connecting.
    connecting: tokio::sync::Mutex<()>,
}

enum State {
    Unconnected,
    Connected(Sender),
    Down { since: Instant, error: SendError, is_probed: bool },
}

/// Why a request got no reply.
#[derive(Clone)]
pub(super) enum SendError {
    /// The server has not started it.
    Unsent(String),
    /// The server has not started it, and will not until a URL or a certificate is corrected.
    Misconfigured(String),
    /// The server may have started it.
    Lost(Status),
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&cause| cause.source())
}

/// Whether the server has certainly not started a request.
///
/// HTTP/2 promises this of a refused stream, and of those after the last that a GOAWAY admits.
/// hyper cancels only a request that is still in its queue.
fn is_unprocessed(error: &hyper::Error) -> bool {
    let refused = |error: &h2::Error| {
        error.is_remote()
            && (error.is_go_away() || error.reason() == Some(h2::Reason::REFUSED_STREAM))
    };
    error.is_canceled() || causes(error).filter_map(|cause| cause.downcast_ref()).any(refused)
}

impl Replica {
    pub(super) fn new(target: Arc<Target>, address: Address) -> Self {
        Self {
            target,
            address,
            state: Mutex::new(State::Unconnected),
            connecting: Default::default(),
        }
    }

    /// Whether it is worth a try. One that is down is probed in the background, so that no call waits for it.
    pub(super) fn is_up(self: &Arc<Self>) -> bool {
        let State::Down { since, is_probed, .. } = &mut *self.state.lock() else { return true };
        if !*is_probed && since.elapsed() >= PROBE_INTERVAL {
            *is_probed = true;
            let replica = self.clone();
            tokio::spawn(async move { replica.connection().await.is_ok() });
        }
        false
    }

    /// The open connection, or the failure of an attempt that ended after `asked`.
    fn outcome(&self, asked: Instant) -> Option<Result<Sender, SendError>> {
        match &*self.state.lock() {
            State::Connected(sender) if !sender.is_closed() => Some(Ok(sender.clone())),
            State::Down { since, error, is_probed: false } if *since > asked => {
                Some(Err(error.clone()))
            }
            _ => None,
        }
    }

    /// Calls that come together share one attempt to connect.
    async fn connection(&self) -> Result<Sender, SendError> {
        let asked = Instant::now();
        if let Some(outcome) = self.outcome(asked) {
            return outcome;
        }
        let _connecting = self.connecting.lock().await;
        if let Some(outcome) = self.outcome(asked) {
            return outcome;
        }
        let dialled = dial(&self.target, &self.address).await.map_err(|error| {
            let why = self.target.unreachable(&error);
            match error.kind() {
                io::ErrorKind::InvalidData => SendError::Misconfigured(why),
                _ => SendError::Unsent(why),
            }
        });
        *self.state.lock() = match dialled.clone() {
            Ok(sender) => State::Connected(sender),
            Err(error) => State::Down { since: Instant::now(), error, is_probed: false },
        };
        dialled
    }

    pub(super) async fn send(
        &self,
        mut request: Request<Body>,
    ) -> Result<Response<Body>, SendError> {
        let mut uri = self.target.origin.clone().into_parts();
        uri.path_and_query = request.uri().path_and_query().cloned();
        *request.uri_mut() = Uri::from_parts(uri)
            .map_err(|error| SendError::Misconfigured(self.target.unreachable(error)))?;
        let error = match self.connection().await?.send_request(request).await {
            Ok(response) => return Ok(response.map(Body::new)),
            Err(error) => error,
        };
        let why = self.target.unreachable(causes(&error).last().unwrap_or(&error));
        if is_unprocessed(&error) {
            // A server that is draining keeps the old connection open for its running calls.
            let mut state = self.state.lock();
            if matches!(*state, State::Connected(_)) {
                *state = State::Unconnected;
            }
            return Err(SendError::Unsent(why));
        }
        let mut status = Status::unavailable(&why);
        status.set_source(Arc::new(io::Error::other(why)));
        Err(SendError::Lost(status))
    }
}
