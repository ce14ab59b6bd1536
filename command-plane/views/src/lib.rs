//! CSV and Parquet files as text: the views such as `t.parquet@csv`, and the `table` command.
//!
//! `delimited` and `columnar` read the two formats into Arrow batches, and `text` spells those out.
//! All of it runs on ordinary reads of the script's own filesystem, so its rights and budget hold.

mod columnar;
mod delimited;
mod describe;
mod filesystem;
mod query;
mod stored;
mod stream;
mod text;

pub use filesystem::TableViews;
pub use query::COMMANDS;
