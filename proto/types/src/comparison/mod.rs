//! What has changed in a file whose bytes say little: the rows of a table, or the text of a document.

mod content;
mod table;
mod table_text;

pub use content::{ContentDiff, ContentKind};
pub use table::{ColumnChange, TableColumn, TableDiff, TableRow};
