//! Who has connected, and whether a server without authentication admits them.

use mirage_types::{Errno, Result};
use tokio::net::TcpStream;

#[cfg(target_os = "linux")]
use super::linux::owner_of_socket;

const ROOT: u32 = 0;

/// The user at the other end of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    /// The server's own user, or root.
    Trusted,
    /// Another user, by their id.
    Stranger(u32),
    /// The system was not asked, or cannot say.
    Unknown,
}

#[cfg(not(target_os = "linux"))]
fn owner_of_socket(_local: std::net::SocketAddr, _remote: std::net::SocketAddr) -> Option<u32> {
    None
}

impl Peer {
    /// Asks the system who has made an accepted connection.
    pub(crate) fn of(stream: &TcpStream) -> Self {
        let (Ok(ours), Ok(theirs)) = (stream.local_addr(), stream.peer_addr()) else {
            return Self::Unknown;
        };
        let Some(user) = owner_of_socket(theirs, ours) else { return Self::Unknown };
        // If the caller has reset the connection, the answer may be about the next user of its port.
        if stream.peer_addr().is_err() {
            return Self::Unknown;
        }
        if user == ROOT || user == rustix::process::geteuid().as_raw() {
            Self::Trusted
        } else {
            Self::Stranger(user)
        }
    }

    /// Refuses all but the server's own user and root.
    pub(crate) fn require_trusted(self) -> Result<()> {
        match self {
            Self::Trusted => Ok(()),
            Self::Stranger(user) => Err(Errno::AccessDenied.because(format_args!(
                "a server without authentication admits only its own user and root, not the user \
                 {user}: turn authentication on, and use a token"
            ))),
            Self::Unknown => Err(Errno::AccessDenied.because(
                "the server has no authentication, and its system cannot say which user is \
                 calling: use a token, or a socket file (--listen unix:PATH)",
            )),
        }
    }
}
