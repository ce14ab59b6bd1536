//! What PostgreSQL, MySQL and MongoDB share: `SCHEMA/TABLE/rows.jsonl`, `rows.csv` and `schema.json`.
//!
//! Rows are streamed from one statement. Nothing cheap tells whether a table has changed, so these files
//! have no version and no size.

mod description;
mod files;
mod rows;
mod search;

pub(crate) use description::{Column, Constraint, Description, Table};
pub(crate) use files::{Database, Format, Rows, Tables};
#[cfg(any(feature = "mongodb", feature = "mysql"))]
pub(crate) use rows::csv_line;
pub(crate) use rows::{MAX_VALUES, TURN_TIMEOUT, copy_line, gathered, readers_of};
pub(crate) use search::Words;
