//! Shedding: past a number of calls at once, one more is refused before any work, and never queued.

use std::{
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures::{FutureExt, TryFutureExt, future::BoxFuture};
use http_body_util::BodyExt;
use mirage_proto::to_status;
use mirage_types::Errno;
use tokio::sync::Semaphore;
use tonic::{
    Status,
    body::Body,
    codegen::http::{Request, Response},
};
use tower::{Layer, Service, layer::layer_fn};

/// Most calls take a few milliseconds, so by then there is room.
const RETRY_DELAY: Duration = Duration::from_millis(50);

/// A layer that admits `limit` calls at once. Health checks do not count.
pub(crate) fn shedding<S>(limit: u32) -> impl Layer<S, Service = Shedding<S>> + Clone {
    let places = Arc::new(Semaphore::new((limit as usize).min(Semaphore::MAX_PERMITS)));
    layer_fn(move |inner| Shedding { inner, places: places.clone(), limit })
}

#[derive(Clone)]
pub(crate) struct Shedding<S> {
    inner: S,
    places: Arc<Semaphore>,
    limit: u32,
}

fn refusal(limit: u32) -> Status {
    let text = format!("the server is overloaded: it runs {limit} calls already (--max-calls)");
    to_status(Errno::Again.because(text).retry_after(RETRY_DELAY))
}

impl<S> Service<Request<Body>> for Shedding<S>
where
    S: Service<Request<Body>, Response = Response<Body>, Future: Send + 'static>,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Response<Body>, S::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        if request.uri().path().starts_with("/grpc.health.") {
            return self.inner.call(request).boxed();
        }
        let Ok(place) = self.places.clone().try_acquire_owned() else {
            let refusal = refusal(self.limit).into_http();
            return async { Ok(refusal) }.boxed();
        };
        // A call keeps its place until the last of its reply is sent.
        let hold = move |status| {
            let _held = &place;
            status
        };
        let holding = |body: Body| Body::new(body.map_err::<_, Status>(hold));
        self.inner.call(request).map_ok(|response| response.map(holding)).boxed()
    }
}
