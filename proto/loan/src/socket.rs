//! The socket on which a reader waits for a loan.

use std::{
    io,
    os::unix::net::{SocketAddr, UnixListener},
};

use tokio::net::UnixStream;

/// The random bytes in a socket's name, and those in a secret.
pub(crate) const RANDOM_BYTES: usize = 16;

/// Names a reader's socket. Any process can list such names, so the lender also shows a secret.
#[derive(Clone, Copy)]
pub struct Ticket {
    name: [u8; RANDOM_BYTES],
    pub(crate) secret: [u8; RANDOM_BYTES],
}

impl Ticket {
    pub(crate) fn random() -> io::Result<Self> {
        let mut bytes = [0; 2 * RANDOM_BYTES];
        getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
        Self::parse(&bytes).ok_or(io::ErrorKind::InvalidData.into())
    }

    /// The ticket in a request, if it has one.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (name, secret) = bytes.split_first_chunk()?;
        Some(Self { name: *name, secret: secret.try_into().ok()? })
    }

    /// Its form in a request.
    pub fn to_bytes(&self) -> Vec<u8> {
        [self.name, self.secret].concat()
    }

    /// The prefix keeps a caller from naming the socket of any other program.
    fn socket_name(&self) -> String {
        format!("mirage-loan-{:032x}", u128::from_le_bytes(self.name))
    }

    pub(crate) fn listen(&self) -> io::Result<UnixListener> {
        UnixListener::bind_addr(&abstract_address(&self.socket_name())?)
    }

    pub(crate) async fn connect(&self) -> io::Result<UnixStream> {
        UnixStream::connect_addr(&abstract_address(&self.socket_name())?.into()).await
    }
}

#[cfg(target_os = "linux")]
fn abstract_address(name: &str) -> io::Result<SocketAddr> {
    use std::os::linux::net::SocketAddrExt;

    SocketAddr::from_abstract_name(name)
}

#[cfg(not(target_os = "linux"))]
fn abstract_address(_name: &str) -> io::Result<SocketAddr> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Whether the other end has this process's user and mount namespace, and so can open what it can.
pub(crate) fn is_own_kind(socket: &UnixStream) -> io::Result<bool> {
    let peer = socket.peer_cred()?;
    let Some(peer_id) = peer.pid() else { return Ok(false) };
    let is_same_user = peer.uid() == rustix::process::geteuid().as_raw();
    let namespace_of = |process: &str| std::fs::read_link(format!("/proc/{process}/ns/mnt"));
    Ok(is_same_user && namespace_of(&peer_id.to_string())? == namespace_of("self")?)
}
