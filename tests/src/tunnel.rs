//! A proxy for `HTTPS_PROXY`. Whichever host is asked for, it ends TLS itself and leads to one plain server.

use hyper::{Request, Response, body::Incoming};
use hyper_util::rt::TokioIo;
use mirage_tls::{Identity, ServerTls};
use tokio::net::TcpStream;

use crate::{Authority, HttpServer, body};

/// Starts one that shows a certificate of `authority` for `host`.
pub fn tunnel(authority: &Authority, host: &str, server: &str) -> HttpServer {
    let [certificate, key] = authority.issue(&[host]).map(Into::into);
    let tls = ServerTls::new(Identity { certificate, key }, None, "http/1.1").unwrap();
    let server = server.trim_start_matches("http://").to_owned();
    HttpServer::start(move |request: Request<Incoming>| {
        let tls = tls.clone();
        let server = server.clone();
        tokio::spawn(async move {
            let client = hyper::upgrade::on(request).await.map_err(std::io::Error::other)?;
            let mut client = tls.accept(TokioIo::new(client)).await?;
            tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?).await
        });
        std::future::ready(Ok(Response::new(body(""))))
    })
}
