//! A directory on an SFTP server, reached through the machine's own `ssh`.
//!
//! The protocol has no conditions, so a file is written under another name and renamed after one more
//! look at its version. The server would follow a link, perhaps out of the mounted path, so each name
//! on the way to a key is looked at by itself, and a link is reported as one.

#[cfg(feature = "sftp")]
mod connection;
#[cfg(feature = "sftp")]
mod files;
mod kind;
#[cfg(feature = "sftp")]
mod rights;
#[cfg(feature = "sftp")]
mod write;

pub(crate) use kind::KIND;
