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
    /// An address of this machine.
    Tcp(TcpListener),
    /// A socket file that only the server's own user can open.
    Unix(UnixListener, PathBuf),
}

impl Listener {
    /// Binds `HOST:PORT` or `unix:PATH`.
    pub async fn bind(address: &str) -> Result<Self> {
        let bound = match address.strip_prefix("unix:") {
            Some(path) => Self::unix(Path::new(path)).await,
            None => Self::tcp(address).await,
        };
        bound.map_err(|error| error.about(format_args!("cannot listen on {address}")))
    }

    async fn tcp(address: &str) -> Result<Self> {
        Ok(Self::Tcp(TcpListener::bind(address).await?))
    }

    /// Refuses to serve beyond loopback, unless callers must authenticate.
    pub fn check_exposure(&self, has_auth: bool) -> Result<()> {
        match self {
            Self::Tcp(socket) if !has_auth && !socket.local_addr()?.ip().is_loopback() => {
                Err(Errno::AccessDenied.because(format_args!(
                    "cannot listen on {self}: without authentication, a server listens only on loopback. \
                     Set MIRAGE_SERVICE_TOKEN on both planes and MIRAGE_ADMIN_TOKEN on the data plane, \
                     or listen on 127.0.0.1"
                )))
            }
            _ => Ok(()),
        }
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
