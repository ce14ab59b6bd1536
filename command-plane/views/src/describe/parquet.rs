//! A Parquet file, as its footer describes it.

use std::{cmp::Ordering, collections::BTreeSet};

use arrow_array::ArrayRef;
use arrow_schema::Field;
use mirage_runtime::{Budget, Result};
use mirage_tables::{Grid, ParquetFile, Speller, type_name};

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
    let mut batches = parquet_batches(file, PREVIEW_ROWS as u64)?;
    let batches = std::iter::from_fn(|| batches().transpose()).collect::<Result<Vec<_>>>()?;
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
    best.map_or(Ok(String::new()), |(group, _)| speller.shown(group, LONGEST_CELL))
}

pub(super) fn schema(file: &ParquetFile) -> Result<String> {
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
