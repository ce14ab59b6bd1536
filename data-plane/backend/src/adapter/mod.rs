//! Makes a whole backend out of a few simple operations on one path at a time.
//!
//! A provider, another Mirage, SFTP and the stores behind OpenDAL implement [`Files`]. [`Adapter`] adds the
//! order of a walk, ranges, conditions, retries and time limits, and takes nothing that they say on
//! trust.
//!
//! A write whose condition fails is a conflict, whatever bytes are there. Only if an attempt may have
//! arrived unanswered is the source asked whether the file is its work: by the id of the change where
//! it keeps one, and else by reading the file back.

mod attempts;
mod change;
mod cleanup;
#[cfg(any(feature = "opendal", feature = "sftp"))]
pub(crate) mod coarse;
mod files;
mod publish;
mod read;
mod source;
#[cfg(any(feature = "opendal", feature = "sftp"))]
pub(crate) mod staging;
mod upload;
mod walk;

pub(crate) use files::{Abilities, Description, Files, Listing, Reply, Span};
use source::Adapter;
pub(crate) use source::open;
pub(crate) use upload::Upload;
