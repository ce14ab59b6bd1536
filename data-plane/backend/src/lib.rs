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
//! | `postgres`, `mysql`, `mongodb` | a database's tables, laid out by `database` |
//! | `mcp` | the resources of an MCP server, whose tools it also calls |
//! | `redis`, `sftp` | keys as files; a directory over SSH |
//!
//! `adapter` makes a backend of simple operations on files, and `layout` of a read-only tree.

mod adapter;
mod address;
pub mod conformance;
mod database;
mod key_tree;
mod kind;
mod layout;
mod local;
mod location;
pub mod mcp;
mod memory;
mod metadata;
pub mod meter;
mod mongodb;
mod mysql;
mod network;
mod opendal;
mod postgres;
mod progress;
mod redis;
mod remote;
mod s3;
mod settings;
mod sftp;
mod sharing;
mod sieve;
mod source;
mod stamps;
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
pub use stamps::FileStamps;
pub use table::{SOURCES, kind_of_scheme, secret_variables};
