//! One HTTP request and its redirects, for both `curl` and `wget`.

use std::time::{Duration, Instant};

use bstr::ByteSlice;
use bytes::Bytes;
use mirage_runtime::{Budget, Errno, Error, Input, Kind, Output, Reader, Stat, WorkspaceInfo};
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, Response, StatusCode, Version};
use url::Url;

use super::route;
use crate::environment::interval;

/// What kind of thing went wrong. Each command has its own exit status for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trouble {
    BadUrl,
    Protocol,
    NotAllowed,
    Lookup,
    Connect,
    Certificate,
    Timeout,
    /// No answer came.
    Receive,
    /// The body was cut short or corrupt.
    Partial,
    Redirects,
    /// The server answered with an error.
    Status(u16),
    /// A local file cannot be written.
    Save,
}

#[derive(Debug)]
pub(super) enum Failure {
    /// The command reports it and goes on to the next URL.
    Transfer(Trouble, String),
    Fatal(Error),
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Fatal(error.into())
    }
}

impl Trouble {
    pub(super) fn because(self, message: impl Into<String>) -> Failure {
        Failure::Transfer(self, message.into())
    }

    /// Makes the error of a file or a stream into this trouble.
    pub(super) fn with(self, error: Error) -> Failure {
        match error.errno() {
            Some(Errno::TimedOut) => Self::Timeout.because(error.to_string()),
            Some(_) => self.because(error.to_string()),
            None => error.into(),
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Request {
    pub method: Method,
    pub headers: HeaderMap,
    pub body: Option<Bytes>,
    /// How many redirects may be followed. With `None`, a redirect is the answer.
    pub redirects: Option<u32>,
    /// Whether the method stays when a redirect drops the body.
    pub keep_method: bool,
    pub https_only: bool,
    pub insecure: bool,
    pub total_time: Option<Duration>,
    pub connect_time: Option<Duration>,
    pub idle_time: Option<Duration>,
}

/// The status and the headers of one answer.
pub(super) struct Head {
    pub url: Url,
    pub status: StatusCode,
    pub version: Version,
    pub headers: HeaderMap,
}

pub(super) struct Reply {
    /// The answers that redirected, in order.
    pub earlier: Vec<Head>,
    pub head: Head,
    pub body: Input,
}

/// Reads a URL, whose scheme may be left out.
pub(super) fn parse_url(text: &[u8]) -> Result<Url, Failure> {
    let text = text.to_str_lossy();
    let has_scheme = text.split_once("://").is_some_and(|(scheme, _)| !scheme.contains('/'));
    let absolute = if has_scheme { text.to_string() } else { format!("http://{text}") };
    Url::parse(&absolute)
        .map_err(|error| Trouble::BadUrl.because(format!("Invalid URL {text}: {error}")))
}

/// The last part of a URL's path, which never names a directory.
pub(super) fn file_name(url: &Url) -> Option<&str> {
    url.path_segments()?.next_back().filter(|name| !name.is_empty())
}

/// The value of a flag that takes seconds. A time of 0 is as good as none.
pub(super) fn duration(value: Option<&[u8]>) -> Result<Option<Duration>, Error> {
    let Some(text) = value else { return Ok(None) };
    let time = interval(text)?;
    Ok(if time.is_zero() { None } else { Some(time) })
}

fn capitalize_words(name: &mut [u8]) {
    for word in name.split_mut(|&byte| byte == b'-') {
        if let Some(first) = word.first_mut() {
            first.make_ascii_uppercase();
        }
    }
}

impl Head {
    pub(super) fn header(&self, name: &str) -> Option<&[u8]> {
        self.headers.get(name).map(HeaderValue::as_bytes)
    }

    pub(super) fn location(&self) -> Option<Url> {
        if !self.status.is_redirection() {
            return None;
        }
        let location = self.header("location")?;
        self.url.join(&location.to_str_lossy()).ok()
    }

    /// The status line and the headers, with names in the case that is usual for the version.
    pub(super) fn lines(&self) -> Vec<Vec<u8>> {
        let is_http_1 = self.version < Version::HTTP_2;
        let status_line = if is_http_1 {
            format!("{:?} {}", self.version, self.status)
        } else {
            format!("HTTP/2 {} ", self.status.as_str())
        };
        let mut lines = vec![status_line.into_bytes()];
        for (name, value) in &self.headers {
            let mut name = name.as_str().as_bytes().to_vec();
            if is_http_1 {
                capitalize_words(&mut name);
            }
            lines.push([&name, &b": "[..], value.as_bytes()].concat());
        }
        lines
    }
}

/// Copies a body, and returns its length.
pub(super) fn save(mut body: Input, output: &mut Output) -> Result<u64, Failure> {
    let mut length = 0;
    while let Some(chunk) = body.chunk().map_err(|error| Trouble::Partial.with(error))? {
        length += chunk.len() as u64;
        output.send(chunk)?;
    }
    Ok(length)
}

fn root_cause(error: &reqwest::Error) -> String {
    let mut cause: &dyn std::error::Error = error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    cause.to_string()
}

fn classify(error: &reqwest::Error, url: &Url) -> Failure {
    let cause = root_cause(error);
    let host = url.host_str().unwrap_or_default();
    let port = url.port_or_known_default().unwrap_or(0);
    if error.is_timeout() {
        Trouble::Timeout.because("Operation timed out")
    } else if !error.is_connect() {
        Trouble::Receive.because(cause)
    } else if cause.contains("certificate") {
        Trouble::Certificate.because(cause)
    } else {
        Trouble::Connect.because(format!("Failed to connect to {host} port {port}: {cause}"))
    }
}

/// The next bytes of a body. HTTP/2 can send empty pieces, which are no sign of life.
async fn next_bytes(response: &mut Response) -> reqwest::Result<Option<Bytes>> {
    loop {
        match response.chunk().await? {
            // Pieces that are buffered come without a wait, which would starve the timers.
            Some(bytes) if bytes.is_empty() => tokio::task::coop::consume_budget().await,
            bytes => return Ok(bytes),
        }
    }
}

fn body_of(mut response: Response, idle_time: Option<Duration>, budget: &Budget) -> Input {
    let budget = budget.clone();
    let idle_time = idle_time.unwrap_or(Duration::MAX);
    let source = move || {
        let next = async { tokio::time::timeout(idle_time, next_bytes(&mut response)).await };
        let Ok(next) = budget.block_on(next)? else {
            return Err(Errno::TimedOut.because("operation timed out").into());
        };
        next.map_err(|error| {
            let errno = if error.is_timeout() { Errno::TimedOut } else { Errno::Io };
            errno.because(root_cause(&error)).into()
        })
    };
    Reader::new(Box::new(source), Stat::of(Kind::Pipe)).into()
}

impl Request {
    /// A request with the headers that both commands send unless told otherwise.
    pub(super) fn new(agent: &str) -> Result<Self, Error> {
        let mut request = Self::default();
        request.set_header("user-agent", agent.as_bytes())?;
        request.set_header("accept", b"*/*")?;
        Ok(request)
    }

    pub(super) fn set_method(&mut self, name: &[u8]) -> Result<(), Error> {
        self.method = Method::from_bytes(name)
            .map_err(|_| Error::fatal(format!("invalid method '{}'", name.as_bstr())))?;
        Ok(())
    }

    pub(super) fn set_header(&mut self, name: &str, value: &[u8]) -> Result<(), Error> {
        self.set_headers([&[name.as_bytes(), value].join(&b':')[..]])
    }

    pub(super) fn set_user(&mut self, user_and_password: &[u8]) -> Result<(), Error> {
        self.set_header(
            "authorization",
            format!("Basic {}", data_encoding::BASE64.encode(user_and_password)).as_bytes(),
        )
    }

    /// Takes lines of `Name: value`, which replace earlier headers. `Name:` only removes them, and
    /// `Name;` sends an empty one.
    pub(super) fn set_headers<'l>(
        &mut self,
        lines: impl IntoIterator<Item = &'l [u8]>,
    ) -> Result<(), Error> {
        let mut given = HeaderMap::new();
        for line in lines {
            let invalid = || Error::fatal(format!("invalid header '{}'", line.as_bstr()));
            let (name, value) = match line.split_once_str(":") {
                Some(parts) => parts,
                None => (line.strip_suffix(b";").ok_or_else(invalid)?, &b""[..]),
            };
            let name = HeaderName::from_bytes(name).map_err(|_| invalid())?;
            let value = HeaderValue::from_bytes(value.trim_ascii()).map_err(|_| invalid())?;
            self.headers.remove(&name);
            if !value.is_empty() || line.ends_with(b";") {
                given.try_append(name, value).map_err(|_| invalid())?;
            }
        }
        self.headers.extend(given);
        Ok(())
    }

    pub(super) fn send(
        mut self,
        mut url: Url,
        info: &WorkspaceInfo,
        budget: &Budget,
    ) -> Result<Reply, Failure> {
        budget.store_writes()?;
        let mut earlier = Vec::new();
        let start = Instant::now();
        loop {
            let time_left = self.total_time.map(|time| time.saturating_sub(start.elapsed()));
            let response = self.exchange(&url, info, time_left, budget)?;
            let status = response.status();
            let version = response.version();
            let headers = response.headers().clone();
            let head = Head { url, status, version, headers };
            let (Some(next), Some(limit)) = (head.location(), self.redirects) else {
                return Ok(Reply {
                    earlier,
                    head,
                    body: body_of(response, self.idle_time, budget),
                });
            };
            if earlier.len() >= limit as usize {
                return Err(
                    Trouble::Redirects.because(format!("Maximum ({limit}) redirects followed"))
                );
            }
            self.redirect(&head, &next);
            earlier.push(head);
            url = next;
        }
    }

    /// Changes the request for its next hop. No secret goes to another origin.
    fn redirect(&mut self, from: &Head, to: &Url) {
        if from.url.origin() != to.origin() {
            for secret in [header::AUTHORIZATION, header::COOKIE, header::HOST] {
                self.headers.remove(secret);
            }
        }
        if matches!((from.status.as_u16(), self.method.as_str()), (301 | 302, "POST") | (303, _)) {
            self.body = None;
            self.headers.remove(header::CONTENT_TYPE);
            self.headers.remove(header::CONTENT_LENGTH);
            if !self.keep_method && self.method != Method::HEAD {
                self.method = Method::GET;
            }
        }
    }

    fn exchange(
        &self,
        url: &Url,
        info: &WorkspaceInfo,
        time: Option<Duration>,
        budget: &Budget,
    ) -> Result<Response, Failure> {
        let is_secure = url.scheme() == "https";
        if !is_secure && (url.scheme() != "http" || self.https_only) {
            return Err(Trouble::Protocol
                .because(format!("Protocol \"{}\" not supported or disabled", url.scheme())));
        }
        mirage_tls::install_provider();
        let headers = route::headers(self, url, info)?;
        let mut client = route::connecting(Client::builder(), url, info, budget)?
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .http1_title_case_headers()
            .tls_danger_accept_invalid_certs(self.insecure);
        if !is_secure {
            client = client.tls_certs_only([]);
        }
        if let Some(time) = time {
            client = client.timeout(time);
        }
        if let Some(time) = self.connect_time {
            client = client.connect_timeout(time);
        }
        if let Some(time) = self.idle_time {
            client = client.read_timeout(time);
        }
        let client = client.build().map_err(|error| classify(&error, url))?;
        let request = client.request(self.method.clone(), url.clone()).headers(headers);
        let request = match &self.body {
            Some(body) if body.is_empty() => request.header(header::CONTENT_LENGTH, 0),
            Some(body) => request.body(body.clone()),
            None => request,
        };
        budget.block_on(async { request.send().await })?.map_err(|error| classify(&error, url))
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::sync::mpsc;

    use mirage_runtime::Limits;

    use super::*;

    /// A server on loopback that gives one answer. Returns its address and the requests that it got.
    fn serve(answer: String) -> (String, mpsc::Receiver<String>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (seen, requests) = mpsc::channel();
        let address = listener.local_addr().unwrap().to_string();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let _ = seen
                    .send(lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n"));
                write!(stream, "HTTP/1.1 {answer}\r\nContent-Length: 2\r\n\r\nok").unwrap();
            }
        });
        (address, requests)
    }

    fn get(address: &str, allowed: &[&str]) -> Result<Vec<u8>, Trouble> {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let budget = Budget::new(Limits::default(), runtime.handle().clone()).unwrap();
        let mut request = Request { redirects: Some(3), ..Request::new("test").unwrap() };
        request.set_user(b"user:password").unwrap();
        let allowed_hosts = allowed.iter().map(ToString::to_string).collect();
        let info = WorkspaceInfo { allowed_hosts, ..WorkspaceInfo::default() };
        match request.send(parse_url(address.as_bytes()).unwrap(), &info, &budget) {
            Ok(mut reply) => Ok(reply.body.read_all().unwrap()),
            Err(Failure::Transfer(trouble, _)) => Err(trouble),
            Err(Failure::Fatal(error)) => panic!("{error}"),
        }
    }

    #[test]
    fn a_server_that_is_not_listed_is_not_contacted() {
        let (address, requests) = serve("200 OK".into());
        let by_name = address.replace("127.0.0.1", "localhost");
        assert_eq!(get(&address, &[]), Err(Trouble::NotAllowed));
        assert_eq!(get(&address, &["*"]), Err(Trouble::NotAllowed));
        assert_eq!(get(&by_name, &["*"]), Err(Trouble::NotAllowed));
        assert!(requests.try_recv().is_err());
        assert_eq!(get(&by_name, &["*", &address]).unwrap(), b"ok");
    }

    #[test]
    fn a_redirect_is_checked_and_leaves_the_password_behind() {
        let (target, at_target) = serve("200 OK".into());
        let (start, at_start) = serve(format!("302 Found\r\nLocation: http://{target}/next"));
        assert_eq!(get(&start, &[&start]), Err(Trouble::NotAllowed));
        assert!(
            at_start.recv().unwrap().contains("Authorization") && at_target.try_recv().is_err()
        );
        assert_eq!(get(&start, &[&start, &target]).unwrap(), b"ok");
        let request = at_target.recv().unwrap();
        assert!(request.starts_with("GET /next") && !request.contains("Authorization"));
    }

    #[test]
    fn a_redirect_cannot_go_on_forever_or_leave_http() {
        for (location, trouble) in [("/", Trouble::Redirects), ("file:///none", Trouble::Protocol)]
        {
            let (address, _requests) = serve(format!("301 Moved\r\nLocation: {location}"));
            assert_eq!(get(&address, &[&address]), Err(trouble));
        }
    }
}
