//! OpenDAL's HTTP requests, sent by our own client.
//!
//! That counts them, follows no redirect, reads `Retry-After`, and checks that a range was kept. It also
//! adds what OpenDAL's services lack, by amending the requests of one operation: see [`Purpose`].

use std::sync::{Arc, LazyLock};

use futures::StreamExt;
use mirage_retry::Retry;
use mirage_types::{Errno, Error, Metadata, Result};
use opendal::{Buffer, HttpBody, HttpTransport, HttpTransporter, OperationContext, Operator};
use parking_lot::Mutex;
use reqwest::{
    Method, StatusCode, Url,
    header::{ACCEPT_ENCODING, CONTENT_LENGTH, HeaderMap, HeaderValue, RANGE, RETRY_AFTER},
};
use tonic::codegen::http::{Request, Response, request::Parts};
use tracing::Instrument;

use super::{
    azure::{self, SharedKey},
    failure::through,
    gcs,
    protocol::Protocol,
    webdav::ASIDE,
};
use crate::{
    ByteStream, metadata::Loss, meter, network::Clients, progress::nonempty, remote::root_cause,
};

static CLIENTS: LazyLock<Clients> = LazyLock::new(Clients::default);

/// What an operator is for.
pub(super) enum Purpose {
    /// Its requests go as they are.
    General,
    /// A `stat` on GCS or Azure, which leaves all of the object's attributes here.
    Describe(Arc<Mutex<Metadata>>, Loss),
    /// A write to GCS or Azure that gives the object these attributes.
    Write(Metadata),
    /// A write to WebDAV, whose `PUT` streams this in place of its body.
    Upload { body: Mutex<Option<ByteStream>>, size: u64 },
    /// A rename on WebDAV.
    Rename { may_overwrite: bool },
    /// A delete on WebDAV that becomes a `MOVE`, which adds [`ASIDE`] to the directory's name.
    MoveAside,
    /// The reverse.
    MoveBack,
}

pub(super) struct Transport {
    pub(super) protocol: Protocol,
    pub(super) key: Option<SharedKey>,
    pub(super) purpose: Purpose,
}

fn url_of(head: &Parts) -> Result<Url> {
    Url::parse(&head.uri.to_string()).map_err(|error| Errno::Invalid.because(error))
}

fn set_url(head: &mut Parts, url: &Url) -> Result<()> {
    head.uri = url.as_str().parse().map_err(|error| Errno::Invalid.because(error))?;
    Ok(())
}

fn has_parameter(url: &Url, name: &str, value: &str) -> bool {
    url.query_pairs().any(|pair| pair == (name.into(), value.into()))
}

/// All of a reply's body.
async fn read_body(response: &mut Response<HttpBody>) -> Result<Buffer> {
    response.body_mut().to_buffer().await.map_err(super::failure::failure)
}

impl Transport {
    /// The same operator, with its requests sent by this.
    pub(super) fn carry(self, operator: Operator) -> Operator {
        operator
            .with_context(OperationContext::new().with_http_transport(HttpTransporter::new(self)))
    }

    /// Sends one of OpenDAL's requests. Those that fetch a credential come here too, and match nothing.
    async fn send(&self, request: Request<Buffer>) -> Result<Response<HttpBody>> {
        let (mut head, body) = request.into_parts();
        let mut body = reqwest::Body::from(body.to_bytes());
        let mut url = url_of(&head)?;
        match (&self.purpose, self.protocol, head.method.as_str()) {
            (Purpose::Describe(seen, loss), Protocol::Gcs, "GET")
                if url.path().contains("/storage/v1/b/") =>
            {
                return self.describe_on_gcs(head, seen, *loss).await;
            }
            (Purpose::Describe(seen, loss), Protocol::Azure, "HEAD") => {
                return self.describe_on_azure(head, seen, *loss).await;
            }
            (Purpose::Write(attributes), Protocol::Gcs, "POST")
                if has_parameter(&url, "uploadType", "resumable") =>
            {
                let resource = gcs::resource(attributes, &mut url)?.to_string();
                set_url(&mut head, &url)?;
                head.headers.insert(CONTENT_LENGTH, resource.len().into());
                body = resource.into();
            }
            (Purpose::Write(attributes), Protocol::Azure, "PUT") => {
                let more = azure::headers(attributes, has_parameter(&url, "comp", "block"))?;
                if !more.is_empty() {
                    head.headers.extend(more);
                    azure::sign_again(&mut head, self.key.as_ref()).await?;
                }
            }
            (Purpose::Upload { body: chunks, size }, _, "PUT") => {
                head.headers.insert(CONTENT_LENGTH, (*size).into());
                body = reqwest::Body::wrap_stream(chunks.lock().take().ok_or(Errno::Io)?);
            }
            (Purpose::Rename { may_overwrite: false }, _, "MOVE") => {
                head.headers.insert("overwrite", HeaderValue::from_static("F"));
            }
            (Purpose::MoveAside | Purpose::MoveBack, _, "DELETE") => {
                return self.move_directory(head).await;
            }
            _ => {}
        }
        self.exchange(head, body).await
    }

    async fn describe_on_gcs(
        &self,
        mut head: Parts,
        seen: &Mutex<Metadata>,
        loss: Loss,
    ) -> Result<Response<HttpBody>> {
        let mut url = url_of(&head)?;
        // Or else the ACL is left out.
        url.query_pairs_mut().append_pair("projection", "full");
        set_url(&mut head, &url)?;
        let mut response = self.exchange(head.clone(), "".into()).await?;
        let body = read_body(&mut response).await?;
        if response.status().is_success()
            && let Ok(resource) = serde_json::from_slice(&body.to_bytes())
        {
            let mut attributes = gcs::attributes(&resource);
            let may_lose_acl = attributes.get(Metadata::ACL).is_none() && loss == Loss::Refused;
            if may_lose_acl && !self.has_uniform_access(&head).await? {
                attributes.insert(Metadata::ACL, gcs::HIDDEN_ACL);
            }
            *seen.lock() = attributes;
        }
        Ok(response.map(|_| HttpBody::new(futures::stream::iter([Ok(body)]), None)))
    }

    /// Whether the bucket of the object that `head` asks about is known to have no ACLs.
    async fn has_uniform_access(&self, head: &Parts) -> Result<bool> {
        let object = url_of(head)?.path().to_owned();
        let (bucket, _) = object.rsplit_once("/o/").ok_or(Errno::Invalid)?;
        if let Some(bucket) = self.ask_gcs(head, bucket).await? {
            return Ok(bucket["iamConfiguration"]["uniformBucketLevelAccess"]["enabled"] == true);
        }
        // The roles for objects may not read a bucket's settings, but this refusal names the setting.
        let reply = self.ask_gcs(head, &format!("{object}/acl")).await?.unwrap_or_default();
        let message = reply["error"]["message"].as_str().unwrap_or_default();
        Ok(message.contains("uniform bucket-level access is enabled"))
    }

    /// The reply to a request like `head` for another path. `None` if access is denied.
    async fn ask_gcs(&self, head: &Parts, path: &str) -> Result<Option<serde_json::Value>> {
        let mut head = head.clone();
        let mut url = url_of(&head)?;
        url.set_path(path);
        url.set_query(None);
        set_url(&mut head, &url)?;
        let mut response = match self.exchange(head, "".into()).await {
            Err(error) if error.errno() == Errno::AccessDenied => return Ok(None),
            response => response?,
        };
        Ok(serde_json::from_slice(&read_body(&mut response).await?.to_bytes()).ok())
    }

    async fn describe_on_azure(
        &self,
        head: Parts,
        seen: &Mutex<Metadata>,
        loss: Loss,
    ) -> Result<Response<HttpBody>> {
        let response = self.exchange(head.clone(), "".into()).await?;
        let mut attributes = azure::attributes(response.headers());
        if azure::has_tags(response.headers()) {
            let unread =
                |error: Error| error.about("the blob's tags cannot be read, and so not kept");
            match self.tags_on_azure(head).await.map_err(unread) {
                Ok(xml) => azure::add_tags(&mut attributes, &xml),
                Err(error) if error.errno() == Errno::AccessDenied => loss.permit(error)?,
                Err(error) => return Err(error),
            }
        }
        *seen.lock() = attributes;
        Ok(response)
    }

    async fn tags_on_azure(&self, mut head: Parts) -> Result<String> {
        let mut url = url_of(&head)?;
        url.query_pairs_mut().append_pair("comp", "tags");
        set_url(&mut head, &url)?;
        head.method = Method::GET;
        azure::sign_again(&mut head, self.key.as_ref()).await?;
        let mut response = self.exchange(head, "".into()).await?;
        if !response.status().is_success() {
            return Err(Errno::Io.because(response.status()));
        }
        Ok(String::from_utf8_lossy(&read_body(&mut response).await?.to_bytes()).into_owned())
    }

    async fn move_directory(&self, mut head: Parts) -> Result<Response<HttpBody>> {
        let from = head.uri.to_string();
        let from = from.trim_end_matches('/');
        let to = match self.purpose {
            Purpose::MoveAside => format!("{from}{ASIDE}/"),
            _ => format!("{}/", from.strip_suffix(ASIDE).ok_or(Errno::Invalid)?),
        };
        head.method = Method::from_bytes(b"MOVE").map_err(|error| Errno::Invalid.because(error))?;
        head.headers
            .insert("destination", to.parse().map_err(|error| Errno::Invalid.because(error))?);
        head.headers.insert("overwrite", HeaderValue::from_static("F"));
        let mut response = self.exchange(head, "".into()).await?;
        // OpenDAL waits for the answer to a `DELETE`.
        if response.status() == StatusCode::CREATED {
            *response.status_mut() = StatusCode::NO_CONTENT;
        }
        Ok(response)
    }

    async fn exchange(&self, mut head: Parts, body: reqwest::Body) -> Result<Response<HttpBody>> {
        let url = url_of(&head)?;
        // Or else GCS inflates an object that is stored with gzip, and ignores the range.
        if self.protocol == Protocol::Gcs && head.headers.contains_key(RANGE) {
            head.headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        }
        let host = url.host_str().unwrap_or_default().to_owned();
        let range = head.headers.get(RANGE).cloned();
        let span = meter::request(self.protocol.label(), head.method.as_str(), &host);
        let broken = move |error: reqwest::Error| {
            let errno = if error.is_connect() { Errno::Unreachable } else { Errno::Again };
            errno.because(format_args!("{host}: {}", root_cause(&error.without_url())))
        };
        let request =
            CLIENTS.get(&url).await?.request(head.method, url).headers(head.headers).body(body);
        let mut reply = request.send().instrument(span).await.map_err(&broken)?;
        if ignores_range(&reply, range) {
            return Err(Errno::Unsupported.because("the server ignores the range of a read"));
        }
        if let Some(error) = refusal(reply.status(), reply.headers()) {
            return Err(error);
        }
        let status = reply.status();
        let headers = std::mem::take(reply.headers_mut());
        let chunks = nonempty(reply.bytes_stream());
        let chunks =
            chunks.map(move |chunk| chunk.map(Buffer::from).map_err(|it| through(broken(it))));
        let mut response = Response::new(HttpBody::new(chunks, None));
        *response.status_mut() = status;
        *response.headers_mut() = headers;
        Ok(response)
    }
}

/// Whether the reply is a whole file, though only a part of it was asked for.
fn ignores_range(reply: &reqwest::Response, asked: Option<HeaderValue>) -> bool {
    let Some(asked) = asked else { return false };
    let Some(size) = reply.content_length() else { return false };
    let whole = format!("bytes=0-{}", size.saturating_sub(1));
    reply.status() == StatusCode::OK && asked != whole
}

/// The error for a status that means the same from every service.
fn refusal(status: StatusCode, headers: &HeaderMap) -> Option<Error> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let code = header("x-ms-error-code").map(|code| format!(" ({code:.60})")).unwrap_or_default();
    let because = |errno: Errno| errno.because(format_args!("the server answered {status}{code}"));
    match (status.as_u16(), Retry::of_status(status.as_u16(), header(RETRY_AFTER.as_str()))) {
        (_, Some(Retry::Throttled(Some(delay)))) => Some(because(Errno::Again).retry_after(delay)),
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
