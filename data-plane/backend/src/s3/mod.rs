//! S3, and the stores that speak its protocol, such as R2 and MinIO.
//!
//! A bucket is a flat list of keys. Directories are made up from the slashes in them, and an empty
//! one is a *marker*: an empty object whose key ends in a slash. A file's version is its ETag.
//!
//! The SDK's own retries are off. A write whose reply is lost must be looked up before it is sent
//! again, and only we can do that.

mod acl;
mod attributes;
mod bucket;
mod conditions;
mod connection;
mod failure;
mod fan;
mod interceptors;
mod kind;
mod listing;
mod lookup;
mod multipart;
mod options;
mod publish;
mod store;
mod transport;
mod unsorted;
mod versions;
mod write;

pub(crate) use kind::{R2, S3, bucket_path};
