//! GCS, Azure Blob, WebDAV and SFTP, through Apache OpenDAL. Each needs its Cargo feature.
//!
//! GCS and Azure are flat lists of objects, like S3, and enforce conditions. WebDAV and SFTP have
//! real directories and no conditions to rely on: there a file is written under another name, and
//! renamed after one more look at the version.

#[cfg(feature = "stores")]
mod failure;
mod open;
#[cfg(feature = "stores")]
mod services;
#[cfg(feature = "stores")]
mod store;
#[cfg(feature = "stores")]
mod transport;
#[cfg(feature = "stores")]
mod write;

pub(crate) use open::open;
pub use open::time_to_close;
