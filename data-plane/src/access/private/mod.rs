//! Mirage's own files, which no mount may reach: its state, its sockets and its secrets.
//!
//! They must not even be opened. Closing any descriptor of `metadata.sqlite` drops the locks that SQLite
//! holds on it in this process, and another process may then corrupt the store.
//!
//! `registry` knows which files they are, and `host` finds every path that leads to one. Those paths
//! become path rules, which cost no system call. `screen` catches what no path gives away, just before a
//! file is opened: a hard link, a short name, and the state of another Mirage.

mod bind_mounts;
mod hard_links;
mod host;
mod recent;
mod registry;
mod screen;
mod secrets;

pub(crate) use host::HostPaths;
pub(crate) use registry::Private;
pub(crate) use screen::Screen;
pub(crate) use secrets::{key_file, secret_files_of};
