//! The sources that Mirage mounts, behind one trait.
//!
//! [`open`] turns a [`Location`] into a [`Backend`]. To add a source, write a module with its backend
//! and its [`SourceKind`], and add that to [`SOURCES`].
//!
//! | Module | Sources |
//! |---|---|
//! | `local`, `memory` | a directory of the host; nothing |
//! | `s3` | S3 and R2 |
//! | `opendal` | GCS, Azure Blob and WebDAV |
//! | `network` | a web server, another Mirage, a provider |
//! | `web_api` | GitHub, Linear and Slack |
//! | `postgres`, `sftp` | a database's tables; a directory over SSH |
//!
//! `adapter` makes a backend of simple operations on files, and `layout` of a read-only tree.

mod adapter;
mod address;
pub mod conformance;
mod kind;
mod layout;
mod local;
mod location;
mod memory;
mod metadata;
pub mod meter;
mod network;
mod opendal;
mod postgres;
mod progress;
mod remote;
mod s3;
mod settings;
mod sftp;
mod sharing;
mod sieve;
mod source;
mod table;
mod web_api;

pub use kind::{Family, SourceKind, general_advice};
pub use location::{Location, SourceUrl, open};
pub use metadata::{check_encoding, inherited_metadata, metadata_after};
pub use postgres::PostgresServer;
pub use settings::Variables;
pub use sieve::Sieve;
pub use source::{
    Action, Backend, ByteStream, Capabilities, Content, Expect, Found, Known, ListOptions, Outcome,
    Outgoing, Ownership, Presign, Publication, merge_modes, not_selectable,
};
pub use table::{SOURCES, kind_of_scheme};
