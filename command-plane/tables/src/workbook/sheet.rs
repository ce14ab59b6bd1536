//! The filled cells of one sheet.

use std::{collections::BTreeMap, sync::Arc};

use calamine::Dimensions;
use mirage_runtime::Result;

use crate::{
    TableFile,
    grid::{Kind, Record, RecordSource, TextTable},
    stored::unreadable,
};

/// The most cells between the corners of a sheet, filled or not.
const MAX_CELLS: u64 = 200_000_000;

/// A sheet's filled cells, by row and column from 0.
#[derive(Default)]
pub struct Sheet {
    rows: BTreeMap<u32, Vec<(u32, Box<str>)>>,
    first_column: u32,
    width: u32,
}

impl Sheet {
    pub(super) fn set(&mut self, (row, column): (u32, u32), text: String) {
        if text.is_empty() {
            return;
        }
        let cells = self.rows.entry(row).or_default();
        match cells.binary_search_by_key(&column, |&(column, _)| column) {
            Ok(index) => cells[index].1 = text.into(),
            Err(index) => cells.insert(index, (column, text.into())),
        }
    }

    fn get(&self, (row, column): (u32, u32)) -> Option<&str> {
        let cells = self.rows.get(&row)?;
        Some(&cells[cells.binary_search_by_key(&column, |&(column, _)| column).ok()?].1)
    }

    /// A label that is merged over several rows belongs to each. A number would then be counted again.
    pub(super) fn repeat_merged_labels(&mut self, merged: &[Dimensions]) {
        for area in merged.iter().filter(|area| area.start.0 < area.end.0) {
            let Some(label) = self.get(area.start).filter(|it| Kind::of(it) != Kind::Number) else {
                continue;
            };
            let label = label.to_owned();
            let below = self.rows.range(area.start.0 + 1..=area.end.0).map(|(&row, _)| row);
            for row in below.collect::<Vec<_>>() {
                self.set((row, area.start.1), label.clone());
            }
        }
    }

    /// Finds its corners, once all cells are set.
    pub(super) fn finish(mut self, name: &str) -> Result<Self> {
        let ends = self.rows.values().filter_map(|cells| Some((cells.first()?.0, cells.last()?.0)));
        let Some((first, last)) = ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))) else {
            return Ok(self);
        };
        let width = u64::from(last - first) + 1;
        let height = self.rows.keys().next_back().map_or(0, |&row| u64::from(row) + 1);
        if width.saturating_mul(height) > MAX_CELLS {
            return Err(unreadable(format_args!(
                "sheet '{name}' spans {height} rows and {width} columns, which is over {MAX_CELLS} cells"
            )));
        }
        self.first_column = first;
        self.width = width as u32;
        Ok(self)
    }

    /// Whether no cell is filled.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    fn spread<'a>(&self, cells: &'a [(u32, Box<str>)]) -> Vec<&'a str> {
        let mut row = vec![""; self.width as usize];
        for (column, text) in cells {
            row[(column - self.first_column) as usize] = text;
        }
        row
    }

    /// The rows that are not empty, all of one length, each with its number from 1.
    pub fn rows(&self) -> impl Iterator<Item = (u64, Vec<&str>)> {
        self.rows.iter().map(|(&row, cells)| (u64::from(row) + 1, self.spread(cells)))
    }

    /// The table on it.
    pub(crate) fn table(self: &Arc<Self>, file: &TableFile) -> Result<TextTable> {
        TextTable::open(
            file,
            Box::new(SheetRecords { sheet: self.clone(), row: 0, bytes: 0 }),
            None,
        )
    }
}

struct SheetRecords {
    sheet: Arc<Sheet>,
    row: u32,
    bytes: u64,
}

impl RecordSource for SheetRecords {
    fn read(&mut self, record: &mut Record) -> Result<bool> {
        let Some((&next, cells)) = self.sheet.rows.range(self.row..).next() else {
            return Ok(false);
        };
        *record = Record { line: u64::from(self.row) + 1, ..Record::default() };
        if next == self.row {
            self.sheet.spread(cells).into_iter().for_each(|text| record.push(text));
        }
        self.row += 1;
        self.bytes += record.text.len() as u64;
        Ok(true)
    }

    fn bytes_read(&self) -> u64 {
        self.bytes
    }
}
