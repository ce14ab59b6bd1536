//! A listener's connections, with or without TLS, for gRPC and for plain HTTP alike.

use std::{io, time::Duration};

use axum::{extract::connect_info::Connected, serve::IncomingStream};
use mirage_tls::ServerTls;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    task::JoinSet,
};

use crate::{Listener, Peer};

/// How long a client may take over its handshake.
const HANDSHAKE: Duration = Duration::from_secs(10);

/// Past this many handshakes at once, new connections wait in the kernel's bounded queue.
const MAX_HANDSHAKES: usize = 1024;

/// The pause after a failed `accept`, which would fail again at once while descriptors are short.
const PAUSE: Duration = Duration::from_millis(50);

/// Bytes in both directions.
pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// One client's connection, after any handshake.
pub type Connection = Box<dyn Duplex>;

/// A source of connections. It can be given to `axum::serve`. Dropping it closes the socket.
pub struct Incoming {
    listener: Listener,
    tls: Option<ServerTls>,
    finds_peers: bool,
    handshakes: JoinSet<io::Result<(Connection, Peer)>>,
}

async fn accept(listener: &Listener, finds_peer: bool) -> io::Result<(Connection, Peer)> {
    match listener {
        Listener::Tcp(socket) => {
            let (stream, _) = socket.accept().await?;
            // It fails only for a client that has left, which the first read will tell.
            let _ = stream.set_nodelay(true);
            let peer = if finds_peer { Peer::of(&stream) } else { Peer::Unknown };
            Ok((Box::new(stream), peer))
        }
        // The mode of the socket file has kept all others out.
        Listener::Unix(socket, _) => Ok((Box::new(socket.accept().await?.0), Peer::Trusted)),
    }
}

async fn handshake(
    tls: ServerTls,
    plain: Connection,
    peer: Peer,
) -> io::Result<(Connection, Peer)> {
    let secured = tokio::time::timeout(HANDSHAKE, tls.accept(plain)).await??;
    Ok((Box::new(secured), peer))
}

impl Incoming {
    /// The connections of `listener`. With `tls`, only those that complete a handshake.
    pub fn new(listener: Listener, tls: Option<ServerTls>) -> Self {
        Self { listener, tls, finds_peers: false, handshakes: JoinSet::new() }
    }

    /// Whether to ask the system who has made each connection, as a server without authentication must.
    #[must_use]
    pub fn finding_peers(self, finds_peers: bool) -> Self {
        Self { finds_peers, ..self }
    }

    /// The next connection. A slow handshake holds up no other, and dropping the future loses none.
    pub async fn next(&mut self) -> (Connection, Peer) {
        loop {
            tokio::select! {
                accepted = accept(&self.listener, self.finds_peers), if self.handshakes.len() < MAX_HANDSHAKES => {
                    match (accepted, &self.tls) {
                        (Ok(plain), None) => return plain,
                        (Ok((plain, peer)), Some(tls)) => {
                            self.handshakes.spawn(handshake(tls.clone(), plain, peer));
                        }
                        (Err(error), _) => {
                            tracing::warn!("cannot accept a connection: {error}");
                            tokio::time::sleep(PAUSE).await;
                        }
                    }
                }
                Some(ended) = self.handshakes.join_next() => match ended {
                    Ok(Ok(secured)) => return secured,
                    Ok(Err(error)) => tracing::info!("a TLS handshake failed: {error}"),
                    Err(error) => tracing::error!("a TLS handshake crashed: {error}"),
                },
            }
        }
    }
}

impl axum::serve::Listener for Incoming {
    type Io = Connection;
    type Addr = Peer;

    async fn accept(&mut self) -> (Connection, Peer) {
        self.next().await
    }

    fn local_addr(&self) -> io::Result<Peer> {
        Ok(Peer::Trusted)
    }
}

impl Connected<IncomingStream<'_, Incoming>> for Peer {
    fn connect_info(stream: IncomingStream<'_, Incoming>) -> Self {
        *stream.remote_addr()
    }
}
