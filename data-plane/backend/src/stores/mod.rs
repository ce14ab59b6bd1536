//! GCS, Azure Blob and WebDAV, through Apache OpenDAL. Each needs its Cargo feature.
//!
//! GCS and Azure are flat lists of objects, like S3, and enforce conditions. WebDAV has real
//! directories and no conditions to rely on: there a file is written under another name, and renamed
//! after one more look at the version.

#[cfg(feature = "stores")]
mod azure;
#[cfg(feature = "stores")]
mod failure;
#[cfg(feature = "stores")]
mod gcs;
#[cfg(feature = "stores")]
mod objects;
mod open;
#[cfg(feature = "stores")]
mod services;
#[cfg(feature = "stores")]
mod store;
#[cfg(feature = "stores")]
mod transport;
#[cfg(feature = "stores")]
mod webdav;

pub(crate) use open::open;
