//! A sandbox's only way out: an HTTP proxy with the guard of `curl`.
//!
//! It takes `CONNECT`, and one plain request for each connection. An allowed port of this machine's
//! loopback is the same port in the sandbox. No byte leaves before the writes that came before it are staged.

use std::sync::Arc;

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

/// Why a request is not passed on: a status, and its reason.
type Refusal = (u16, String);

/// What a program has asked for.
struct Opening {
    target: Target,
    is_tunnel: bool,
    /// What goes to the target first.
    first_bytes: Vec<u8>,
}

/// The request that starts `bytes`, once its head is all there.
fn parse(bytes: &[u8]) -> Result<Option<Opening>, Refusal> {
    let invalid = |why: &dyn std::fmt::Display| (400, format!("Bad Request: {why}"));
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    let httparse::Status::Complete(length) = request.parse(bytes).map_err(|it| invalid(&it))?
    else {
        return if bytes.len() > MAX_HEAD {
            Err(invalid(&"its head is too long"))
        } else {
            Ok(None)
        };
    };
    let method = request.method.unwrap_or_default();
    let asked = request.path.unwrap_or_default();
    let is_tunnel = method == "CONNECT";
    let url = if is_tunnel { Url::parse(&format!("https://{asked}")) } else { Url::parse(asked) };
    let url = url.map_err(|it| invalid(&it))?;
    let target = url.host().map(|host| host.to_owned()).zip(url.port_or_known_default());
    let target = target.filter(|_| is_tunnel || url.scheme() == "http");
    let target = target.ok_or_else(|| invalid(&"it needs CONNECT or an http URL"))?;
    let mut first_bytes = Vec::new();
    if !is_tunnel {
        let path = &url[Position::BeforePath..Position::AfterQuery];
        let host = &url[Position::BeforeHost..Position::AfterPort];
        let version = request.version.unwrap_or(1);
        let start =
            format!("{method} {path} HTTP/1.{version}\r\nHost: {host}\r\nConnection: close\r\n");
        first_bytes.extend(start.bytes());
        for header in request.headers.iter() {
            if !REPLACED.iter().any(|name| header.name.eq_ignore_ascii_case(name)) {
                first_bytes.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
            }
        }
        first_bytes.extend(b"\r\n");
    }
    first_bytes.extend(&bytes[length..]);
    Ok(Some(Opening { target, is_tunnel, first_bytes }))
}

async fn read_opening(program: &mut TcpStream) -> Result<Opening, Refusal> {
    let mut bytes = Vec::with_capacity(4096);
    loop {
        if !program.read_buf(&mut bytes).await.is_ok_and(|count| count > 0) {
            return Err((400, "Bad Request".to_owned()));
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
        let listener =
            listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener));
        let Ok(listener) = listener else { return };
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
        let opened = async {
            let opening = read_opening(&mut program).await?;
            Ok::<_, Refusal>((self.connect(&opening.target).await?, opening))
        };
        match opened.await {
            Ok((server, opening)) => {
                if opening.is_tunnel {
                    program.write_all(b"HTTP/1.1 200 Connected\r\n\r\n").await?;
                }
                relay(&self.mount, program, server, &opening.first_bytes).await
            }
            Err((status, why)) => {
                // Most clients show only the status line.
                let length = why.len() + 1;
                let head = format!("HTTP/1.1 {status} {why}\r\nContent-Length: {length}\r\n");
                program
                    .write_all(format!("{head}Connection: close\r\n\r\n{why}\n").as_bytes())
                    .await
            }
        }
    }

    async fn connect(&self, (host, port): &Target) -> Result<TcpStream, Refusal> {
        self.mount.store().await.map_err(|_| (502, "A write was not stored".to_owned()))?;
        let addresses = Guard(&self.allowed_hosts).addresses(host, *port).await;
        let addresses = addresses.map_err(|why| match why {
            Unreachable::NotAllowed(_) => (403, why.to_string()),
            Unreachable::NoAddress(_) => (502, why.to_string()),
        })?;
        let connected = TcpStream::connect(&addresses[..]).await;
        let connected = connected.and_then(|server| server.set_nodelay(true).map(|()| server));
        connected
            .map_err(|error| (502, format!("Failed to connect to {host} port {port}: {error}")))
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
