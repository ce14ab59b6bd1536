//! A database of Redis or Valkey, with its keys as files.
//!
//! As in a bucket, directories are made up from the slashes in keys, and an empty one is a marker. A string
//! is a file whose version is the SHA-1 of its bytes. A script compares that and writes in one step, so a
//! condition leaves no window. Keys of other types read as JSON, and cannot be changed.

#[cfg(feature = "redis")]
mod files;
#[cfg(feature = "redis")]
mod keys;
mod kind;
#[cfg(feature = "redis")]
mod publish;
#[cfg(feature = "redis")]
mod server;
#[cfg(feature = "redis")]
mod values;

pub(crate) use kind::KIND;
