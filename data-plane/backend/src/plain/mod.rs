//! A whole backend from a few plain operations on one path at a time.
//!
//! A provider, another Mirage and the stores behind OpenDAL implement [`Files`]. [`Plain`] adds the
//! order of a walk, ranges, conditions, retries and time limits, and takes nothing that they say on
//! trust.
//!
//! They keep no id of the change that wrote a file. So when a write's outcome is unknown, the file is
//! read back: if it has exactly the staged bytes, the write counts as done.

mod files;
mod patience;
mod publish;
mod read;
mod source;
mod upload;
mod walk;

pub(crate) use files::{Abilities, Files, Listing, Reply, Span};
pub(crate) use source::Plain;
pub(crate) use upload::Upload;
