//! Any other table: a sheet, JSON, a database's table, or a directory of files.

use std::sync::Arc;

use mirage_runtime::Result;
use mirage_tables::{Listing, Table, TableFile, Types};
use mirage_types::view::Format;

use super::parts::{ABOUT_TYPED, PREVIEW_ROWS, counted, first_rows, typed_columns};
use crate::render::{is_parquet, table_batches};

/// A preview counts up to this many rows.
const COUNTED_ROWS: u64 = 20_000;

fn kind(file: &TableFile, listing: &Listing) -> String {
    match file.format {
        Some(Format::Workbook) => "Sheet".to_owned(),
        Some(Format::Sqlite) => "SQLite table".to_owned(),
        Some(_) => "JSON".to_owned(),
        None if file.found.scheme == "postgres" => "PostgreSQL table".to_owned(),
        None if file.found.scheme == "mysql" => "MySQL table".to_owned(),
        None if file.is_in_database() => "MongoDB collection".to_owned(),
        None => format!("Dataset of {}", counted(listing.files().len() as u64, "file")),
    }
}

/// How many rows a table has, if the footers of all its files say.
fn known_rows(table: &Table) -> Option<u64> {
    let mut total: u64 = 0;
    for piece in table.pieces() {
        total = total.checked_add(table.rows(piece)?)?;
    }
    Some(total)
}

pub(super) fn schema(file: TableFile) -> Result<String> {
    let listing = Listing::of(file.clone())?;
    let kind = kind(&file, &listing);
    let about_typed = if is_parquet(&listing) { "" } else { ABOUT_TYPED };
    let table = Table::open(listing, Types::Inferred)?;
    let rows = match known_rows(&table) {
        Some(rows) => counted(rows, "row") + ", ",
        None => String::new(),
    };
    let width = counted(table.schema.fields().len() as u64, "column");
    Ok(format!("{kind}: {rows}{width}\n\n{}{about_typed}", typed_columns(&table, "type")))
}

pub(super) fn preview(file: TableFile) -> Result<String> {
    let listing = Listing::of(file.clone())?;
    let kind = kind(&file, &listing);
    let typed = Arc::new(Table::open(listing.clone(), Types::Glimpsed)?);
    let known = known_rows(&typed);
    // Without footers, the rows are read as text, so that a wrongly guessed type cannot fail the preview.
    let table =
        if known.is_some() { typed.clone() } else { Arc::new(Table::open(listing, Types::Text)?) };
    let fields = table.schema.fields();
    let enough = if known.is_some() { PREVIEW_ROWS as u64 } else { COUNTED_ROWS };
    let mut next_batch = table_batches(&table, (0..fields.len()).collect(), Some(enough))?;
    let mut batches = Vec::new();
    let mut seen = 0;
    while seen < enough
        && let Some(batch) = next_batch()?
    {
        let needs_rows = seen < PREVIEW_ROWS as u64;
        seen += batch.num_rows() as u64;
        if needs_rows {
            batches.push(batch);
        }
    }
    let rows = match known {
        Some(rows) => counted(rows, "row"),
        None if seen < enough => counted(seen, "row"),
        None => format!("at least {enough} rows"),
    };
    let width = counted(fields.len() as u64, "column");
    Ok(format!(
        "{kind}: {rows}, {width}\n\n{}{}",
        typed_columns(&typed, "type"),
        first_rows(fields, &batches)?
    ))
}
