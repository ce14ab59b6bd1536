//! A Parquet file, as its footer describes it.

use std::{cmp::Ordering, collections::BTreeSet};

use arrow_array::ArrayRef;
use arrow_schema::Field;
use mirage_runtime::{Budget, Result};
use mirage_tables::{Bounds, Grid, ParquetFile, Speller, type_name};

use super::parts::{LONGEST_CELL, PREVIEW_ROWS, columns, counted, first_rows};
use crate::{query::Scale, render::parquet_batches};

/// `@schema` lists this many row groups.
const LISTED_GROUPS: usize = 50;

fn parquet_size(file: &ParquetFile) -> String {
    format!(
        "Parquet: {}, {}",
        counted(file.rows(), "row"),
        counted(file.fields.len() as u64, "column")
    )
}

pub(super) fn preview(file: ParquetFile) -> Result<String> {
    let size = parquet_size(&file);
    let fields = file.fields.clone();
    let types: Vec<_> = fields.iter().map(|field| type_name(field)).collect();
    let mut next_batch = parquet_batches(file, PREVIEW_ROWS as u64)?;
    let mut batches = Vec::new();
    while let Some(batch) = next_batch()? {
        batches.push(batch);
    }
    Ok(format!("{size}\n\n{}{}", columns(&fields, "type", &types), first_rows(&fields, &batches)?))
}

/// The least or the greatest of the row groups' bounds. It is empty unless each row group that has
/// values gives a bound.
fn extreme(
    field: &Field,
    bounds: &ArrayRef,
    has_values: &[bool],
    wanted: Ordering,
) -> Result<String> {
    let speller = Speller::new(field, bounds)?;
    let scale = Scale::of(field);
    let mut best_group = None;
    let mut best_text = Vec::new();
    for group in 0..bounds.len() {
        if has_values.get(group) != Some(&true) {
            continue;
        }
        if speller.is_null(group) {
            return Ok(String::new());
        }
        let mut text = Vec::new();
        speller.plain(group, &mut text)?;
        if best_group.is_none() || scale.compare(&text, &best_text) == Some(wanted) {
            best_group = Some(group);
            best_text = text;
        }
    }
    match best_group {
        Some(group) => speller.shown(group, LONGEST_CELL),
        None => Ok(String::new()),
    }
}

/// How many nulls a column has, if every row group says.
fn null_count(bounds: &Bounds) -> Option<u64> {
    let mut total: u64 = 0;
    for &nulls in &bounds.nulls {
        total = total.checked_add(nulls?)?;
    }
    Some(total)
}

/// A line for each column, with its type and its statistics.
fn column_list(file: &ParquetFile) -> Result<String> {
    let mut grid = Grid::default();
    grid.push(["column", "type", "nulls", "min", "max"]);
    for (index, field) in file.fields.iter().enumerate() {
        Budget::check_current()?;
        let mut line = vec![field.name().clone(), type_name(field)];
        if let Some(bounds) = file.bounds(index) {
            let mut has_values = Vec::new();
            for (nulls, group) in bounds.nulls.iter().zip(file.metadata.row_groups()) {
                has_values.push(nulls.unwrap_or(0) < group.num_rows() as u64);
            }
            line.push(null_count(&bounds).map(|count| count.to_string()).unwrap_or_default());
            line.push(extreme(field, &bounds.least, &has_values, Ordering::Less)?);
            line.push(extreme(field, &bounds.greatest, &has_values, Ordering::Greater)?);
        }
        grid.push(line);
    }
    Ok(grid.text())
}

/// A line for each of the first row groups, and a count of the others.
fn row_group_list(file: &ParquetFile) -> String {
    let groups = file.metadata.row_groups();
    let mut grid = Grid::default();
    grid.push(["row group", "rows", "bytes", "codec"]);
    for (index, group) in groups.iter().enumerate().take(LISTED_GROUPS) {
        let mut bytes: i64 = 0;
        let mut codecs = BTreeSet::new();
        for chunk in group.columns() {
            bytes = bytes.saturating_add(chunk.compressed_size());
            codecs.insert(format!("{:?}", chunk.compression_codec()).to_lowercase());
        }
        let codecs = Vec::from_iter(codecs).join(", ");
        grid.push([index.to_string(), group.num_rows().to_string(), bytes.to_string(), codecs]);
    }
    let mut text = grid.text();
    if groups.len() > LISTED_GROUPS {
        text += &format!("and {} more\n", groups.len() - LISTED_GROUPS);
    }
    text
}

pub(super) fn schema(file: &ParquetFile) -> Result<String> {
    let size = parquet_size(file);
    let group_count = counted(file.metadata.row_groups().len() as u64, "row group");
    let columns = column_list(file)?;
    let groups = row_group_list(file);
    Ok(format!("{size}, {group_count}\n\n{columns}\n{groups}"))
}
