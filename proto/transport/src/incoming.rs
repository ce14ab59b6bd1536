//! A listener's connections, with or without TLS, for gRPC and for plain HTTP alike.

use std::{io, time::Duration};

use mirage_tls::ServerTls;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    task::JoinSet,
};

use crate::Listener;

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
    handshakes: JoinSet<io::Result<Connection>>,
}

async fn accept(listener: &Listener) -> io::Result<Connection> {
    Ok(match listener {
        Listener::Tcp(socket) => {
            let (stream, _) = socket.accept().await?;
            // It fails only for a client that has left, which the first read will tell.
            let _ = stream.set_nodelay(true);
            Box::new(stream)
        }
        Listener::Unix(socket, _) => Box::new(socket.accept().await?.0),
    })
}

async fn handshake(tls: ServerTls, plain: Connection) -> io::Result<Connection> {
    Ok(Box::new(tokio::time::timeout(HANDSHAKE, tls.accept(plain)).await??))
}

impl Incoming {
    /// The connections of `listener`. With `tls`, only those that complete a handshake.
    pub fn new(listener: Listener, tls: Option<ServerTls>) -> Self {
        Self { listener, tls, handshakes: JoinSet::new() }
    }

    /// The next connection. A slow handshake holds up no other, and dropping the future loses none.
    pub async fn next(&mut self) -> Connection {
        loop {
            tokio::select! {
                accepted = accept(&self.listener), if self.handshakes.len() < MAX_HANDSHAKES => {
                    match (accepted, &self.tls) {
                        (Ok(plain), None) => return plain,
                        (Ok(plain), Some(tls)) => {
                            self.handshakes.spawn(handshake(tls.clone(), plain));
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
    type Addr = ();

    async fn accept(&mut self) -> (Connection, ()) {
        (self.next().await, ())
    }

    fn local_addr(&self) -> io::Result<()> {
        Ok(())
    }
}
