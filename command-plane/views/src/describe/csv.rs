//! A CSV file: its dialect, and the types that its columns seem to have.

use mirage_runtime::Result;
use mirage_tables::{CsvFile, Listing, Table, TableFile, Types};
use mirage_types::view;

use super::parts::{ABOUT_TYPED, PREVIEW_ROWS, counted, first_rows, typed_columns};

/// The rows are counted this far, and estimated from there.
const COUNTED_BYTES: u64 = 1 << 20;

fn dialect_and_columns(csv: &CsvFile, file: TableFile, types: Types) -> Result<String> {
    let separator = match csv.dialect.separator {
        b'\t' => "tab".to_owned(),
        other => format!("'{}'", other.escape_ascii()),
    };
    let quote = char::from(csv.dialect.quote);
    let header = match csv.table.header_line {
        Some(line) => format!("header on line {line}"),
        None => "no header".to_owned(),
    };
    let encoding = csv.encoding();
    let columns = typed_columns(&Table::open(Listing::of(file)?, types)?, "inferred type");
    Ok(format!(
        "Dialect: separator {separator}, quote '{quote}', encoding {encoding}, {header}\n\n{columns}"
    ))
}

pub(super) fn schema(file: TableFile) -> Result<String> {
    let csv = CsvFile::open(&file, file.stream()?)?;
    let width = counted(csv.table.schema.fields().len() as u64, "column");
    Ok(format!("CSV: {width}\n{}{ABOUT_TYPED}", dialect_and_columns(&csv, file, Types::Inferred)?))
}

pub(super) fn preview(file: TableFile) -> Result<String> {
    let mut csv = CsvFile::open(&file, file.stream()?)?;
    let is_plain = !view::is_compressed(&file.name) && !csv.encoding().starts_with("UTF-16");
    let size = file.found.stat.size.filter(|_| is_plain);
    let table = &mut csv.table;
    // What is left of a file that is nearly read is counted too.
    let is_small = size.is_some_and(|size| size <= 2 * COUNTED_BYTES);
    let mut batches = Vec::new();
    let mut is_whole = false;
    while !is_whole {
        let is_shown = table.rows < PREVIEW_ROWS as u64;
        if !is_shown && !is_small && table.bytes_read() >= COUNTED_BYTES {
            break;
        }
        let batch = table.next_batch()?;
        is_whole = batch.is_none();
        batches.extend(batch.filter(|_| is_shown));
    }
    let rows = match size {
        _ if is_whole => counted(table.rows, "row"),
        Some(size) => {
            let estimate = (table.rows as f64 * size as f64 / table.bytes_read() as f64) as u64;
            let step = 10u64.pow(estimate.max(100).ilog10() - 2);
            format!("about {} rows (an estimate)", estimate / step * step)
        }
        None => format!("at least {} rows (an estimate)", table.rows),
    };
    let empty = match table.empty_rows {
        count if count > 0 && is_whole => format!(", {} left out", counted(count, "empty row")),
        _ => String::new(),
    };
    let fields = table.schema.fields().clone();
    let width = counted(fields.len() as u64, "column");
    let columns = dialect_and_columns(&csv, file, Types::Glimpsed)?;
    Ok(format!("CSV: {rows}, {width}{empty}\n{columns}{}", first_rows(&fields, &batches)?))
}
