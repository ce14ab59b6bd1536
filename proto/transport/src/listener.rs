//! Where a server listens.

use std::{
    fmt, fs,
    net::SocketAddr,
    os::unix::fs::{FileTypeExt, PermissionsExt},
    path::{Path, PathBuf},
};

use mirage_types::{Errno, Error, Result};
use tokio::net::{TcpListener, UnixListener, UnixSocket, UnixStream, lookup_host};

/// A bound socket.
pub enum Listener {
    /// An address of this machine.
    Tcp(TcpListener),
    /// A socket file that only the server's own user can open.
    Unix(UnixListener, PathBuf),
}

/// The guard: refuses addresses beyond loopback, unless callers must authenticate.
fn admit(addresses: &[SocketAddr], has_auth: bool) -> Result<()> {
    // Every call would be refused, since only Linux is asked who owns the caller's socket.
    if !has_auth && !cfg!(target_os = "linux") {
        return Err(Errno::AccessDenied.because(
            "this system cannot say which user calls over TCP: turn authentication on, or listen \
             on a socket file (unix:PATH)",
        ));
    }
    if has_auth || addresses.iter().all(|address| address.ip().is_loopback()) {
        return Ok(());
    }
    Err(Errno::AccessDenied.because(
        "without authentication, a server listens only on loopback. Set MIRAGE_SERVICE_TOKEN on \
         both planes and MIRAGE_ADMIN_TOKEN on the data plane, or give `mirage mcp` --auth, or \
         listen on 127.0.0.1",
    ))
}

impl Listener {
    /// Binds `HOST:PORT` or `unix:PATH`.
    pub async fn bind(address: &str) -> Result<Self> {
        Self::bind_guarded(address, true).await
    }

    /// The same, but unless callers must authenticate, it refuses an address beyond loopback before
    /// any socket is made.
    pub async fn bind_guarded(address: &str, has_auth: bool) -> Result<Self> {
        let bound = match address.strip_prefix("unix:") {
            Some(path) => Self::unix(Path::new(path)).await,
            None => Self::tcp(address, has_auth).await,
        };
        bound.map_err(|error| error.about(format_args!("cannot listen on {address}")))
    }

    async fn tcp(address: &str, has_auth: bool) -> Result<Self> {
        // A name is looked up once, so that what is bound is what was checked.
        let addresses: Vec<_> = lookup_host(address).await?.collect();
        admit(&addresses, has_auth)?;
        Ok(Self::Tcp(TcpListener::bind(addresses.as_slice()).await?))
    }

    /// The guard of [`Self::bind_guarded`], for a server that is handed its socket.
    pub fn check_exposure(&self, has_auth: bool) -> Result<()> {
        let Self::Tcp(socket) = self else { return Ok(()) };
        admit(&[socket.local_addr()?], has_auth)
            .map_err(|error| error.about(format_args!("cannot listen on {self}")))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_os = "linux")]
    fn only_loopback_is_admitted_without_authentication() {
        for (text, is_loopback) in [
            ("127.0.0.1:1 127.8.0.1:1 [::1]:1", true),
            ("0.0.0.0:1", false),
            ("[::]:1", false),
            ("192.0.2.1:1", false),
            ("127.0.0.1:1 [2001:db8::1]:1", false),
        ] {
            let addresses: Vec<_> = text.split(' ').map(|it| it.parse().unwrap()).collect();
            assert_eq!(admit(&addresses, false).is_ok(), is_loopback, "{text}");
            assert_eq!(admit(&addresses, true), Ok(()), "{text}");
        }
    }
}
