//! Getting one request to a replica that will take it.

use std::{sync::Arc, time::Duration};

use mirage_proto::{Link, from_status};
use mirage_retry::{Backoff, RECONNECT_WINDOW, Retry, jitter};
use mirage_types::Errno;
use tokio::time::Instant;
use tonic::{
    Code, Status,
    body::Body,
    codegen::http::{Request, Response},
};
use tower::ServiceExt;

use super::{pool::Pool, replay::Replay, replica::SendError};

/// How long a call may be put off in all, by servers that ask it to come back within
/// [`RECONNECT_WINDOW`].
const BUSY_WINDOW: Duration = Duration::from_secs(10);

/// What ranks the replicas for a request. Without one, requests are spread at random.
#[derive(Clone)]
struct Affinity(Arc<str>);

/// A link whose requests prefer the replica of this workspace.
pub(crate) fn with_affinity(link: Link, workspace: &str) -> Link {
    let affinity = Affinity(workspace.into());
    Link::new(link.map_request(move |mut request: Request<Body>| {
        request.extensions_mut().get_or_insert_with(|| affinity.clone());
        request
    }))
}

/// The wait that a server asks for when it refuses a call before any work: such a reply is only
/// headers, with `EAGAIN`. A quota that is used up, `EDQUOT`, does not pass by waiting.
fn retry_delay(response: &Response<Body>) -> Option<Duration> {
    let status = Status::from_header_map(response.headers())?;
    if status.code() != Code::ResourceExhausted {
        return None;
    }
    let error = from_status(&status);
    if error.errno() == Errno::Again { error.retry_delay() } else { None }
}

/// A server's `delay`, made longer at random. Callers that were refused together must not come back
/// together, and the longer they have `waited`, the more of them there are.
fn with_jitter(delay: Duration, waited: Duration) -> Duration {
    let spread = (delay / 2).max(waited / 8).max(Duration::from_millis(2));
    delay + jitter(spread)
}

pub(super) async fn send(
    pool: Arc<Pool>,
    request: Request<Body>,
) -> Result<Response<Body>, Status> {
    let (head, body) = request.into_parts();
    let key = match head.extensions.get() {
        Some(Affinity(key)) => Arc::clone(key),
        None => fastrand::u64(..).to_string().into(),
    };
    let body = Replay::new(body);
    let start = Instant::now();
    let mut backoff = Backoff::default();
    let mut last_outcome = Err(Status::unavailable("the server has no address"));
    let mut none_answered = false;
    loop {
        let mut is_busy = false;
        let mut misconfigured = None;
        let replicas = match pool.ranked(&key, none_answered).await {
            Ok(replicas) => replicas,
            Err(why) => {
                last_outcome = Err(Status::unavailable(why));
                Vec::new()
            }
        };
        for replica in replicas {
            // While a live replica is only busy, one that is down is not worth the wait.
            if is_busy && !replica.is_up() {
                continue;
            }
            let Some(body) = body.rewind() else { return last_outcome };
            match replica.send(Request::from_parts(head.clone(), body)).await {
                Ok(response) => {
                    let Some(delay) = retry_delay(&response) else { return Ok(response) };
                    let time_left = BUSY_WINDOW.saturating_sub(start.elapsed());
                    if delay > time_left.min(RECONNECT_WINDOW) {
                        return Ok(response);
                    }
                    tokio::time::sleep(with_jitter(delay, start.elapsed())).await;
                    last_outcome = Ok(response);
                    is_busy = true;
                }
                Err(SendError::Lost(status)) => return Err(status),
                Err(SendError::Unsent(why)) => last_outcome = Err(Status::unavailable(why)),
                Err(SendError::Misconfigured(why)) => misconfigured = Some(why),
            }
        }
        none_answered = !is_busy;
        if none_answered && let Some(why) = misconfigured {
            return Err(Status::unavailable(why));
        }
        if none_answered && !backoff.wait(Retry::Disconnected).await {
            return last_outcome;
        }
    }
}
