//! The HTTP and JSON client that the services share.
//!
//! Each service says what a reply means, since they report errors and rate limits in ways of their
//! own. Every request that is sent here may be sent again. A token goes to its endpoint only.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use bytes::{Bytes, BytesMut};
use futures::TryStreamExt;
use jiff::Timestamp;
use mirage_retry::{Backoff, Retry, jitter};
use mirage_types::{Access, Errno, Error, Result};
use parking_lot::Mutex;
use reqwest::{
    Method, Request, Response, StatusCode,
    header::{self, HeaderMap, HeaderName, HeaderValue},
};
use serde::de::DeserializeOwned;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, sleep_until, timeout},
};
use tracing::Instrument;
use url::Url;

use crate::{
    Variables,
    kind::split_scheme,
    meter,
    network::http::base_url,
    network::{Clients, explain},
    progress::{IdlePages, nonempty},
    remote::{REPLY_TIMEOUT, root_cause},
};

/// How many requests await their replies at once. Services count a crowd as abuse.
const IN_FLIGHT: usize = 8;

/// Limits by the minute are waited out. Limits by the hour are reported.
const LONGEST_PAUSE: Duration = Duration::from_secs(90);
const MOST_PAUSES: u32 = 8;

/// The pause for a limit that names none.
const USUAL_PAUSE: Duration = Duration::from_secs(60);

const LARGEST_REPLY: usize = 64 << 20;

/// The slowest upload that is waited for, in bytes a second.
const SLOWEST_UPLOAD: u64 = 100_000;

/// What sets one service apart.
pub(super) struct Service {
    /// Its name in metrics.
    pub(super) label: &'static str,
    /// Its name in messages.
    pub(super) title: &'static str,
    pub(super) endpoint: &'static str,
    pub(super) headers: &'static [(&'static str, &'static str)],
    /// Whether each operation has a rate limit of its own.
    pub(super) limits_each_operation: bool,
    /// The value of `Authorization` for a token.
    pub(super) authorization: fn(&str) -> String,
    pub(super) judge: fn(&Answer) -> Result<(), Trouble>,
}

/// A whole reply.
pub(super) struct Answer {
    pub(super) status: StatusCode,
    headers: HeaderMap,
    pub(super) body: Bytes,
}

/// Why a reply is of no use.
pub(super) enum Trouble {
    /// A rate limit, which may say how long it lasts.
    Limited(Option<Duration>),
    /// A fault that may pass, in the service's words.
    Passing(String),
    /// A refusal, in the service's words.
    Refused(Errno, String),
}

impl Answer {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub(super) fn retry_after(&self) -> Option<Duration> {
        self.header("retry-after")?.parse().ok().map(Duration::from_secs)
    }

    /// The time until the one in a header, which counts in units of so many milliseconds since 1970.
    pub(super) fn time_until(&self, name: &str, unit: u64) -> Option<Duration> {
        let then = self.header(name)?.parse::<u64>().ok()?.saturating_mul(unit);
        let now = Timestamp::now().as_millisecond().unsigned_abs();
        Some(Duration::from_millis(then.saturating_sub(now)))
    }

    /// What its status alone means.
    pub(super) fn by_status(&self, words: Option<String>) -> Result<(), Trouble> {
        let words = words.unwrap_or_else(|| self.status.to_string());
        Err(match self.status.as_u16() {
            200..300 | 304 => return Ok(()),
            429 => Trouble::Limited(self.retry_after()),
            408 | 500 | 502..=504 => Trouble::Passing(words),
            401 => Trouble::Refused(Errno::AccessDenied, bad_token(&words)),
            403 => Trouble::Refused(Errno::AccessDenied, words),
            404 | 410 => Trouble::Refused(Errno::NotFound, words),
            _ => Trouble::Refused(Errno::Io, words),
        })
    }
}

pub(super) fn bad_token(words: &str) -> String {
    format!("the token is wrong, expired or revoked ({words})")
}

/// A request, and the name that it is counted under.
pub(super) struct Call {
    operation: &'static str,
    request: Request,
}

impl Call {
    pub(super) fn query(mut self, pairs: &[(&str, &str)]) -> Self {
        self.request.url_mut().query_pairs_mut().extend_pairs(pairs);
        self
    }

    /// Sets a header, unless the value cannot be one.
    pub(super) fn header(mut self, name: HeaderName, value: &str) -> Self {
        if let Ok(value) = HeaderValue::try_from(value) {
            self.request.headers_mut().insert(name, value);
        }
        self
    }

    pub(super) fn json(mut self, method: Method, body: impl Into<Bytes>) -> Self {
        *self.request.method_mut() = method;
        *self.request.body_mut() = Some(body.into().into());
        self.header(header::CONTENT_TYPE, "application/json")
    }
}

pub(super) struct Api {
    service: &'static Service,
    base: Url,
    headers: HeaderMap,
    token: Option<String>,
    clients: Clients,
    turns: Semaphore,
    /// When each rate limit that has been met ends. Nothing is sent against it before then.
    pauses: Mutex<HashMap<&'static str, Instant>>,
}

enum Attempt<T> {
    Done(T),
    Again(Error, Retry),
    Limited(Option<Duration>),
}

impl Api {
    pub(super) fn new(service: &'static Service, access: &Access) -> Result<Self> {
        let base = base_url(access.endpoint.as_deref().unwrap_or(service.endpoint))
            .map_err(|error| error.about("endpoint"))?;
        let base = Url::parse(&base).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base = base.ok_or_else(|| Errno::Invalid.because("an endpoint is an HTTP(S) URL"))?;
        let fixed =
            |&(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value));
        let mut headers: HeaderMap = service.headers.iter().map(fixed).collect();
        let token = access.secrets.get("token").cloned();
        if let Some(token) = &token {
            let mut value = HeaderValue::try_from((service.authorization)(token))
                .map_err(|_| Errno::Invalid.because("the token has a control character"))?;
            value.set_sensitive(true);
            headers.insert(header::AUTHORIZATION, value);
        }
        let (clients, pauses) = Default::default();
        let turns = Semaphore::new(IN_FLIGHT);
        Ok(Self { service, base, headers, token, clients, turns, pauses })
    }

    pub(super) fn has_token(&self) -> bool {
        self.token.is_some()
    }

    /// Refuses to go on without a token.
    pub(super) fn signed_in(self, variables: Variables) -> Result<Self> {
        match variables.secrets.first().filter(|_| !self.has_token()) {
            Some((_, variable)) => Err(Errno::AccessDenied.because(format_args!(
                "{} needs a token: name one under secrets, or set {variable} for the data plane",
                self.service.title
            ))),
            None => Ok(self),
        }
    }

    /// A `GET` of a path below the endpoint.
    pub(super) fn call(&self, operation: &'static str, path: &str) -> Call {
        let mut url = self.base.clone();
        if let Some(mut names) = url.path_segments_mut().ok().filter(|_| !path.is_empty()) {
            names.pop_if_empty().extend(path.split('/'));
        }
        let mut request = Request::new(Method::GET, url);
        *request.headers_mut() = self.headers.clone();
        Call { operation, request }
    }

    /// Sends a request, and reads all of its reply.
    pub(super) async fn send(&self, call: Call) -> Result<Answer> {
        self.persist(&call, |response| self.judged(response)).await
    }

    /// Sends a request whose reply is JSON.
    pub(super) async fn fetch<T: DeserializeOwned>(&self, call: Call) -> Result<T> {
        self.decode(&self.send(call).await?.body)
    }

    /// Sends a request, and leaves a good reply's body to be read.
    pub(super) async fn open(&self, call: Call) -> Result<Response> {
        self.open_if(&call, &[StatusCode::OK]).await
    }

    async fn open_if(&self, call: &Call, good: &[StatusCode]) -> Result<Response> {
        let receive = |response: Response| async move {
            if good.contains(&response.status()) {
                return Ok(Attempt::Done(response));
            }
            Ok(match self.judged(response).await? {
                Attempt::Done(answer) => return Err(self.nonsense(answer.status)),
                Attempt::Again(error, retry) => Attempt::Again(error, retry),
                Attempt::Limited(pause) => Attempt::Limited(pause),
            })
        };
        self.persist(call, receive).await
    }

    /// As [`Api::open`], for a download that the service hands on to another URL. That gets no token.
    pub(super) async fn download(&self, call: Call) -> Result<Response> {
        let response = self.open_if(&call, &[StatusCode::OK, StatusCode::FOUND]).await?;
        if response.status() == StatusCode::OK {
            return Ok(response);
        }
        let location = response.headers().get(header::LOCATION).and_then(|it| it.to_str().ok());
        let url = location.and_then(|location| self.base.join(location).ok());
        let Some(url) = url.filter(|url| url.scheme() == self.base.scheme()) else {
            return Err(self.nonsense("a redirect to nowhere, or to another scheme"));
        };
        self.open(Call { operation: call.operation, request: Request::new(Method::GET, url) }).await
    }

    pub(super) fn decode<T: DeserializeOwned>(&self, body: &[u8]) -> Result<T> {
        serde_json::from_slice(body).map_err(|error| self.nonsense(error))
    }

    /// The error for a reply that is not as the service's reference describes.
    pub(super) fn nonsense(&self, why: impl std::fmt::Display) -> Error {
        self.quote(Errno::Io, &format!("an unexpected reply ({why})"))
    }

    /// The service's words on one short line, without the token if it has echoed that.
    fn quote(&self, errno: Errno, words: &str) -> Error {
        let words = self.token.as_ref().map_or(words.to_owned(), |it| words.replace(it, "***"));
        let line: String =
            words.chars().take(400).map(|c| if c.is_control() { ' ' } else { c }).collect();
        errno.because(format_args!("{}: {line}", self.service.title))
    }

    async fn judged(&self, mut response: Response) -> Result<Attempt<Answer>> {
        let status = response.status();
        let headers = std::mem::take(response.headers_mut());
        let mut chunks = nonempty(response.bytes_stream());
        let mut body = BytesMut::new();
        loop {
            match timeout(REPLY_TIMEOUT, chunks.try_next()).await {
                Ok(Ok(Some(chunk))) if body.len() + chunk.len() > LARGEST_REPLY => {
                    return Err(self.quote(Errno::FileTooLarge, "a reply of over 64 MiB"));
                }
                Ok(Ok(Some(chunk))) => body.extend_from_slice(&chunk),
                Ok(Ok(None)) => break,
                Ok(Err(error)) => {
                    let error = self.quote(Errno::Io, &root_cause(&error));
                    return Ok(Attempt::Again(error, Retry::Transient));
                }
                Err(_) => {
                    let error = self.quote(Errno::TimedOut, "the reply stalled");
                    return Ok(Attempt::Again(error, Retry::TimedOut));
                }
            }
        }
        let answer = Answer { status, headers, body: body.freeze() };
        Ok(match (self.service.judge)(&answer) {
            Ok(()) => Attempt::Done(answer),
            Err(Trouble::Limited(pause)) => Attempt::Limited(pause),
            Err(Trouble::Passing(words)) => {
                let retry = answer.retry_after().map(|pause| Retry::Throttled(Some(pause)));
                Attempt::Again(self.quote(Errno::Io, &words), retry.unwrap_or(Retry::Transient))
            }
            Err(Trouble::Refused(errno, words)) => return Err(self.quote(errno, &words)),
        })
    }

    async fn persist<T, F: Future<Output = Result<Attempt<T>>>>(
        &self,
        Call { operation, request }: &Call,
        receive: impl Fn(Response) -> F,
    ) -> Result<T> {
        let client = self.clients.get(&self.base).await?;
        let origin = self.base.origin().ascii_serialization();
        let limit = if self.service.limits_each_operation { *operation } else { "" };
        let size = request.body().and_then(|body| body.as_bytes()).map_or(0, <[u8]>::len);
        let reply_timeout = REPLY_TIMEOUT + Duration::from_secs(size as u64 / SLOWEST_UPLOAD);
        let mut backoff = Backoff::default();
        let mut pauses = 0;
        loop {
            let turn = loop {
                let turn = self.turns.acquire().await;
                let Some(end) = self.pause(limit, pauses)? else { break turn };
                drop(turn);
                sleep_until(end).await;
                // Those who have waited together do not return together.
                sleep(jitter(Duration::from_millis(100))).await;
            };
            let span = meter::request(self.service.label, operation, &origin);
            let sent = client.execute(request.try_clone().ok_or(Errno::Invalid)?).instrument(span);
            let attempt = match timeout(reply_timeout, sent).await {
                Ok(Ok(response)) => receive(response).await?,
                failed => {
                    let (error, retry) = explain(failed.ok().and_then(Result::err), &origin);
                    Attempt::Again(error.about(self.service.title), retry)
                }
            };
            match attempt {
                Attempt::Done(reply) => return Ok(reply),
                Attempt::Limited(pause) => {
                    let least = Duration::from_secs(1);
                    let most = Duration::from_secs(3600);
                    let end = Instant::now() + pause.unwrap_or(USUAL_PAUSE).clamp(least, most);
                    self.pauses.lock().insert(limit, end);
                    pauses += 1;
                }
                Attempt::Again(error, retry) => {
                    drop(turn);
                    if !backoff.wait(retry).await {
                        return Err(error);
                    }
                }
            }
        }
    }

    /// When a rate limit ends, if one holds. It is an error if that is too long for a request that has
    /// met `pauses` of them.
    fn pause(&self, limit: &str, pauses: u32) -> Result<Option<Instant>> {
        let now = Instant::now();
        match self.pauses.lock().get(limit).copied().filter(|end| *end > now) {
            Some(end) if end - now > LONGEST_PAUSE || pauses > MOST_PAUSES => {
                let seconds = (end - now).as_secs() + 1;
                let words = format!("the rate limit is used up: try again in {seconds} s");
                Err(self.quote(Errno::Again, &words))
            }
            end => Ok(end),
        }
    }
}

/// Where a paged list has got to.
#[derive(Default)]
pub(super) struct Cursor {
    /// What to ask with. It is `None` for the first page.
    pub(super) next: Option<String>,
    seen: HashSet<String>,
    idle: IdlePages,
}

impl Cursor {
    /// Takes the cursor that a page of so many items has given, and says whether another page follows.
    pub(super) fn advance(
        &mut self,
        api: &Api,
        items: usize,
        next: Option<String>,
    ) -> Result<bool> {
        self.next = next.filter(|next| !next.is_empty());
        let Some(next) = &self.next else { return Ok(false) };
        if !self.seen.insert(next.clone()) {
            return Err(api.nonsense("its pages repeat"));
        }
        self.idle.count(items > 0).map_err(|error| api.nonsense(error))?;
        Ok(true)
    }
}

/// Checks the URL of a service whose token says which workspace is meant.
pub(super) fn parse_bare_url(url: &str) -> Result<String> {
    let (scheme, rest) = split_scheme(url);
    if !rest.is_empty() {
        return Err(Errno::Invalid.because(format_args!(
            "nothing follows {scheme}://, since its token says which workspace it is"
        )));
    }
    Ok(url.to_owned())
}
