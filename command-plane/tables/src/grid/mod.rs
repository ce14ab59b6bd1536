//! The table among the lines of a CSV file or the rows of a sheet.
//!
//! People put titles above a table, units below its names, and totals and remarks at its end. Those are
//! left out, and each is reported. What is doubtful stays in, and is reported too.

mod footer;
mod header;
mod names;
mod oddities;
mod record;
mod table;
mod totals;

pub use names::unique_names;
pub(crate) use record::{Kind, Record, RecordSource};
pub use table::TextTable;
