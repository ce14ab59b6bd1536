//! A proxy in front of a store, which counts what passes and breaks what it is told to.

use std::{io, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::{
    Request, Response,
    body::{Frame, Incoming},
};
use parking_lot::Mutex;

use crate::{Body, HttpServer, Reply, body, http::forward};

/// A request that reached the proxy.
#[derive(Clone, Debug)]
pub struct Exchange {
    /// Such as `GET`.
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// How many bytes of the reply's body have been passed on.
    pub bytes: u64,
}

impl Exchange {
    /// Whether it lists keys.
    pub fn is_listing(&self) -> bool {
        self.target.contains("list-type=2")
    }

    /// Whether it asks for an object's content.
    pub fn is_download(&self) -> bool {
        let is_about_it = ["uploads", "?tagging", "?acl"].iter().any(|it| self.target.contains(it));
        self.method == "GET" && !self.is_listing() && !is_about_it
    }

    /// Whether it may change the bucket.
    pub fn is_write(&self) -> bool {
        !matches!(self.method.as_str(), "GET" | "HEAD")
    }
}

/// What to do to a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Pass it on.
    None,
    /// Let the store act on it, and close the connection in place of the reply.
    DropReply,
    /// Answer 503, without passing it on.
    SlowDown,
    /// Pass on half of its body, then close both connections.
    CutUpload,
    /// Pass on this many bytes of the reply's body, then close the connection.
    CutReply(usize),
    /// Neither pass it on nor answer.
    Hold,
}

type Rule = Box<dyn FnMut(&Exchange) -> Fault + Send>;

struct State {
    log: Vec<Arc<Mutex<Exchange>>>,
    rule: Rule,
}

/// The proxy. It keeps the `Host` header, so signatures hold.
pub struct Proxy {
    server: HttpServer,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    /// Starts one in front of the server at `upstream`.
    pub fn start(upstream: &str) -> Self {
        let state =
            Arc::new(Mutex::new(State { log: Vec::new(), rule: Box::new(|_| Fault::None) }));
        let shared = state.clone();
        let upstream = Arc::<str>::from(upstream);
        let server = HttpServer::start(move |request| {
            let method = request.method().to_string();
            let target = request.uri().to_string();
            let exchange = Exchange { method, target, bytes: 0 };
            let mut state = shared.lock();
            let fault = (state.rule)(&exchange);
            let exchange = Arc::new(Mutex::new(exchange));
            state.log.push(exchange.clone());
            relay(upstream.clone(), request, fault, exchange)
        });
        Self { server, state }
    }

    /// Its URL.
    pub fn endpoint(&self) -> &str {
        self.server.url()
    }

    /// From now on, asks `rule` what to do to each request.
    pub fn inject(&self, rule: impl FnMut(&Exchange) -> Fault + Send + 'static) {
        self.state.lock().rule = Box::new(rule);
    }

    /// Does `fault` to the next `count` requests that `matches`.
    pub fn inject_next(&self, mut count: usize, fault: Fault, matches: fn(&Exchange) -> bool) {
        self.inject(move |exchange| {
            if count == 0 || !matches(exchange) {
                return Fault::None;
            }
            count -= 1;
            fault
        });
    }

    /// From now on, passes everything on.
    pub fn heal(&self) {
        self.inject(|_| Fault::None);
    }

    /// The requests so far that `matches`.
    pub fn requests(&self, matches: impl Fn(&Exchange) -> bool) -> Vec<Exchange> {
        let state = self.state.lock();
        state.log.iter().map(|exchange| exchange.lock().clone()).filter(matches).collect()
    }

    /// The bytes of content fetched so far.
    pub fn downloaded(&self) -> u64 {
        self.requests(Exchange::is_download).iter().map(|exchange| exchange.bytes).sum()
    }

    /// Forgets the requests so far.
    pub fn reset(&self) {
        self.state.lock().log.clear();
    }
}

async fn relay(
    upstream: Arc<str>,
    request: Request<Incoming>,
    fault: Fault,
    exchange: Arc<Mutex<Exchange>>,
) -> Reply {
    let (head, content) = request.into_parts();
    let content = content.collect().await.map_err(io::Error::other)?.to_bytes();
    let content = match fault {
        Fault::Hold => return std::future::pending().await,
        Fault::SlowDown => {
            let error = "<Error><Code>SlowDown</Code><Message>Too fast.</Message></Error>";
            return Ok(Response::builder().status(503).body(body(error)).unwrap());
        }
        Fault::CutUpload if content.is_empty() => return Err(io::Error::other("cut")),
        Fault::CutUpload => cut(content.slice(..content.len() / 2)),
        _ => body(content),
    };
    let (head, content) =
        forward(&upstream, Request::from_parts(head, content)).await?.into_parts();
    let content = match fault {
        Fault::DropReply | Fault::CutUpload => {
            let _ = content.collect().await;
            return Err(io::Error::other("dropped"));
        }
        Fault::CutReply(length) => {
            let whole = content.collect().await.map_err(io::Error::other)?.to_bytes();
            cut(whole.slice(..length.min(whole.len())))
        }
        _ => content.map_err(Into::into).boxed_unsync(),
    };
    let counted = content.map_frame(move |frame| {
        exchange.lock().bytes += frame.data_ref().map_or(0, |data| data.len() as u64);
        frame
    });
    Ok(Response::from_parts(head, counted.boxed_unsync()))
}

/// A body that breaks off after these bytes have had time to leave.
fn cut(start: Bytes) -> Body {
    let end = stream::once(async {
        tokio::time::sleep(Duration::from_millis(20)).await;
        Err("cut".into())
    });
    StreamBody::new(stream::iter([Ok(Frame::data(start))]).chain(end)).boxed_unsync()
}
