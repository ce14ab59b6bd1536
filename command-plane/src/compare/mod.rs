//! Comparing the rows of tables and the text of documents. Both are read through the views `@csv` and `@text`,
//! so nothing here knows a file format but CSV.

mod matching;
mod sides;
mod table;
mod text;

pub(crate) use sides::compare;
