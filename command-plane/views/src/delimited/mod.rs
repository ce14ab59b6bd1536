//! CSV and its relatives, as people save them.

mod header;
mod infer;
mod reader;
mod records;

pub(crate) use infer::infer_types;
pub(crate) use reader::{CsvFile, Overrides};
