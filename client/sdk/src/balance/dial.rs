//! Opening an HTTP/2 connection.

use std::{io, time::Duration};

use hyper::client::conn::http2::{Builder, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use mirage_proto::{CONNECTION_WINDOW, FRAME, WINDOW};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpStream, UnixStream},
    time::timeout,
};
use tonic::body::Body;

use super::{
    greeting::Greeting,
    target::{Address, Target},
};

/// How long a host may take to answer at all, and its server to finish the handshakes.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// While a call runs, a server that is silent this long is pinged, and has as long again to answer.
const KEEPALIVE: Duration = Duration::from_secs(20);

pub(super) type Sender = SendRequest<Body>;

/// An error of the kind `InvalidData` means that the two sides disagree on TLS or on the protocol.
pub(super) async fn dial(target: &Target, address: &Address) -> io::Result<Sender> {
    let open = async {
        let stream = match address {
            Address::Unix(path) => return handshake(UnixStream::connect(path).await?).await,
            Address::Tcp(to) => {
                timeout(CONNECT_TIMEOUT, TcpStream::connect(to)).await.map_err(timed_out)??
            }
        };
        stream.set_nodelay(true)?;
        match &target.tls {
            Some(tls) => {
                let secured = tls.connect(target.host(), stream).await.map_err(tls_error)?;
                handshake(secured).await
            }
            None => handshake(stream).await,
        }
    };
    timeout(HANDSHAKE_TIMEOUT, open).await.map_err(timed_out)?
}

fn timed_out(_: tokio::time::error::Elapsed) -> io::Error {
    io::ErrorKind::TimedOut.into()
}

fn tls_error(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("TLS: {error}"))
}

/// Starts HTTP/2, and waits for the server's first bytes, so that no request goes into a connection
/// that sits in the queue of a stopping server, or whose client certificate is about to be refused.
async fn handshake(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> io::Result<Sender> {
    let (stream, greeted) = Greeting::watch(stream);
    let (sender, connection) = Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .keep_alive_interval(KEEPALIVE)
        .keep_alive_timeout(KEEPALIVE)
        .max_frame_size(FRAME)
        .initial_stream_window_size(WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .handshake(TokioIo::new(stream))
        .await
        .map_err(io::Error::other)?;
    tokio::spawn(connection);
    greeted.await.unwrap_or_else(|_| Err(io::ErrorKind::ConnectionReset.into()))?;
    Ok(sender)
}
