//! Finding the rows and columns in which two tables differ.

use std::collections::HashMap;

use csv::StringRecord;
use mirage_types::{ColumnChange, Errno, Error, Result, TableColumn, TableDiff, TableRow};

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

/// A column, with its index in each table that has it.
struct Matched {
    column: TableColumn,
    old_index: Option<usize>,
    new_index: Option<usize>,
}

fn match_columns(old: &Table, new: &Table) -> Vec<Matched> {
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
        let column = TableColumn { name: name.into(), change, sample };
        columns.push(Matched { column, old_index, new_index: Some(index) });
    }
    for (index, name) in old.names.iter().enumerate().filter(|&(index, _)| !is_kept[index]) {
        let sample = old.sample(index);
        let column = TableColumn { name: name.into(), change: ColumnChange::Removed, sample };
        columns.push(Matched { column, old_index: Some(index), new_index: None });
    }
    columns
}

/// Compares two texts of CSV, each with a header. An empty text is a table with nothing in it.
pub(super) fn between(before: &str, after: &str) -> Result<TableDiff> {
    let old = Table::parse(before)?;
    let new = Table::parse(after)?;
    let columns = match_columns(&old, &new);
    let (old_kept, new_kept): (Vec<_>, Vec<_>) =
        columns.iter().filter_map(|column| column.old_index.zip(column.new_index)).unzip();
    let mut diff = TableDiff { columns_reordered: !old_kept.is_sorted(), ..TableDiff::default() };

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

    let most_listed = MAX_LISTED_ROWS.min(MAX_LISTED_CELLS / columns.len().max(1));
    for (from, to) in pairs {
        match (from, to) {
            (Some(from), Some(to)) if old_rows[from] == new_rows[to] => continue,
            (Some(_), Some(_)) => diff.changed += 1,
            (Some(_), None) => diff.removed += 1,
            (None, _) => diff.added += 1,
        }
        if diff.rows.len() < most_listed {
            diff.rows.push(TableRow {
                number: to.or(from).unwrap_or_default() + 1,
                before: from.map(|row| old.cells(row, columns.iter().map(|it| it.old_index))),
                after: to.map(|row| new.cells(row, columns.iter().map(|it| it.new_index))),
            });
        }
    }
    diff.columns = columns.into_iter().map(|matched| matched.column).collect();
    Ok(diff)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(before: &str, after: &str) -> Vec<String> {
        between(before, after).unwrap().to_string().lines().map(String::from).collect()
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
        let diff = between("a\n1\n2\n", "b\n1\n").unwrap();
        assert_eq!([diff.added, diff.removed, diff.changed], [1, 2, 0]);
    }

    #[test]
    fn a_table_with_too_many_columns_is_refused() {
        assert!(between("", &"a,".repeat(MAX_COLUMNS - 1)).is_ok());
        assert!(between("", &"a,".repeat(MAX_COLUMNS)).is_err());
    }

    #[test]
    fn a_table_with_very_long_names_or_too_many_cells_is_refused() {
        let refusal = |text: &str| between("", text).unwrap_err().to_string();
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
