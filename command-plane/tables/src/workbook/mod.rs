//! Workbooks of Excel and LibreOffice. A sheet becomes text, as if it had been saved as CSV.

mod book;
mod cell;
mod ods;
mod sheet;

pub use book::Workbook;
pub use sheet::Sheet;
