//! A web server, as a directory that can be read but not listed.
//!
//! A file's version is its `ETag`, or else its `Last-Modified`; with neither it has none. Redirects
//! are followed here and not by the client, so that the configured headers, which may be secrets,
//! go only to the origin that they were configured for.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{
    TryStreamExt,
    stream::{self, BoxStream},
};
use mirage_retry::{Backoff, Retry};
use mirage_types::{Access, Errno, Error, Kind, Range, Result, Stat, WalkItem};
use percent_encoding::utf8_percent_encode;
use reqwest::{
    Method, Response, StatusCode,
    header::{self, HeaderMap, HeaderName, HeaderValue},
};
use tracing::Instrument;
use url::Url;

use super::{Clients, encoding::Encoding, explain};
use crate::{
    Backend, ByteStream, Capabilities, Family, Found, ListOptions, SourceKind,
    meter::{self, Counted},
    remote::{self, ESCAPED, REPLY_TIMEOUT, Reply, Server, root_cause},
    settings::Settings,
    source::check_key,
};

const MAX_REDIRECTS: usize = 10;

pub(crate) const KIND: SourceKind = SourceKind {
    settings: Settings::STANDARD,
    family: Family::Web,
    forbids_user: true,
    may_fold_names: true,
    advice,
    ..SourceKind::new(&["https", "http"], "https://host/base", base_url, open)
};

/// The URL that keys are appended to, with no slash at its end.
pub(crate) fn base_url(text: &str) -> Result<String> {
    let refuse = |why: &str| Errno::Invalid.because(format_args!("invalid URL: {why}"));
    let url = Url::parse(text).map_err(|error| refuse(&error.to_string()))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(refuse("it cannot hold a user or a password"));
    }
    if url.query().is_some() || url.fragment().is_some() {
        return Err(refuse("a source cannot have a query or a fragment"));
    }
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

fn open(url: &str, access: &Access) -> Result<Arc<dyn Backend>> {
    Ok(Arc::new(Counted(Http::new(url, &access.headers)?)))
}

fn advice(errno: Errno, _action: &str) -> String {
    let advice = match errno {
        Errno::AccessDenied => "check the mount's headers",
        _ => "check the URL, and the data plane's network and proxy",
    };
    advice.to_owned()
}

struct Http(Arc<Site>);

struct Site {
    base: Url,
    headers: HeaderMap,
    clients: Clients,
}

impl Http {
    fn new(base: &str, configured: &std::collections::BTreeMap<String, String>) -> Result<Self> {
        let base =
            Url::parse(&format!("{base}/")).map_err(|error| Errno::Invalid.because(error))?;
        let mut headers = HeaderMap::new();
        for (name, value) in configured {
            let (Ok(name), Ok(mut value)) =
                (HeaderName::try_from(name), HeaderValue::try_from(value))
            else {
                return Err(Errno::Invalid.because(format_args!("invalid header {name:?}")));
            };
            value.set_sensitive(true);
            headers.append(name, value);
        }
        Ok(Self(Arc::new(Site { base, headers, clients: Clients::default() })))
    }
}

#[async_trait]
impl Backend for Http {
    fn capabilities(&self) -> Capabilities {
        Capabilities { remote: true, ..Capabilities::default() }
    }

    async fn check(&self) -> Result<()> {
        // Many servers have no page for a directory, or forbid it, and still serve its files.
        let response = self.0.send(&Method::HEAD, &self.0.base, None).await?;
        match response.status() {
            StatusCode::UNAUTHORIZED => Err(refusal(&response)),
            _ => Ok(()),
        }
    }

    async fn lookup(&self, key: &str) -> Result<Found> {
        check_key(key)?;
        if key.is_empty() {
            let id = remote::identity(self.0.base.as_str(), key);
            return Ok(Found::At(Stat { id, ..Stat::of(Kind::Directory) }));
        }
        match self.0.head(key).await {
            Err(error) if error.is_absent() => Ok(Found::Nothing),
            stat => stat.map(Found::At),
        }
    }

    fn walk(&self, _: &str, _: ListOptions) -> BoxStream<'static, Result<WalkItem>> {
        Box::pin(stream::iter([Err(Errno::Unsupported.because("an HTTP source cannot be listed"))]))
    }

    async fn read(
        &self,
        key: &str,
        range: Range,
        version: Option<&str>,
    ) -> Result<(Stat, ByteStream)> {
        remote::read(self.0.clone(), key, range, version).await
    }
}

#[async_trait]
impl Server for Site {
    async fn head(&self, key: &str) -> Result<Stat> {
        let mut response = self.follow(&Method::HEAD, key, None).await?;
        // How servers refuse the method; a URL that is signed for `GET` gives 403.
        if matches!(response.status().as_u16(), 400 | 403 | 405 | 501) {
            response = self.follow(&Method::GET, key, None).await?;
        }
        self.stat(key, &response)
    }

    async fn get(
        &self,
        key: &str,
        range: Option<String>,
        _: Option<&str>,
    ) -> Result<Option<Reply>> {
        let mut response = self.follow(&Method::GET, key, range.as_deref()).await?;
        // A range counts the bytes that are sent. If those are compressed, only the whole is of use.
        let needs_whole = match response.status() {
            StatusCode::RANGE_NOT_SATISFIABLE if self.head(key).await?.size.is_some() => {
                return Ok(None);
            }
            StatusCode::RANGE_NOT_SATISFIABLE => true,
            StatusCode::PARTIAL_CONTENT => encoding(&response, key).is_some(),
            _ => false,
        };
        if needs_whole {
            response = self.follow(&Method::GET, key, None).await?;
        }
        let encoding = encoding(&response, key);
        let stat = self.stat(key, &response)?;
        let content_range = (response.status() == StatusCode::PARTIAL_CONTENT)
            .then(|| text(&response, header::CONTENT_RANGE).unwrap_or_default().to_owned());
        let body = response.bytes_stream().map_err(|error| Errno::Io.because(root_cause(&error)));
        let body = match encoding {
            Some(encoding) => encoding.decode(Box::pin(body)),
            None => Box::pin(body),
        };
        Reply::new(stat, content_range.as_deref(), body).map(Some)
    }
}

impl Site {
    fn stat(&self, key: &str, response: &Response) -> Result<Stat> {
        if !response.status().is_success() {
            return Err(refusal(response));
        }
        let modified = text(response, header::LAST_MODIFIED);
        let tag = text(response, header::ETAG).map(|tag| tag.replace('"', ""));
        let length = text(response, header::CONTENT_LENGTH).and_then(|length| length.parse().ok());
        Ok(Stat {
            size: length.filter(|_| encoding(response, key).is_none()),
            modified: modified.and_then(|date| {
                jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok()
            }),
            version: tag.or(modified.map(str::to_owned)),
            id: remote::identity(self.base.as_str(), key),
            ..Stat::of(Kind::File)
        })
    }

    async fn follow(&self, method: &Method, key: &str, range: Option<&str>) -> Result<Response> {
        let mut url = Url::parse(&format!("{}{}", self.base, utf8_percent_encode(key, ESCAPED)))
            .map_err(|error| Errno::Invalid.because(error))?;
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(method, &url, range).await?;
            let target = text(&response, header::LOCATION);
            let Some(target) = target.filter(|_| response.status().is_redirection()) else {
                return Ok(response);
            };
            url = url
                .join(target)
                .ok()
                .filter(|next| next.scheme() == "https" || next.scheme() == url.scheme())
                .ok_or_else(|| {
                    Errno::Io.because("the server redirects to a URL that is not HTTPS")
                })?;
        }
        Err(Errno::Loop.because("the server redirects too many times"))
    }

    async fn send(&self, method: &Method, url: &Url, range: Option<&str>) -> Result<Response> {
        let client = self.clients.get(url).await?;
        let origin = url.origin().ascii_serialization();
        let mut backoff = Backoff::default();
        loop {
            // Offsets and sizes must be those of the file, not of a compressed form of it.
            let mut request = client
                .request(method.clone(), url.clone())
                .header(header::ACCEPT_ENCODING, "identity");
            if url.origin() == self.base.origin() {
                request = request.headers(self.headers.clone());
            }
            if let Some(range) = range {
                request = request.header(header::RANGE, range);
            }
            let sent = request.send().instrument(meter::request("http", method.as_str(), &origin));
            let (error, retry) = match tokio::time::timeout(REPLY_TIMEOUT, sent).await {
                Ok(Ok(response)) => {
                    let retry_after = text(&response, header::RETRY_AFTER);
                    match Retry::of_status(response.status().as_u16(), retry_after) {
                        Some(retry) => (refusal(&response), retry),
                        None => return Ok(response),
                    }
                }
                failed => explain(failed.ok().and_then(Result::err), &origin),
            };
            if !backoff.wait(retry).await {
                return Err(error);
            }
        }
    }
}

fn text(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

fn encoding(response: &Response, key: &str) -> Option<Encoding> {
    let is_empty = text(response, header::CONTENT_LENGTH) == Some("0");
    Encoding::of(text(response, header::CONTENT_ENCODING)?, key).filter(|_| !is_empty)
}

fn refusal(response: &Response) -> Error {
    let errno = match response.status().as_u16() {
        404 | 410 => return Errno::NotFound.into(),
        401 | 403 => Errno::AccessDenied,
        _ => Errno::Io,
    };
    errno.because(format_args!("the server answered {}", response.status()))
}
