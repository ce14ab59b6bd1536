//! Getting one request to a replica that will take it.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
    time::Duration,
};

use mirage_proto::{Link, from_status};
use mirage_types::Errno;
use tokio::time::Instant;
use tonic::{
    Code, Status,
    body::Body,
    codegen::http::{Request, Response},
};
use tower::ServiceExt;

use super::{pool::Pool, replay::Replay, replica::Miss};
use crate::link::{Backoff, PATIENCE};

/// How long a call may be put off in all, by servers that ask it to come back within [`PATIENCE`].
const PATIENCE_WHEN_BUSY: Duration = Duration::from_secs(10);

/// What ranks the replicas for a request. Without one, requests are spread at random.
#[derive(Clone, Copy)]
struct Affinity(u64);

/// A link whose requests prefer the replica of this workspace.
pub(crate) fn with_affinity(link: Link, workspace: &str) -> Link {
    let mut hasher = DefaultHasher::new();
    workspace.hash(&mut hasher);
    let affinity = Affinity(hasher.finish());
    Link::new(link.map_request(move |mut request: Request<Body>| {
        request.extensions_mut().get_or_insert(affinity);
        request
    }))
}

/// The wait that a server asks for when it refuses a call before any work: such a reply is only
/// headers, with `EAGAIN`. A quota that is used up, `EDQUOT`, does not pass by waiting.
fn retry_delay(response: &Response<Body>) -> Option<Duration> {
    let status = Status::from_header_map(response.headers())?;
    let error = (status.code() == Code::ResourceExhausted).then(|| from_status(&status))?;
    error.retry_delay().filter(|_| error.errno() == Errno::Again)
}

pub(super) async fn send(
    pool: Arc<Pool>,
    request: Request<Body>,
) -> Result<Response<Body>, Status> {
    let (head, body) = request.into_parts();
    let key = head.extensions.get().map_or_else(|| fastrand::u64(..), |&Affinity(key)| key);
    let (body, start, mut backoff) = (Replay::new(body), Instant::now(), Backoff::default());
    let mut last = Err(Status::unavailable("the server has no address"));
    let mut in_need = false;
    loop {
        let (mut is_busy, mut misconfigured) = (false, None);
        let replicas = pool.ranked(key, in_need).await.unwrap_or_else(|why| {
            last = Err(Status::unavailable(why));
            Vec::new()
        });
        for replica in replicas {
            // While a live replica is only busy, one that is down is not worth the wait.
            if is_busy && !replica.is_up() {
                continue;
            }
            let Some(body) = body.rewind() else { return last };
            match replica.send(Request::from_parts(head.clone(), body)).await {
                Ok(response) => {
                    let Some(delay) = retry_delay(&response) else { return Ok(response) };
                    if delay > PATIENCE_WHEN_BUSY.saturating_sub(start.elapsed()).min(PATIENCE) {
                        return Ok(response);
                    }
                    // Callers that were refused together must not come back together, and the
                    // longer they have been refused, the more of them there are.
                    let spread = (delay / 2).max(start.elapsed() / 8).max(Duration::from_millis(2));
                    tokio::time::sleep(delay + spread.mul_f64(fastrand::f64())).await;
                    (last, is_busy) = (Ok(response), true);
                }
                Err(Miss::Lost(status)) => return Err(status),
                Err(Miss::Unsent(why)) => last = Err(Status::unavailable(why)),
                Err(Miss::Misconfigured(why)) => misconfigured = Some(why),
            }
        }
        in_need = !is_busy;
        if in_need && let Some(why) = misconfigured {
            return Err(Status::unavailable(why));
        }
        if in_need && !backoff.wait().await {
            return last;
        }
    }
}
