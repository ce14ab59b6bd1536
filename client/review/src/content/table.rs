//! The rows and columns in which two tables differ.

use std::collections::HashMap;

use csv::StringRecord;
use mirage_sdk::{Errno, Error, Result};
use serde::Serialize;

use super::matching;

/// The most rows that are listed, and the most cells in all of them. The counts cover every row.
const MAX_LISTED_ROWS: usize = 1000;
const MAX_LISTED_CELLS: usize = 100_000;

/// A row or a column takes far more memory than its text, so the limit on bytes is not enough.
const MAX_ROWS: usize = 500_000;
const MAX_COLUMNS: usize = 2000;
const MAX_CELLS: usize = 5_000_000;

/// The names of the columns are printed again for each listed row.
const MAX_HEADER_BYTES: usize = 64 << 10;

/// How many values stand for a column that is added or removed.
const SAMPLE_SIZE: usize = 5;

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
pub struct Column {
    /// Its name, by which the two tables' columns are matched.
    pub name: String,
    /// What has become of it.
    pub change: ColumnChange,
    /// Its first values, if it is added or removed.
    pub sample: Vec<String>,
    #[serde(skip)]
    old_index: Option<usize>,
    #[serde(skip)]
    new_index: Option<usize>,
}

/// A row that is added, removed or changed. It has one cell for each of [`TableDiff::columns`], which is
/// `None` where its table lacks the column.
#[derive(Debug, Serialize)]
pub struct Row {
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
    pub columns: Vec<Column>,
    /// The column by which rows are matched. Without one, they are matched by their order.
    pub key: Option<String>,
    /// The first of the rows that differ.
    pub rows: Vec<Row>,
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

fn too_many(limit: usize, what: &str) -> Error {
    Errno::FileTooLarge.because(format_args!("it has over {limit} {what}"))
}

struct Table {
    names: StringRecord,
    rows: Vec<StringRecord>,
}

impl Table {
    fn parse(text: &str) -> Result<Self> {
        let invalid = |error: csv::Error| Errno::Invalid.because(error);
        let mut reader = csv::ReaderBuilder::new().flexible(true).from_reader(text.as_bytes());
        let names = reader.headers().map_err(invalid)?.clone();
        if names.len() > MAX_COLUMNS {
            return Err(too_many(MAX_COLUMNS, "columns"));
        }
        if names.as_slice().len() > MAX_HEADER_BYTES {
            return Err(too_many(MAX_HEADER_BYTES, "bytes in the names of its columns"));
        }
        let mut rows = Vec::new();
        for row in reader.records() {
            if rows.len() == MAX_ROWS {
                return Err(too_many(MAX_ROWS, "rows"));
            }
            if (rows.len() + 1) * names.len() > MAX_CELLS {
                return Err(too_many(MAX_CELLS, "cells"));
            }
            let row = row.map_err(invalid)?;
            if row.len() != names.len() {
                let why = format!("row {} does not have one cell for each column", rows.len() + 1);
                return Err(Errno::Invalid.because(why));
            }
            rows.push(row);
        }
        Ok(Self { names, rows })
    }

    fn sample(&self, column: usize) -> Vec<String> {
        self.rows.iter().take(SAMPLE_SIZE).map(|row| row[column].to_owned()).collect()
    }

    /// Every row, with only these columns.
    fn select(&self, columns: &[usize]) -> Vec<Vec<&str>> {
        self.rows.iter().map(|row| columns.iter().map(|&column| &row[column]).collect()).collect()
    }

    /// One row, with a cell for each of these columns.
    fn cells(
        &self,
        row: usize,
        columns: impl Iterator<Item = Option<usize>>,
    ) -> Vec<Option<String>> {
        columns.map(|column| Some(self.rows[row][column?].to_owned())).collect()
    }
}

fn match_columns(old: &Table, new: &Table) -> Vec<Column> {
    let mut old_indices: HashMap<_, _> = old.names.iter().zip(0..).collect();
    let mut is_kept = vec![false; old.names.len()];
    let mut columns = Vec::new();
    for (index, name) in new.names.iter().enumerate() {
        let old_index: Option<usize> = old_indices.remove(name);
        let (change, sample) = match old_index {
            Some(old_index) => {
                is_kept[old_index] = true;
                (ColumnChange::Kept, Vec::new())
            }
            None => (ColumnChange::Added, new.sample(index)),
        };
        columns.push(Column {
            name: name.into(),
            change,
            sample,
            old_index,
            new_index: Some(index),
        });
    }
    for (index, name) in old.names.iter().enumerate().filter(|&(index, _)| !is_kept[index]) {
        columns.push(Column {
            name: name.into(),
            change: ColumnChange::Removed,
            sample: old.sample(index),
            old_index: Some(index),
            new_index: None,
        });
    }
    columns
}

impl TableDiff {
    /// Compares two texts of CSV, each with a header. An empty text is a table with nothing in it.
    pub(super) fn between(before: &str, after: &str) -> Result<Self> {
        let old = Table::parse(before)?;
        let new = Table::parse(after)?;
        let mut diff = Self { columns: match_columns(&old, &new), ..Self::default() };
        let (old_kept, new_kept): (Vec<_>, Vec<_>) =
            diff.columns.iter().filter_map(|column| column.old_index.zip(column.new_index)).unzip();
        diff.columns_reordered = !old_kept.is_sorted();

        let old_rows = old.select(&old_kept);
        let new_rows = new.select(&new_kept);
        let pairs = match matching::by_key(&old_rows, &new_rows) {
            Some(pairs) => {
                diff.key = new_kept.first().map(|&index| new.names[index].to_owned());
                pairs
            }
            None => matching::by_order(&old_rows, &new_rows),
        };
        diff.rows_reordered = !pairs.iter().filter_map(|&(from, to)| to.and(from)).is_sorted();

        let most_listed = MAX_LISTED_ROWS.min(MAX_LISTED_CELLS / diff.columns.len().max(1));
        for (from, to) in pairs {
            match (from, to) {
                (Some(from), Some(to)) if old_rows[from] == new_rows[to] => continue,
                (Some(_), Some(_)) => diff.changed += 1,
                (Some(_), None) => diff.removed += 1,
                (None, _) => diff.added += 1,
            }
            if diff.rows.len() < most_listed {
                let columns = &diff.columns;
                diff.rows.push(Row {
                    number: to.or(from).unwrap_or_default() + 1,
                    before: from.map(|row| old.cells(row, columns.iter().map(|it| it.old_index))),
                    after: to.map(|row| new.cells(row, columns.iter().map(|it| it.new_index))),
                });
            }
        }
        Ok(diff)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(before: &str, after: &str) -> Vec<String> {
        TableDiff::between(before, after).unwrap().to_string().lines().map(String::from).collect()
    }

    #[test]
    fn rows_with_a_key_are_matched_wherever_they_move() {
        let expected = [
            "@@ rows: 0 added, 0 removed, 1 changed, in another order @@",
            "-row 1: id=2 v=b",
            "+row 1: id=2 v=B",
        ];
        assert_eq!(lines("id,v\n1,a\n2,b\n", "id,v\n2,B\n1,a\n"), expected);
    }

    #[test]
    fn rows_with_no_key_are_matched_by_their_order() {
        let expected = [
            "@@ rows: 1 added, 0 removed, 1 changed @@",
            "-row 2: n=2",
            "+row 2: n=5",
            "+row 4: k=c n=9",
        ];
        assert_eq!(lines("k,n\na,1\na,2\nb,3\n", "k,n\na,1\na,5\nb,3\nc,9\n"), expected);
    }

    #[test]
    fn tables_with_no_column_in_common_have_no_row_in_common() {
        let diff = TableDiff::between("a\n1\n2\n", "b\n1\n").unwrap();
        assert_eq!([diff.added, diff.removed, diff.changed], [1, 2, 0]);
    }

    #[test]
    fn a_table_with_too_many_columns_is_refused() {
        assert!(TableDiff::between("", &"a,".repeat(MAX_COLUMNS - 1)).is_ok());
        assert!(TableDiff::between("", &"a,".repeat(MAX_COLUMNS)).is_err());
    }

    #[test]
    fn a_table_with_very_long_names_or_too_many_cells_is_refused() {
        let refusal = |text: &str| TableDiff::between("", text).unwrap_err().to_string();
        assert!(refusal(&"a".repeat(MAX_HEADER_BYTES + 1)).contains("names of its columns"));
        let line = ",".repeat(MAX_COLUMNS - 1) + "\n";
        assert!(refusal(&line.repeat(MAX_CELLS / MAX_COLUMNS + 2)).contains("cells"));
    }

    #[test]
    fn a_cell_cannot_forge_a_line() {
        let found = lines("id,v\n1,a\n", "id,v\n1,\"x\n+row 9: \"\"\"\n");
        assert_eq!(found[2..], [r#"+row 1: id=1 v="x\n+row 9: \"""#]);
    }
}
