//! Where a server listens.

use std::{
    fmt, fs,
    os::unix::fs::{FileTypeExt, PermissionsExt},
    path::{Path, PathBuf},
};

use mirage_types::{Errno, Error, Result};
use tokio::net::{TcpListener, UnixListener, UnixSocket, UnixStream};

/// A bound socket.
pub enum Listener {
    /// A loopback address, which any user of the machine can reach.
    Tcp(TcpListener),
    /// A socket file that only the server's own user can open.
    Unix(UnixListener, PathBuf),
}

impl Listener {
    /// Binds `HOST:PORT` or `unix:PATH`. With no authentication, only loopback is safe to serve.
    pub async fn bind(address: &str) -> Result<Self> {
        let bound = match address.strip_prefix("unix:") {
            Some(path) => Self::unix(Path::new(path)).await,
            None => Self::tcp(address).await,
        };
        bound.map_err(|error| error.about(format_args!("cannot listen on {address}")))
    }

    async fn tcp(address: &str) -> Result<Self> {
        let addresses: Vec<_> = tokio::net::lookup_host(address).await?.collect();
        if !addresses.iter().all(|address| address.ip().is_loopback()) {
            return Err(Errno::AccessDenied
                .because("without authentication, a server listens only on loopback"));
        }
        Ok(Self::Tcp(TcpListener::bind(&*addresses).await?))
    }

    async fn unix(path: &Path) -> Result<Self> {
        let is_socket = fs::symlink_metadata(path).is_ok_and(|found| found.file_type().is_socket());
        if is_socket && UnixStream::connect(path).await.is_err() {
            fs::remove_file(path)?;
        }
        // Nobody can connect before `listen`, and by then the mode is set.
        let socket = UnixSocket::new_stream()?;
        socket.bind(path)?;
        fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
        socket
            .listen(1024)
            .map(|listener| Self::Unix(listener, path.to_owned()))
            .map_err(Error::from)
    }
}

impl fmt::Display for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(listener) => listener.local_addr().map_err(|_| fmt::Error)?.fmt(f),
            Self::Unix(_, path) => write!(f, "unix:{}", path.display()),
        }
    }
}
