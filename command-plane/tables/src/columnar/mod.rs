//! Parquet.
//!
//! The `parquet` crate decodes the footer and the values. Pages are fetched and decompressed here,
//! because the crate allocates whatever a page claims, and always wants all of a page. Here each claim
//! is checked against the script's budget first, and a preview fetches only the start of each page.

mod claims;
mod codec;
mod cursor;
mod failure;
mod file;
mod footer;
mod pages;
mod scan;
mod thrift;
mod types;
mod writer;

pub use file::{Bounds, ParquetFile};
pub(crate) use footer::MAGIC;
pub use scan::{Pace, Scan};
pub use types::{Meaning, Purpose};
pub use writer::write as write_parquet;
