//! A web server of files, which can be as unhelpful as real ones are.

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use futures::stream;
use http_body_util::{BodyExt, StreamBody};
use hyper::{
    Request, Response,
    body::{Frame, Incoming},
};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;

use crate::{Body, HttpServer, body};

/// What a [`Site`] says about its files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manners {
    /// It sends an `ETag` and a length, and honours ranges.
    Good,
    /// It sends only `Last-Modified`, gives no length, ignores ranges and refuses `HEAD`.
    Poor,
}

#[derive(Default)]
struct Files {
    /// Each file, and the number of the write that made it.
    by_path: HashMap<String, (Bytes, u32)>,
    writes: u32,
}

/// The server, which stops on drop.
pub struct Site {
    server: HttpServer,
    files: Arc<Mutex<Files>>,
}

impl Site {
    /// Starts one with no files.
    pub fn start(manners: Manners) -> Self {
        let files = Arc::new(Mutex::new(Files::default()));
        let shared = files.clone();
        let server = HttpServer::start(move |request| {
            std::future::ready(Ok(answer(&shared.lock(), manners, &request)))
        });
        Self { server, files }
    }

    /// Its URL.
    pub fn url(&self) -> &str {
        self.server.url()
    }

    /// Adds or replaces a file.
    pub fn put(&self, path: &str, content: impl Into<Bytes>) {
        let files = &mut *self.files.lock();
        files.writes += 1;
        files.by_path.insert(format!("/{path}"), (content.into(), files.writes));
    }

    /// Removes a file.
    pub fn delete(&self, path: &str) {
        self.files.lock().by_path.remove(&format!("/{path}"));
    }
}

fn answer(files: &Files, manners: Manners, request: &Request<Incoming>) -> Response<Body> {
    let bare = |status| Response::builder().status(status).body(body("")).unwrap();
    if manners == Manners::Poor && request.method() == "HEAD" {
        return bare(405);
    }
    let path = percent_decode_str(request.uri().path()).decode_utf8_lossy();
    let Some((content, write)) = files.by_path.get(&*path).cloned() else { return bare(404) };
    if manners == Manners::Poor {
        let date = format!("Thu, 01 Jan 2026 00:{:02}:{:02} GMT", write / 60, write % 60);
        let chunked = StreamBody::new(stream::iter([Ok(Frame::data(content))])).boxed_unsync();
        return Response::builder().header("last-modified", date).body(chunked).unwrap();
    }
    let reply = Response::builder().header("etag", format!("\"{write}\""));
    let size = content.len();
    let Some(range) = request.headers().get("range") else {
        return reply.header("content-length", size).body(body(content)).unwrap();
    };
    let range = s3s::dto::Range::parse(range.to_str().unwrap()).unwrap().check(size as u64);
    let Some(range) = range.ok().filter(|range| !range.is_empty()) else { return bare(416) };
    reply
        .status(206)
        .header("content-range", format!("bytes {}-{}/{size}", range.start, range.end - 1))
        .body(body(content.slice(range.start as usize..range.end as usize)))
        .unwrap()
}
