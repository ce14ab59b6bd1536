//! CSV and its relatives, as people save them.

mod dialect;
mod reader;
mod records;

pub use dialect::Dialect;
pub use reader::CsvFile;
