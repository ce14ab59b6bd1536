//! The owner of a TCP socket, as Linux tells it.
//!
//! `sock_diag(7)` finds one socket in microseconds. Sandboxes and small kernels lack it, and then the
//! tables in `/proc/net` are read, which takes milliseconds.

use std::{
    fs,
    io::{self, Read},
    net::{IpAddr, SocketAddr},
};

use socket2::{Domain, Protocol, Socket, Type};

/// From `linux/sock_diag.h`. It is the type of the request and of a reply that is no error.
const SOCK_DIAG_BY_FAMILY: u16 = 20;

/// `struct nlmsghdr`, and the `struct inet_diag_req_v2` after it.
const REQUEST_LENGTH: u32 = 16 + 56;

/// Where a reply has `idiag_dport`, `idiag_uid` and `idiag_inode` of its `struct inet_diag_msg`.
const REMOTE_PORT_AT: usize = 16 + 6;
const USER_AT: usize = 16 + 64;
const INODE_AT: usize = 16 + 68;

/// The user who owns the socket with these two addresses, if a process still holds it.
pub(super) fn owner_of_socket(local: SocketAddr, remote: SocketAddr) -> Option<u32> {
    let local = unmapped(local);
    let remote = unmapped(remote);
    let user = match ask_sock_diag(local, remote) {
        Ok(user) => user?,
        Err(_) => search_tables(local, remote)?,
    };
    if stands_for_unmapped_users(user) { None } else { Some(user) }
}

/// An IPv6 socket that talks IPv4 has addresses such as `::ffff:127.0.0.1`.
fn unmapped(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}

/// A socket that has been closed lingers with no inode, and is then shown as root's.
fn holder(user: u32, inode: u64) -> Option<u32> {
    if inode == 0 { None } else { Some(user) }
}

/// In a user namespace, all the users that it does not map are shown under one id.
fn stands_for_unmapped_users(user: u32) -> bool {
    let overflow = fs::read_to_string("/proc/sys/kernel/overflowuid").unwrap_or_default();
    if user != overflow.trim().parse().unwrap_or(65_534) {
        return false;
    }
    let map = fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
    !map.split_whitespace().eq(["0", "0", "4294967295"])
}

fn request(local: SocketAddr, remote: SocketAddr) -> Vec<u8> {
    let family = if local.is_ipv4() { libc::AF_INET } else { libc::AF_INET6 };
    let mut bytes = Vec::new();
    bytes.extend(REQUEST_LENGTH.to_ne_bytes());
    bytes.extend(SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    bytes.extend((libc::NLM_F_REQUEST as u16).to_ne_bytes());
    bytes.extend([0; 8]); // No sequence number, and no port id.
    bytes.extend([family as u8, libc::IPPROTO_TCP as u8, 0, 0]);
    bytes.extend([0xff; 4]); // In any state.
    bytes.extend(local.port().to_be_bytes());
    bytes.extend(remote.port().to_be_bytes());
    for address in [local, remote] {
        match address.ip() {
            IpAddr::V4(ip) => bytes.extend(ip.octets().into_iter().chain([0; 12])),
            IpAddr::V6(ip) => bytes.extend(ip.octets()),
        }
    }
    bytes.extend([0; 4]); // On any interface.
    bytes.extend([0xff; 8]); // INET_DIAG_NOCOOKIE
    bytes
}

fn field<const N: usize>(reply: &[u8], offset: usize) -> io::Result<[u8; N]> {
    let bytes = reply.get(offset..).and_then(<[u8]>::first_chunk);
    bytes.copied().ok_or(io::ErrorKind::UnexpectedEof.into())
}

fn ask_sock_diag(local: SocketAddr, remote: SocketAddr) -> io::Result<Option<u32>> {
    let protocol = Protocol::from(libc::NETLINK_SOCK_DIAG);
    let mut kernel = Socket::new(Domain::from(libc::AF_NETLINK), Type::DGRAM, Some(protocol))?;
    // The kernel has answered by the time that `send` returns.
    kernel.set_nonblocking(true)?;
    kernel.send(&request(local, remote))?;
    let mut buffer = [0; 1024];
    let length = kernel.read(&mut buffer)?;
    let reply = &buffer[..length];
    // A kernel without `tcp_diag` gives the same error as one that has no such socket.
    if u16::from_ne_bytes(field(reply, 4)?) != SOCK_DIAG_BY_FAMILY {
        return Err(io::ErrorKind::NotFound.into());
    }
    // With no such connection, the answer is about whatever listens on that port.
    if u16::from_be_bytes(field(reply, REMOTE_PORT_AT)?) != remote.port() {
        return Ok(None);
    }
    let user = u32::from_ne_bytes(field(reply, USER_AT)?);
    let inode = u32::from_ne_bytes(field(reply, INODE_AT)?);
    Ok(holder(user, inode.into()))
}

/// Reads `0100007F:1CF2`. The address is printed as 32-bit words in the machine's byte order.
fn parse_address(text: &str) -> Option<SocketAddr> {
    let (words, port) = text.split_once(':')?;
    let mut bytes = Vec::new();
    for start in (0..words.len()).step_by(8) {
        let word = u32::from_str_radix(words.get(start..start + 8)?, 16).ok()?;
        bytes.extend(word.to_ne_bytes());
    }
    let ip = match <[u8; 4]>::try_from(bytes) {
        Ok(octets) => IpAddr::from(octets),
        Err(bytes) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?),
    };
    let port = u16::from_str_radix(port, 16).ok()?;
    Some(unmapped(SocketAddr::new(ip, port)))
}

fn search_tables(local: SocketAddr, remote: SocketAddr) -> Option<u32> {
    for file in ["/proc/net/tcp", "/proc/net/tcp6"] {
        let table = fs::read_to_string(file).unwrap_or_default();
        for line in table.lines().skip(1) {
            let columns: Vec<_> = line.split_whitespace().collect();
            let [_, from, to, _, _, _, _, user, _, inode, ..] = columns[..] else { continue };
            if parse_address(from) == Some(local) && parse_address(to) == Some(remote) {
                return holder(user.parse().ok()?, inode.parse().ok()?);
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn both_ways_name_the_owner_until_the_socket_is_closed() {
        let own_user = Some(rustix::process::geteuid().as_raw());
        for (listen, connect) in
            [("127.0.0.1", "127.0.0.1"), ("127.0.0.1", "::ffff:127.0.0.1"), ("::1", "::1")]
        {
            let listener = TcpListener::bind((listen, 0)).unwrap();
            let ours = listener.local_addr().unwrap();
            let client = TcpStream::connect((connect, ours.port())).unwrap();
            let (_accepted, theirs) = listener.accept().unwrap();
            assert_eq!(ask_sock_diag(theirs, ours).unwrap(), own_user, "{connect}");
            assert_eq!(search_tables(theirs, ours), own_user, "{connect}");
            drop(client);
            assert_eq!(owner_of_socket(theirs, ours), None, "{connect}");
            assert_eq!(search_tables(theirs, ours), None, "{connect}");
        }
    }

    #[test]
    fn a_listener_is_not_taken_for_a_connection() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let elsewhere = "127.0.0.1:1".parse().unwrap();
        assert_eq!(owner_of_socket(listener.local_addr().unwrap(), elsewhere), None);
    }
}
