//! How `mirage diff --content` prints the difference between two tables.

use std::fmt;

use super::{ColumnChange, TableDiff, TableRow};
use crate::Printable;

impl TableDiff {
    fn write_columns(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |change| self.columns.iter().filter(|column| column.change == change).count();
        let added = count(ColumnChange::Added);
        let removed = count(ColumnChange::Removed);
        if added + removed == 0 && !self.columns_reordered {
            return Ok(());
        }
        let order = if self.columns_reordered { ", in another order" } else { "" };
        writeln!(f, "@@ columns: {added} added, {removed} removed{order} @@")?;
        for column in &self.columns {
            let sign = match column.change {
                ColumnChange::Kept => continue,
                ColumnChange::Added => '+',
                ColumnChange::Removed => '-',
            };
            let values = Vec::from_iter(column.sample.iter().map(|value| quoted(value)));
            writeln!(f, "{sign}column {}, starting {}", quoted(&column.name), values.join(", "))?;
        }
        Ok(())
    }

    /// Writes one side of a row. Of a changed row, that is its key and the cells that differ.
    fn write_side(
        &self,
        f: &mut fmt::Formatter<'_>,
        label: fmt::Arguments<'_>,
        cells: &[Option<String>],
        other: Option<&[Option<String>]>,
    ) -> fmt::Result {
        write!(f, "{label}:")?;
        for (index, column) in self.columns.iter().enumerate() {
            let Some(value) = &cells[index] else { continue };
            let is_same = other.is_some_and(|other| other[index] == cells[index]);
            if !is_same || self.key.as_ref() == Some(&column.name) {
                write!(f, " {}={}", quoted(&column.name), quoted(value))?;
            }
        }
        writeln!(f)
    }

    fn write_rows(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { added, removed, changed, .. } = self;
        let differing = added + removed + changed;
        if differing == 0 && !self.rows_reordered {
            return Ok(());
        }
        let order = if self.rows_reordered { ", in another order" } else { "" };
        writeln!(f, "@@ rows: {added} added, {removed} removed, {changed} changed{order} @@")?;
        for TableRow { number, before, after } in &self.rows {
            if let Some(cells) = before {
                self.write_side(f, format_args!("-row {number}"), cells, after.as_deref())?;
            }
            if let Some(cells) = after {
                self.write_side(f, format_args!("+row {number}"), cells, before.as_deref())?;
            }
        }
        if differing > self.rows.len() {
            writeln!(f, "# only the first {} of {differing} rows are listed", self.rows.len())?;
        }
        Ok(())
    }
}

/// A name or a value as one word, which cannot pass for another cell or another line.
fn quoted(text: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "+-./:@_".contains(letter);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.to_owned();
    }
    format!("\"{}\"", Printable(&text.replace('\\', "\\\\").replace('"', "\\\"")))
}

/// Lines like those of a diff. There are none if the tables are the same.
impl fmt::Display for TableDiff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_columns(f)?;
        self.write_rows(f)
    }
}
