//! OpenDAL's HTTP requests, sent by our own client.
//!
//! That counts them, follows no redirect, reads `Retry-After`, and adds what OpenDAL's services lack:
//! a WebDAV upload that is streamed, a `MOVE` that replaces nothing, and a check that a range was kept.

use std::sync::LazyLock;

use futures::StreamExt;
use mirage_types::{Errno, Error, Result};
use opendal::{Buffer, HttpBody, HttpTransport, HttpTransporter, OperationContext, Operator};
use parking_lot::Mutex;
use reqwest::{
    Method, StatusCode, Url,
    header::{ACCEPT_ENCODING, CONTENT_LENGTH, HeaderMap, HeaderValue, RANGE, RETRY_AFTER},
};
use tonic::codegen::http::{Request, Response};
use tracing::Instrument;

use super::failure::through;
use crate::{
    ByteStream, address::Scheme, backoff::Setback, meter, network::Clients, progress::nonempty,
    remote::root_cause,
};

static CLIENTS: LazyLock<Clients> = LazyLock::new(Clients::default);

pub(super) struct Transport {
    scheme: Scheme,
    /// What to send in place of the body of a `PUT`, and its length.
    body: Mutex<Option<(ByteStream, u64)>>,
    may_overwrite: bool,
}

impl Transport {
    pub(super) fn new(scheme: Scheme) -> Self {
        Self { scheme, body: Mutex::default(), may_overwrite: true }
    }

    /// For one write to WebDAV.
    pub(super) fn for_upload(body: ByteStream, size: u64, may_overwrite: bool) -> Self {
        Self { scheme: Scheme::WebDav, body: Mutex::new(Some((body, size))), may_overwrite }
    }

    /// The same operator, with its requests sent by this.
    pub(super) fn carry(self, operator: Operator) -> Operator {
        operator
            .with_context(OperationContext::new().with_http_transport(HttpTransporter::new(self)))
    }

    async fn send(&self, request: Request<Buffer>) -> Result<Response<HttpBody>> {
        let (mut head, body) = request.into_parts();
        let url = Url::parse(&head.uri.to_string()).map_err(|it| Errno::Invalid.because(it))?;
        let mut body = reqwest::Body::from(body.to_bytes());
        if head.method == Method::PUT
            && let Some((chunks, size)) = self.body.lock().take()
        {
            head.headers.insert(CONTENT_LENGTH, size.into());
            body = reqwest::Body::wrap_stream(chunks);
        }
        if head.method == "MOVE" && !self.may_overwrite {
            head.headers.insert("overwrite", HeaderValue::from_static("F"));
        }
        // Or else GCS inflates an object that is stored with gzip, and ignores the range.
        if self.scheme == Scheme::Gcs && head.headers.contains_key(RANGE) {
            head.headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        }
        let (host, range) =
            (url.host_str().unwrap_or_default().to_owned(), head.headers.get(RANGE).cloned());
        let span = meter::request(self.scheme.name(), head.method.as_str(), &host);
        let broken = move |error: reqwest::Error| {
            let errno = if error.is_connect() { Errno::Unreachable } else { Errno::Again };
            errno.because(format_args!("{host}: {}", root_cause(&error.without_url())))
        };
        let request =
            CLIENTS.get(&url).await?.request(head.method, url).headers(head.headers).body(body);
        let mut reply = request.send().instrument(span).await.map_err(&broken)?;
        let whole =
            reply.content_length().map(|size| format!("bytes=0-{}", size.saturating_sub(1)));
        if reply.status() == StatusCode::OK
            && range.is_some_and(|range| whole.is_some_and(|it| range != it))
        {
            return Err(Errno::Unsupported.because("the server ignores the range of a read"));
        }
        refusal(reply.status(), reply.headers()).map_or(Ok(()), Err)?;
        let (status, headers) = (reply.status(), std::mem::take(reply.headers_mut()));
        let chunks = nonempty(reply.bytes_stream());
        let chunks =
            chunks.map(move |chunk| chunk.map(Buffer::from).map_err(|it| through(broken(it))));
        let mut response = Response::new(HttpBody::new(chunks, None));
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        Ok(response)
    }
}

/// The error for a status that means the same from every service.
fn refusal(status: StatusCode, headers: &HeaderMap) -> Option<Error> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let code = header("x-ms-error-code").map(|code| format!(" ({code:.60})")).unwrap_or_default();
    let because = |errno: Errno| errno.because(format_args!("the server answered {status}{code}"));
    match (status.as_u16(), Setback::of_status(status.as_u16(), header(RETRY_AFTER.as_str()))) {
        (_, Some(Setback::SlowDown(Some(delay)))) => Some(because(Errno::Again).retry_after(delay)),
        (423, _) | (_, Some(_)) => Some(because(Errno::Again)),
        (401 | 403, _) => Some(because(Errno::AccessDenied)),
        (301..=303 | 307, _) => Some(because(Errno::Io)),
        (413, _) => Some(because(Errno::FileTooLarge)),
        (507, _) => Some(because(Errno::NoSpace)),
        _ => None,
    }
}

impl HttpTransport for Transport {
    async fn fetch(&self, request: Request<Buffer>) -> opendal::Result<Response<HttpBody>> {
        self.send(request).await.map_err(through)
    }
}
