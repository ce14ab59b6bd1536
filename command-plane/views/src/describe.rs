//! `@preview` and `@schema`.

use std::{cmp::Ordering, collections::BTreeSet};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Field, Fields};
use mirage_runtime::{Budget, Result};

use crate::{
    columnar::ParquetFile,
    delimited::{CsvFile, infer_types},
    query::Scale,
    stream::Batches,
    text::{Grid, Speller, type_name},
};

const PREVIEW_ROWS: usize = 20;

/// A longer cell is cut, and ends in an ellipsis.
const LONGEST_CELL: usize = 60;

/// The rows of a CSV file are counted this far, and estimated from there.
const COUNTED_BYTES: u64 = 1 << 20;

/// `@schema` lists this many row groups.
const LISTED_GROUPS: usize = 50;

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn cell(speller: &Speller<'_>, row: usize) -> Result<String> {
    let mut text = Vec::new();
    if speller.is_null(row) {
        speller.json(row, &mut text)?
    } else {
        speller.plain(row, &mut text)?
    }
    let text = String::from_utf8_lossy(&text);
    Ok(match text.char_indices().nth(LONGEST_CELL) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into_owned(),
    })
}

fn columns<T: AsRef<str>>(fields: &Fields, heading: &str, types: &[T]) -> String {
    let mut grid = Grid::default();
    grid.push(["column", heading]);
    fields.iter().zip(types).for_each(|(field, kind)| grid.push([field.name(), kind.as_ref()]));
    grid.text()
}

fn first_rows(fields: &Fields, batches: &[RecordBatch]) -> Result<String> {
    let mut grid = Grid::default();
    let mut shown = 0;
    grid.push(fields.iter().map(|field| field.name()));
    for batch in batches {
        let spellers = Speller::columns(batch)?;
        for row in 0..batch.num_rows().min(PREVIEW_ROWS - shown) {
            Budget::check_current()?;
            grid.push(spellers.iter().map(|it| cell(it, row)).collect::<Result<Vec<_>>>()?);
            shown += 1;
        }
    }
    Ok(match shown {
        0 => String::new(),
        _ => format!("\nFirst {}:\n{}", counted(shown as u64, "row"), grid.text()),
    })
}

fn parquet_size(file: &ParquetFile) -> String {
    format!(
        "Parquet: {}, {}",
        counted(file.rows(), "row"),
        counted(file.fields.len() as u64, "column")
    )
}

pub(crate) fn parquet_preview(file: ParquetFile) -> Result<String> {
    let size = parquet_size(&file);
    let fields = file.fields.clone();
    let types: Vec<_> = fields.iter().map(|field| type_name(field)).collect();
    let mut batches = Batches::of_parquet(file, PREVIEW_ROWS as u64)?;
    let batches = std::iter::from_fn(|| batches.next().transpose()).collect::<Result<Vec<_>>>()?;
    Ok(format!("{size}\n\n{}{}", columns(&fields, "type", &types), first_rows(&fields, &batches)?))
}

/// The least or the greatest of the row groups' bounds, if each that has values gives one.
fn extreme(
    field: &Field,
    bounds: &ArrayRef,
    has_values: &[bool],
    wanted: Ordering,
) -> Result<String> {
    let speller = Speller::new(field, bounds)?;
    let scale = Scale::of(field);
    let mut best: Option<(usize, Vec<u8>)> = None;
    for group in (0..bounds.len()).filter(|&group| has_values.get(group) == Some(&true)) {
        if speller.is_null(group) {
            return Ok(String::new());
        }
        let mut text = Vec::new();
        speller.plain(group, &mut text)?;
        if best.as_ref().is_none_or(|(_, best)| scale.compare(&text, best) == Some(wanted)) {
            best = Some((group, text));
        }
    }
    best.map_or(Ok(String::new()), |(group, _)| cell(&speller, group))
}

pub(crate) fn parquet_schema(file: &ParquetFile) -> Result<String> {
    let groups = file.metadata.row_groups();
    let mut grid = Grid::default();
    grid.push(["column", "type", "nulls", "min", "max"]);
    for (index, field) in file.fields.iter().enumerate() {
        Budget::check_current()?;
        let mut line = vec![field.name().clone(), type_name(field)];
        if let Some(bounds) = file.bounds(index) {
            let pairs = bounds.nulls.iter().zip(groups);
            let has_values: Vec<_> =
                pairs.map(|(nulls, group)| nulls.unwrap_or(0) < group.num_rows() as u64).collect();
            let nulls = bounds.nulls.iter().try_fold(0u64, |sum, nulls| sum.checked_add((*nulls)?));
            line.push(nulls.map(|nulls| nulls.to_string()).unwrap_or_default());
            line.push(extreme(field, &bounds.least, &has_values, Ordering::Less)?);
            line.push(extreme(field, &bounds.greatest, &has_values, Ordering::Greater)?);
        }
        grid.push(line);
    }
    let mut list = Grid::default();
    list.push(["row group", "rows", "bytes", "codec"]);
    for (index, group) in groups.iter().enumerate().take(LISTED_GROUPS) {
        let chunks = || group.columns().iter();
        let bytes = chunks().map(|it| it.compressed_size()).fold(0, i64::saturating_add);
        let codecs: BTreeSet<_> =
            chunks().map(|it| format!("{:?}", it.compression_codec()).to_lowercase()).collect();
        let codecs = Vec::from_iter(codecs).join(", ");
        list.push([index.to_string(), group.num_rows().to_string(), bytes.to_string(), codecs]);
    }
    let rest = match groups.len().saturating_sub(LISTED_GROUPS) {
        0 => String::new(),
        rest => format!("and {rest} more\n"),
    };
    let size = parquet_size(file);
    let count = counted(groups.len() as u64, "row group");
    Ok(format!("{size}, {count}\n\n{}\n{}{rest}", grid.text(), list.text()))
}

/// The dialect, and the columns with the types that the rows of `first` suggest.
fn csv_columns(file: &CsvFile, first: Option<&RecordBatch>) -> String {
    let separator = match file.separator() {
        b'\t' => "tab".to_owned(),
        other => format!("'{}'", other.escape_ascii()),
    };
    let header =
        file.header_line.map_or("no header".to_owned(), |it| format!("header on line {it}"));
    let fields = file.schema.fields();
    let encoding = file.encoding.name();
    let columns = columns(fields, "inferred type", &infer_types(fields.len(), first));
    format!(
        "Dialect: separator {separator}, quote '\"', encoding {encoding}, {header}\n\n{columns}"
    )
}

pub(crate) fn csv_schema(mut file: CsvFile) -> Result<String> {
    let first = file.next()?;
    let width = file.schema.fields().len() as u64;
    Ok(format!("CSV: {}\n{}", counted(width, "column"), csv_columns(&file, first.as_ref())))
}

pub(crate) fn csv_preview(mut file: CsvFile, size: Option<u64>) -> Result<String> {
    let mut batches = Vec::new();
    let mut is_whole = false;
    // What is left of a file that is nearly read is counted too.
    let far_enough =
        if size.is_some_and(|size| size <= 2 * COUNTED_BYTES) { u64::MAX } else { COUNTED_BYTES };
    while !is_whole && (file.rows < PREVIEW_ROWS as u64 || file.bytes_used() < far_enough) {
        let is_shown = file.rows < PREVIEW_ROWS as u64;
        let batch = file.next()?;
        is_whole = batch.is_none();
        batches.extend(batch.filter(|_| is_shown));
    }
    let rows = match size {
        _ if is_whole => counted(file.rows, "row"),
        Some(size) => {
            let estimate = (file.rows as f64 * size as f64 / file.bytes_used() as f64) as u64;
            let step = 10u64.pow(estimate.max(100).ilog10() - 2);
            format!("about {} rows (an estimate)", estimate / step * step)
        }
        None => format!("at least {} rows (an estimate)", file.rows),
    };
    let empty = match file.empty_rows {
        count if count > 0 && is_whole => format!(", {} left out", counted(count, "empty row")),
        _ => String::new(),
    };
    let fields = file.schema.fields();
    let width = counted(fields.len() as u64, "column");
    let columns = csv_columns(&file, batches.first());
    Ok(format!("CSV: {rows}, {width}{empty}\n{columns}{}", first_rows(fields, &batches)?))
}
