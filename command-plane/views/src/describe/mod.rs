//! `@preview` and `@schema`.

mod choice;
mod csv;
mod parquet;
mod parts;
mod table;

pub(crate) use choice::{preview, schema};
