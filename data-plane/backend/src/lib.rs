//! The sources that Mirage mounts, behind one trait.
//!
//! [`open`] turns a [`Location`] into a [`Backend`]. To add a source, implement the trait in the
//! folder for its kind and give it a variant of [`Location`].

mod address;
mod backoff;
pub mod conformance;
mod layout;
mod local;
mod location;
mod memory;
mod metadata;
pub mod meter;
mod network;
mod object_storage;
mod plain;
mod postgres;
mod progress;
mod remote;
mod services;
mod settings;
#[cfg(feature = "sftp")]
mod sftp;
mod sharing;
mod sieve;
mod source;
mod stores;

pub use address::Address;
pub use location::{Location, open};
pub use metadata::{check_encoding, inherited_metadata, metadata_after};
pub use postgres::{Database, PostgresServer};
pub use services::github::Repository;
pub use settings::Variables;
pub use sieve::Sieve;
pub use source::{
    Action, Backend, ByteStream, Capabilities, Content, Expect, Found, Known, Outcome, Presign,
    Publication, merge_modes,
};
