//! What the descriptions of all formats share.

use arrow_array::RecordBatch;
use arrow_schema::Fields;
use mirage_runtime::Result;
use mirage_tables::{Grid, Table};

pub(super) const PREVIEW_ROWS: usize = 20;

/// A longer cell is cut, and ends in an ellipsis.
pub(super) const LONGEST_CELL: usize = 60;

/// The last line of `@schema`, for formats whose `@jsonl` does not have the types that are listed.
pub(super) const ABOUT_TYPED: &str =
    "\nIn @jsonl, text stays text. @typed gives the rows with these types, as `sql` reads them.\n";

pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(super) fn columns<T: AsRef<str>>(fields: &Fields, heading: &str, types: &[T]) -> String {
    let mut grid = Grid::default();
    grid.push(["column", heading]);
    for (field, kind) in fields.iter().zip(types) {
        grid.push([field.name(), kind.as_ref()]);
    }
    grid.text()
}

/// A table's columns with their types, and notes on the types that are in doubt.
pub(super) fn typed_columns(table: &Table, heading: &str) -> String {
    let fields = table.schema.fields();
    let types: Vec<_> = (0..fields.len()).map(|column| table.type_name(column)).collect();
    let remarks: String = table.remarks().map(|remark| format!("Note: {remark}\n")).collect();
    columns(fields, heading, &types) + &remarks
}

pub(super) fn first_rows(fields: &Fields, batches: &[RecordBatch]) -> Result<String> {
    let mut grid = Grid::default();
    let mut shown = 0;
    grid.push(fields.iter().map(|field| field.name()));
    for batch in batches {
        let count = batch.num_rows().min(PREVIEW_ROWS - shown);
        grid.push_rows(&batch.slice(0, count), LONGEST_CELL)?;
        shown += count;
    }
    if shown == 0 {
        return Ok(String::new());
    }
    Ok(format!("\nFirst {}:\n{}", counted(shown as u64, "row"), grid.text()))
}
