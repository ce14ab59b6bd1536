//! What has changed in a file whose bytes say little: the rows of a table, the text of a document, or
//! an image. Tables and documents are read through the views `@csv` and `@text`, so nothing here knows a
//! file format but CSV.

mod difference;
mod matching;
mod sides;
mod table;
mod table_text;

pub use difference::{Content, ContentKind};
pub(crate) use sides::Side;
pub use sides::Sides;
pub use table::{Column, ColumnChange, Row, TableDiff};
