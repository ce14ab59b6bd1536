//! File content as logs of writes, so that a write costs what it writes however long the file is.
//!
//! A write adds an extent at the end of the content's log. If another branch or an undone call has taken
//! that place, a new log starts with an extent that stands for the shared part. A log that has grown too
//! long, or is mostly overwritten, is replaced by one that holds only what shows.

mod extent;
mod lending;
mod pieces;
mod recent;
mod release;
mod writing;

pub(crate) use pieces::{Piece, Stored};
pub(super) use recent::RecentContents;
pub(super) use writing::{INSERT_EXTENT, Logs};
