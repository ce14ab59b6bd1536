//! A sandbox's only way out: an HTTP proxy with the guard of `curl`.
//!
//! It takes `CONNECT`, and one plain request for each connection. An allowed port of this machine's
//! loopback is the same port in the sandbox. No byte leaves before the writes that came before it are staged.

use std::{fmt::Display, sync::Arc};

use mirage_fuse::Control;
use mirage_runtime::{CHUNK, Guard, Unreachable};
use tokio::{
    io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use url::{Host, Position, Url};

const MAX_CONNECTIONS: usize = 256;
const MAX_HEAD: usize = 64 << 10;
const MAX_HEADERS: usize = 128;

/// The headers that are for the proxy, or that it writes itself.
const REPLACED: [&str; 5] =
    ["connection", "host", "keep-alive", "proxy-authorization", "proxy-connection"];

/// A host and its port.
pub(super) type Target = (Host, u16);

/// Why a request is not passed on.
#[derive(Debug)]
struct Refusal {
    status: u16,
    reason: String,
}

impl Refusal {
    fn bad_request(why: impl Display) -> Self {
        Self { status: 400, reason: format!("Bad Request: {why}") }
    }

    fn forbidden(reason: impl Display) -> Self {
        Self { status: 403, reason: reason.to_string() }
    }

    fn bad_gateway(reason: impl Display) -> Self {
        Self { status: 502, reason: reason.to_string() }
    }

    /// The HTTP response. The reason is in the status line too, since most clients show only that.
    fn response(&self) -> String {
        let Self { status, reason } = self;
        let length = reason.len() + 1;
        format!(
            "HTTP/1.1 {status} {reason}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{reason}\n"
        )
    }
}

/// What a program has asked for.
struct Opening {
    target: Target,
    is_tunnel: bool,
    /// What goes to the target first.
    first_bytes: Vec<u8>,
}

/// The head of a plain request, as it is sent to the host of its URL.
fn forwarded_head(request: &httparse::Request<'_, '_>, url: &Url) -> Vec<u8> {
    let method = request.method.unwrap_or_default();
    let path = &url[Position::BeforePath..Position::AfterQuery];
    let host = &url[Position::BeforeHost..Position::AfterPort];
    let version = request.version.unwrap_or(1);
    let mut head =
        format!("{method} {path} HTTP/1.{version}\r\nHost: {host}\r\nConnection: close\r\n")
            .into_bytes();
    for header in request.headers.iter() {
        if !REPLACED.iter().any(|name| header.name.eq_ignore_ascii_case(name)) {
            head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
    }
    head.extend(b"\r\n");
    head
}

/// The request that starts `bytes`, once its head is all there.
fn parse(bytes: &[u8]) -> Result<Option<Opening>, Refusal> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    let head_length = match request.parse(bytes).map_err(Refusal::bad_request)? {
        httparse::Status::Complete(length) => length,
        httparse::Status::Partial if bytes.len() > MAX_HEAD => {
            return Err(Refusal::bad_request("its head is too long"));
        }
        httparse::Status::Partial => return Ok(None),
    };
    let asked = request.path.unwrap_or_default();
    let is_tunnel = request.method == Some("CONNECT");
    let url = if is_tunnel { Url::parse(&format!("https://{asked}")) } else { Url::parse(asked) };
    let url = url.map_err(Refusal::bad_request)?;
    let target = match (url.host(), url.port_or_known_default()) {
        (Some(host), Some(port)) if is_tunnel || url.scheme() == "http" => (host.to_owned(), port),
        _ => return Err(Refusal::bad_request("it needs CONNECT or an http URL")),
    };
    let mut first_bytes = if is_tunnel { Vec::new() } else { forwarded_head(&request, &url) };
    first_bytes.extend(&bytes[head_length..]);
    Ok(Some(Opening { target, is_tunnel, first_bytes }))
}

async fn read_opening(program: &mut TcpStream) -> Result<Opening, Refusal> {
    let mut bytes = Vec::with_capacity(4096);
    loop {
        if let Ok(0) | Err(_) = program.read_buf(&mut bytes).await {
            return Err(Refusal { status: 400, reason: "Bad Request".to_owned() });
        }
        if let Some(opening) = parse(&bytes)? {
            return Ok(opening);
        }
    }
}

#[derive(Clone)]
pub(super) struct Proxy {
    allowed_hosts: Arc<[String]>,
    mount: Control,
}

impl Proxy {
    pub(super) fn new(allowed_hosts: Vec<String>, mount: Control) -> Self {
        Self { allowed_hosts: allowed_hosts.into(), mount }
    }

    /// Serves a listener of the sandbox. With a `target`, each connection goes straight to that.
    pub(super) async fn serve(self, listener: std::net::TcpListener, target: Option<Target>) {
        if listener.set_nonblocking(true).is_err() {
            return;
        }
        let Ok(listener) = TcpListener::from_std(listener) else { return };
        let mut connections = JoinSet::new();
        while let Ok((program, _)) = listener.accept().await {
            while connections.try_join_next().is_some() {}
            if connections.len() >= MAX_CONNECTIONS {
                connections.join_next().await;
            }
            connections.spawn(self.clone().answer(program, target.clone()));
        }
    }

    async fn answer(self, mut program: TcpStream, target: Option<Target>) -> io::Result<()> {
        if let Some(target) = target {
            let Ok(server) = self.connect(&target).await else { return Ok(()) };
            return relay(&self.mount, program, server, &[]).await;
        }
        let opening = match read_opening(&mut program).await {
            Ok(opening) => opening,
            Err(refusal) => return program.write_all(refusal.response().as_bytes()).await,
        };
        let server = match self.connect(&opening.target).await {
            Ok(server) => server,
            Err(refusal) => return program.write_all(refusal.response().as_bytes()).await,
        };
        if opening.is_tunnel {
            program.write_all(b"HTTP/1.1 200 Connected\r\n\r\n").await?;
        }
        relay(&self.mount, program, server, &opening.first_bytes).await
    }

    async fn connect(&self, (host, port): &Target) -> Result<TcpStream, Refusal> {
        self.mount.store().await.map_err(|_| Refusal::bad_gateway("A write was not stored"))?;
        let addresses = Guard(&self.allowed_hosts).addresses(host, *port).await;
        let addresses = addresses.map_err(|why| match why {
            Unreachable::NotAllowed(_) => Refusal::forbidden(why),
            Unreachable::NoAddress(_) => Refusal::bad_gateway(why),
        })?;
        let failure = |error: io::Error| {
            Refusal::bad_gateway(format_args!("Failed to connect to {host} port {port}: {error}"))
        };
        let server = TcpStream::connect(&addresses[..]).await.map_err(failure)?;
        server.set_nodelay(true).map_err(failure)?;
        Ok(server)
    }
}

/// Joins a program's connection to a peer outside, which gets `first` before the program's own bytes.
pub(super) async fn relay(
    mount: &Control,
    mut program: TcpStream,
    peer: impl AsyncRead + AsyncWrite,
    first: &[u8],
) -> io::Result<()> {
    program.set_nodelay(true)?;
    let (from_program, mut to_program) = program.split();
    let (mut from_peer, mut to_peer) = io::split(peer);
    let inward = async {
        io::copy(&mut from_peer, &mut to_program).await?;
        to_program.shutdown().await
    };
    let outward = async {
        let mut from_program = first.chain(from_program);
        let mut bytes = Vec::with_capacity(CHUNK);
        while from_program.read_buf(&mut bytes).await? > 0 {
            mount.store().await?;
            to_peer.write_all(&bytes).await?;
            bytes.clear();
        }
        to_peer.shutdown().await
    };
    tokio::try_join!(inward, outward).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_request_goes_to_the_host_of_its_url_and_names_no_other() {
        let head = "GET http://a.test:81/x?y HTTP/1.1\r\nHost: b.test\r\nProxy-Authorization: z\r\nAccept: *\r\n";
        assert!(parse(head.as_bytes()).unwrap().is_none());
        let opening = parse(format!("{head}\r\nbody").as_bytes()).unwrap().unwrap();
        assert_eq!(opening.target, (Host::parse("a.test").unwrap(), 81));
        let sent =
            "GET /x?y HTTP/1.1\r\nHost: a.test:81\r\nConnection: close\r\nAccept: *\r\n\r\nbody";
        assert_eq!(String::from_utf8(opening.first_bytes).unwrap(), sent);
    }

    #[test]
    fn a_tunnel_names_its_port_and_any_other_form_is_refused() {
        let opening = parse(b"CONNECT a.test:80 HTTP/1.1\r\n\r\n").unwrap().unwrap();
        assert_eq!((opening.is_tunnel, opening.target.1), (true, 80));
        for target in ["/x", "ftp://a.test/x", "https://a.test/"] {
            assert!(
                parse(format!("GET {target} HTTP/1.1\r\n\r\n").as_bytes()).is_err(),
                "{target}"
            );
        }
    }
}
