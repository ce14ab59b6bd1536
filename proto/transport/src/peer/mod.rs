//! Which user of this machine is at the other end of a connection.
//!
//! A server without authentication admits only its own user and root. A socket file keeps others out
//! by its mode. Loopback TCP does not, so the system is asked who owns the caller's socket.

#[cfg(target_os = "linux")]
mod linux;
mod user;

pub use user::Peer;
