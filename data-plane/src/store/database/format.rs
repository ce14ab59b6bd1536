//! The stored format, and the way to it from earlier ones.

use mirage_types::{Errno, Result};

/// The format that this version writes.
pub(super) const FORMAT: i64 = 2;

/// The tables of that format.
pub(super) const SCHEMA: &str = include_str!("schema.sql");

/// What brings the tables of format 1 to that format, but for the heads of workspaces, which must be set
/// above every id. The records of format 1 are read as they are.
pub(super) const FROM_FORMAT_1: &str = include_str!("format_2.sql");

/// Refuses a format that this version cannot read.
pub(super) fn require_format(format: i64) -> Result<()> {
    if format == FORMAT {
        return Ok(());
    }
    Err(Errno::Unsupported.because(format_args!(
        "its format is {format}, and this version of Mirage reads up to {FORMAT}: upgrade Mirage"
    )))
}
