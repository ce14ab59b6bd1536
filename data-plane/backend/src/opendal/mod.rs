//! GCS, Azure Blob and WebDAV, through Apache OpenDAL. Each needs its Cargo feature.
//!
//! GCS and Azure are flat lists of objects, like S3, and enforce conditions. WebDAV has real
//! directories and no conditions to rely on: there a file is written under another name, and renamed
//! after one more look at the version.

#[cfg(feature = "opendal")]
mod azure;
#[cfg(feature = "opendal")]
mod failure;
#[cfg(feature = "opendal")]
mod gcs;
mod kind;
#[cfg(feature = "opendal")]
mod objects;
#[cfg(feature = "opendal")]
mod operators;
#[cfg(feature = "opendal")]
mod protocol;
#[cfg(feature = "opendal")]
mod store;
#[cfg(feature = "opendal")]
mod transport;
#[cfg(feature = "opendal")]
mod webdav;

pub(crate) use kind::{AZURE, GCS, WEBDAV};
