//! What the stand-ins share: a log of requests, and mishaps that a test arranges.

use std::{collections::HashMap, io, sync::Arc};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::{HeaderMap, Request, Response, body::Incoming};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::{HttpServer, Reply, body};

/// The only token that they accept.
pub const TOKEN: &str = "lin_api_token-of-the-tests";

pub(super) struct Asked {
    pub(super) method: String,
    /// Decoded.
    pub(super) path: String,
    pub(super) query: HashMap<String, String>,
    headers: HeaderMap,
    pub(super) json: Value,
}

impl Asked {
    pub(super) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub(super) fn argument(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }
}

/// A reply.
pub struct Answer {
    status: u16,
    headers: Vec<(&'static str, String)>,
    content: Bytes,
}

impl Answer {
    pub(super) fn bytes(status: u16, content: impl Into<Bytes>) -> Self {
        Self { status, headers: Vec::new(), content: content.into() }
    }

    /// One with a JSON body.
    pub fn json(status: u16, content: Value) -> Self {
        Self::bytes(status, content.to_string()).with("content-type", "application/json")
    }

    /// Adds a header.
    #[must_use]
    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

enum Mishap {
    Instead(Answer),
    Before(Box<dyn FnOnce() + Send>),
    ReplyIsLost(Box<dyn FnOnce() + Send>),
}

#[derive(Default)]
struct Books {
    requests: Mutex<Vec<String>>,
    mishaps: Mutex<Vec<(String, Mishap)>>,
}

/// A server. A request is known by its line: its method, its path and query, and its GraphQL operation.
pub struct Mock {
    server: HttpServer,
    books: Arc<Books>,
}

type Model = dyn Fn(&Asked) -> Answer + Send + Sync;

impl Mock {
    pub(super) fn start(model: impl Fn(&Asked) -> Answer + Send + Sync + 'static) -> Self {
        let books = Arc::<Books>::default();
        let model = Arc::new(model);
        let shared = books.clone();
        Self {
            server: HttpServer::start(move |it| serve(shared.clone(), model.clone(), it)),
            books,
        }
    }

    /// Its endpoint.
    pub fn url(&self) -> &str {
        self.server.url()
    }

    /// The lines of the requests since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.books.requests.lock())
    }

    /// Answers the next request whose line holds `text` like this.
    pub fn answer_once(&self, text: &str, answer: Answer) {
        self.books.mishaps.lock().push((text.to_owned(), Mishap::Instead(answer)));
    }

    /// Runs `work` just before the next such request is served.
    pub fn before(&self, text: &str, work: impl FnOnce() + Send + 'static) {
        self.books.mishaps.lock().push((text.to_owned(), Mishap::Before(Box::new(work))));
    }

    /// Serves the next such request, runs `work`, and closes the connection with no reply.
    pub fn lose_reply(&self, text: &str, work: impl FnOnce() + Send + 'static) {
        self.books.mishaps.lock().push((text.to_owned(), Mishap::ReplyIsLost(Box::new(work))));
    }
}

async fn serve(books: Arc<Books>, model: Arc<Model>, request: Request<Incoming>) -> Reply {
    let (head, content) = request.into_parts();
    let content = content.collect().await.map_err(io::Error::other)?.to_bytes();
    let query = head.uri.query().unwrap_or_default().as_bytes();
    let asked = Asked {
        method: head.method.to_string(),
        path: percent_decode_str(head.uri.path()).decode_utf8_lossy().into(),
        query: url::form_urlencoded::parse(query).into_owned().collect(),
        headers: head.headers,
        json: serde_json::from_slice(&content).unwrap_or_default(),
    };
    let operation = asked.json["operationName"].as_str().unwrap_or_default();
    let line = format!("{} {} {operation}", head.method, head.uri);
    let mishap = books.mishaps.lock().extract_if(.., |(text, _)| line.contains(&**text)).next();
    books.requests.lock().push(line);
    let answer = tokio::task::spawn_blocking(move || match mishap.map(|(_, mishap)| mishap) {
        None => Some(model(&asked)),
        Some(Mishap::Instead(answer)) => Some(answer),
        Some(Mishap::Before(work)) => {
            work();
            Some(model(&asked))
        }
        Some(Mishap::ReplyIsLost(work)) => {
            model(&asked);
            work();
            None
        }
    });
    let Answer { status, headers, content } = answer.await?.ok_or(io::ErrorKind::BrokenPipe)?;
    let reply = Response::builder().status(status);
    let reply = headers.into_iter().fold(reply, |reply, (name, value)| reply.header(name, value));
    Ok(reply.body(body(content)).unwrap())
}
