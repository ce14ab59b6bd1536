//! A server in front of a store, which answers some requests as another service would.

use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::{Request, Response, body::Incoming, http::request::Parts};
use parking_lot::Mutex;

use crate::{Body, HttpServer, http::forward};

/// It keeps the `Host` header, so signatures hold.
pub struct Front {
    server: HttpServer,
    seen: Arc<Mutex<Vec<Parts>>>,
}

impl Front {
    /// Passes on to `endpoint` what `answer` gives no reply to.
    pub fn start(
        endpoint: &str,
        answer: impl Fn(&Parts) -> Option<Response<Body>> + Send + Sync + 'static,
    ) -> Self {
        let seen = Arc::<Mutex<Vec<Parts>>>::default();
        let shared = Arc::new((endpoint.to_owned(), answer, seen.clone()));
        let server = HttpServer::start(move |request: Request<Incoming>| {
            let shared = shared.clone();
            async move {
                let (endpoint, answer, seen) = &*shared;
                let (head, content) = request.into_parts();
                let content = content.collect().await.map_err(std::io::Error::other)?.to_bytes();
                seen.lock().push(head.clone());
                if let Some(reply) = answer(&head) {
                    return Ok(reply);
                }
                let reply =
                    forward(endpoint, Request::from_parts(head, crate::body(content))).await?;
                Ok(reply.map(|body| body.map_err(Into::into).boxed_unsync()))
            }
        });
        Self { server, seen }
    }

    /// Its URL.
    pub fn url(&self) -> &str {
        self.server.url()
    }

    /// The requests since the last call, without their bodies.
    pub fn take_requests(&self) -> Vec<Parts> {
        std::mem::take(&mut self.seen.lock())
    }
}
