//! A small HTTP server and client for loopback.

use std::{error::Error, io, sync::Arc};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::{Request, Response, body::Incoming, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    task::{AbortHandle, JoinSet},
};

use crate::runtime::{RUNTIME, block_on};

/// A body. An error in it cuts the connection.
pub type Body = UnsyncBoxBody<Bytes, Box<dyn Error + Send + Sync>>;

/// What a handler gives. An error closes the connection with no reply.
pub type Reply = io::Result<Response<Body>>;

/// A body with this content.
pub fn body(content: impl Into<Bytes>) -> Body {
    Full::new(content.into()).map_err(Into::into).boxed_unsync()
}

/// A server that stops on drop.
pub struct HttpServer {
    url: String,
    task: AbortHandle,
}

impl HttpServer {
    /// Serves `handler` on a free port.
    pub fn start<F>(handler: impl Fn(Request<Incoming>) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Reply> + Send + 'static,
    {
        let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let handler = Arc::new(handler);
        let task = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                let Ok((stream, _)) = listener.accept().await else { continue };
                let _ = stream.set_nodelay(true);
                let handler = handler.clone();
                let service = service_fn(move |request| handler(request));
                let server = hyper::server::conn::http1::Builder::new();
                connections
                    .spawn(server.serve_connection(TokioIo::new(stream), service).with_upgrades());
                while connections.try_join_next().is_some() {}
            }
        });
        Self { url, task: task.abort_handle() }
    }

    /// Its URL, with no slash at the end.
    pub fn url(&self) -> &str {
        &self.url
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// A URL that refuses connections. Its port is bound and never listened on, so it stays ours.
pub fn closed_endpoint() -> String {
    static SOCKET: std::sync::LazyLock<TcpSocket> = std::sync::LazyLock::new(|| {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        socket
    });
    format!("http://{}", SOCKET.local_addr().unwrap())
}

/// Sends a request as it is, on a connection of its own, to the server at `url`.
pub(crate) async fn forward(url: &str, request: Request<Body>) -> io::Result<Response<Incoming>> {
    let stream = TcpStream::connect(url.trim_start_matches("http://")).await?;
    stream.set_nodelay(true)?;
    let handshake = hyper::client::conn::http1::handshake(TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.map_err(io::Error::other)?;
    tokio::spawn(connection);
    sender.send_request(request).await.map_err(io::Error::other)
}

/// Sends one request, and gives the status and the body of its reply.
pub fn send(method: &str, url: &str, content: &str) -> (u16, Bytes) {
    let url: hyper::Uri = url.parse().unwrap();
    let host = url.authority().unwrap().as_str();
    let request = Request::builder().method(method).uri(url.path_and_query().unwrap().as_str());
    let request = request.header("host", host).body(body(content.to_owned())).unwrap();
    block_on(async {
        let response = forward(host, request).await.unwrap();
        (response.status().as_u16(), response.collect().await.unwrap().to_bytes())
    })
}
