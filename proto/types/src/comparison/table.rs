//! The rows and columns in which two tables differ.

use serde::Serialize;

/// What has become of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnChange {
    /// Both tables have it.
    Kept,
    /// Only the new table has it.
    Added,
    /// Only the old table has it.
    Removed,
}

/// A column of either table.
#[derive(Debug, Serialize)]
pub struct TableColumn {
    /// Its name, by which the two tables' columns are matched.
    pub name: String,
    /// What has become of it.
    pub change: ColumnChange,
    /// Its first values, if it is added or removed.
    pub sample: Vec<String>,
}

/// A row that is added, removed or changed. It has one cell for each of [`TableDiff::columns`], which is
/// `None` where its table lacks the column.
#[derive(Debug, Serialize)]
pub struct TableRow {
    /// Its number, from 1 below the header: in the new table, unless it is removed.
    pub number: usize,
    /// Its cells in the old table, unless it is added.
    pub before: Option<Vec<Option<String>>>,
    /// Its cells in the new table, unless it is removed.
    pub after: Option<Vec<Option<String>>>,
}

/// How two tables differ. A row counts as changed only if it differs in a column that both have.
#[derive(Debug, Default, Serialize)]
pub struct TableDiff {
    /// The new table's columns, and then the removed ones.
    pub columns: Vec<TableColumn>,
    /// The column by which rows are matched. Without one, they are matched by their order.
    pub key: Option<String>,
    /// The first of the rows that differ.
    pub rows: Vec<TableRow>,
    /// How many rows are added.
    pub added: usize,
    /// How many rows are removed.
    pub removed: usize,
    /// How many rows are changed.
    pub changed: usize,
    /// Whether the rows that both have are in another order.
    pub rows_reordered: bool,
    /// Whether the columns that both have are in another order.
    pub columns_reordered: bool,
}
