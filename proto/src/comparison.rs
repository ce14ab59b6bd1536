//! The differences of tables and documents on the wire.

use mirage_types::{ColumnChange, ContentDiff, TableColumn, TableDiff, TableRow};

use crate::{
    converted,
    v1::{self, compare_response::Difference},
};

impl From<TableColumn> for v1::TableColumn {
    fn from(TableColumn { name, change, sample }: TableColumn) -> Self {
        let change = match change {
            ColumnChange::Kept => v1::ColumnChange::Kept,
            ColumnChange::Added => v1::ColumnChange::Added,
            ColumnChange::Removed => v1::ColumnChange::Removed,
        };
        Self { name, change: change.into(), sample }
    }
}

impl From<v1::TableColumn> for TableColumn {
    fn from(column: v1::TableColumn) -> Self {
        let change = match column.change() {
            v1::ColumnChange::Kept | v1::ColumnChange::Unspecified => ColumnChange::Kept,
            v1::ColumnChange::Added => ColumnChange::Added,
            v1::ColumnChange::Removed => ColumnChange::Removed,
        };
        Self { name: column.name, change, sample: column.sample }
    }
}

impl From<TableRow> for v1::TableRow {
    fn from(TableRow { number, before, after }: TableRow) -> Self {
        let side = |cells: Vec<Option<String>>| v1::TableCells {
            values: cells.into_iter().map(Option::unwrap_or_default).collect(),
        };
        Self { number: number as u64, before: before.map(side), after: after.map(side) }
    }
}

/// One side of a row, whose table does not have the columns that are `lacking`.
fn cells(
    side: v1::TableCells,
    columns: &[TableColumn],
    lacking: ColumnChange,
) -> Vec<Option<String>> {
    let mut values = side.values.into_iter();
    columns.iter().map(|column| values.next().filter(|_| column.change != lacking)).collect()
}

impl From<TableDiff> for v1::TableDiff {
    fn from(diff: TableDiff) -> Self {
        Self {
            columns: converted(diff.columns),
            key: diff.key,
            rows: converted(diff.rows),
            added: diff.added as u64,
            removed: diff.removed as u64,
            changed: diff.changed as u64,
            rows_reordered: diff.rows_reordered,
            columns_reordered: diff.columns_reordered,
        }
    }
}

impl From<v1::TableDiff> for TableDiff {
    fn from(diff: v1::TableDiff) -> Self {
        let columns: Vec<TableColumn> = converted(diff.columns);
        let row = |row: v1::TableRow| TableRow {
            number: row.number as usize,
            before: row.before.map(|side| cells(side, &columns, ColumnChange::Added)),
            after: row.after.map(|side| cells(side, &columns, ColumnChange::Removed)),
        };
        Self {
            rows: diff.rows.into_iter().map(row).collect(),
            columns,
            key: diff.key,
            added: diff.added as usize,
            removed: diff.removed as usize,
            changed: diff.changed as usize,
            rows_reordered: diff.rows_reordered,
            columns_reordered: diff.columns_reordered,
        }
    }
}

impl From<ContentDiff> for v1::CompareResponse {
    fn from(diff: ContentDiff) -> Self {
        let (difference, notes) = match diff {
            ContentDiff::Table { table, notes } => (Difference::Table(table.into()), notes),
            ContentDiff::Document { hunks, notes } => (Difference::Hunks(hunks), notes),
            ContentDiff::Skipped { reason } => (Difference::Skipped(reason), Vec::new()),
        };
        Self { difference: Some(difference), notes }
    }
}

impl From<v1::CompareResponse> for ContentDiff {
    fn from(v1::CompareResponse { difference, notes }: v1::CompareResponse) -> Self {
        match difference {
            Some(Difference::Table(table)) => Self::Table { table: table.into(), notes },
            Some(Difference::Hunks(hunks)) => Self::Document { hunks, notes },
            Some(Difference::Skipped(reason)) => Self::Skipped { reason },
            None => {
                Self::Skipped { reason: "this client does not know the server's answer".into() }
            }
        }
    }
}
