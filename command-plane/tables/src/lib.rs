//! Tables of every format as Arrow batches, for the views, `table` and `sql`.
//!
//! | Module | Job |
//! |---|---|
//! | `file`, `options` | which file a name means, its format, and what the user has said about it |
//! | `delimited`, `workbook` | CSV and sheets as records of text |
//! | `grid` | which of those records are the table: its header, its rows and its footer |
//! | `typing` | which type a column of text has, and its values in that type |
//! | `json`, `sqlite`, `database` | rows that come as JSON objects |
//! | `columnar` | Parquet |
//! | `dataset` | any of these, or many files of one kind, as one table |
//! | `text`, `output` | batches as text, and where a command writes them |
//!
//! All of it reads through the script's own files, so its rights and budget hold. Workbooks and SQLite
//! files are read by libraries that cannot be limited, so those belong in a worker: see
//! [`TableFile::needs_worker`].

mod columnar;
mod database;
mod dataset;
mod delimited;
mod encoding;
mod file;
mod grid;
mod json;
mod options;
mod output;
mod package;
mod sqlite;
mod stored;
mod text;
pub mod typing;
mod workbook;

pub use columnar::{Bounds, Meaning, Pace, ParquetFile, Purpose, Scan, write_parquet};
pub use database::Testable;
pub use dataset::{Listing, Piece, Table, Types, Wanted, files_named};
pub use delimited::{CsvFile, Dialect};
pub use encoding::decoded;
pub use file::TableFile;
pub use grid::{TextTable, unique_names};
pub use options::{Options, closest};
pub use output::{Destination, OutputFormat};
pub use package::check_package;
pub use sqlite::table_names;
pub use stored::unreadable;
pub use text::{Batches, Grid, Rows, Speller, Syntax, type_name, zone};
pub use workbook::{Sheet, Workbook};
