//! A CSV file: its dialect, and the types that its columns seem to have.

use arrow_array::RecordBatch;
use mirage_runtime::Result;
use mirage_tables::{CsvFile, Listing, Table, TableFile, TextTable, Types};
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

/// What a preview has read of a file.
struct Sample {
    /// The batches that hold the rows to show.
    batches: Vec<RecordBatch>,
    /// Whether the file was read to its end, so that its count of rows is exact.
    is_whole: bool,
}

/// Reads the rows to show, and then enough to count or estimate the rest.
fn read_sample(table: &mut TextTable, size: Option<u64>) -> Result<Sample> {
    // A file that is not much larger than the sample is counted to its end.
    let is_small = size.is_some_and(|size| size <= 2 * COUNTED_BYTES);
    let mut batches = Vec::new();
    loop {
        let needs_rows = table.rows < PREVIEW_ROWS as u64;
        if !needs_rows && !is_small && table.bytes_read() >= COUNTED_BYTES {
            return Ok(Sample { batches, is_whole: false });
        }
        let Some(batch) = table.next_batch()? else {
            return Ok(Sample { batches, is_whole: true });
        };
        if needs_rows {
            batches.push(batch);
        }
    }
}

/// How many rows a file of `size` bytes has, judging by the part that has been read.
fn estimated_rows(table: &TextTable, size: Option<u64>) -> String {
    let Some(size) = size else {
        return format!("at least {} rows (an estimate)", table.rows);
    };
    let estimate = (table.rows as f64 * size as f64 / table.bytes_read() as f64) as u64;
    // Three significant digits are kept.
    let step = 10u64.pow(estimate.max(100).ilog10() - 2);
    format!("about {} rows (an estimate)", estimate / step * step)
}

pub(super) fn preview(file: TableFile) -> Result<String> {
    let mut csv = CsvFile::open(&file, file.stream()?)?;
    // The stored size of a compressed or UTF-16 file is not the size of its text.
    let is_plain = !view::is_compressed(&file.name) && !csv.encoding().starts_with("UTF-16");
    let size = if is_plain { file.found.stat.size } else { None };
    let sample = read_sample(&mut csv.table, size)?;

    let table = &csv.table;
    let rows =
        if sample.is_whole { counted(table.rows, "row") } else { estimated_rows(table, size) };
    let empty = if sample.is_whole && table.empty_rows > 0 {
        format!(", {} left out", counted(table.empty_rows, "empty row"))
    } else {
        String::new()
    };
    let fields = table.schema.fields();
    let width = counted(fields.len() as u64, "column");
    let columns = dialect_and_columns(&csv, file, Types::Glimpsed)?;
    let shown = first_rows(fields, &sample.batches)?;
    Ok(format!("CSV: {rows}, {width}{empty}\n{columns}{shown}"))
}
