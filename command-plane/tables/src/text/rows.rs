//! Rows as CSV, TSV or JSON Lines.

use arrow_array::RecordBatch;
use arrow_schema::Fields;
use mirage_runtime::Result;
use serde::{Deserialize, Serialize};

use super::Speller;

/// Rows are spelled until there is about this much text.
const PIECE: usize = 256 << 10;

/// How a row is written as a line.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Syntax {
    /// With commas between its cells.
    Csv,
    /// CSV in which no cell is a formula.
    SpreadsheetCsv,
    /// CSV with tabs between its cells.
    Tsv,
    /// As a JSON object, in which a decimal is a string, since most readers would round it.
    Jsonl,
    /// The same, with decimals as numbers.
    TypedJsonl,
}

impl Syntax {
    fn is_json(self) -> bool {
        matches!(self, Self::Jsonl | Self::TypedJsonl)
    }

    fn separator(self) -> u8 {
        if self == Self::Tsv { b'\t' } else { b',' }
    }

    /// What comes before the rows.
    pub(crate) fn header(self, fields: &Fields) -> Vec<u8> {
        let mut out = Vec::new();
        for (index, field) in fields.iter().enumerate().filter(|_| !self.is_json()) {
            let start = out.len();
            out.extend_from_slice(field.name().as_bytes());
            self.protect(&mut out, start, true);
            out.push(if index + 1 == fields.len() { b'\n' } else { self.separator() });
        }
        out
    }

    /// Spells some rows from the front of `batch`, and leaves the rest in it.
    pub(crate) fn take_rows(self, batch: &mut RecordBatch) -> Result<Vec<u8>> {
        let mut out = Vec::with_capacity(PIECE / 4);
        let count = self.spell(batch, &mut out)?;
        *batch = batch.slice(count, batch.num_rows() - count);
        Ok(out)
    }

    fn spell(self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<usize> {
        let is_json = self.is_json();
        let mut columns =
            if is_json { vec![Speller::rows(batch)?] } else { Speller::columns(batch)? };
        if self == Self::TypedJsonl {
            columns.iter_mut().for_each(Speller::unquote_decimals);
        }
        let fields = batch.schema_ref().fields();
        let mut row = 0;
        while row < batch.num_rows() && out.len() < PIECE {
            for (index, column) in columns.iter().enumerate() {
                let start = out.len();
                if is_json {
                    column.json(row, out)?;
                } else {
                    column.plain(row, out)?;
                    // Quotes tell an empty string from a null, and a lone empty cell from an empty line.
                    let shows_empty =
                        columns.len() == 1 || fields[index].is_nullable() && !column.is_null(row);
                    if column.is_free_text() || out.len() == start {
                        self.protect(out, start, shows_empty);
                    }
                }
                out.push(self.separator());
            }
            out.pop();
            out.push(b'\n');
            row += 1;
        }
        Ok(row)
    }

    /// Makes the end of `out`, from `start`, read back as one cell.
    fn protect(self, out: &mut Vec<u8>, start: usize, shows_empty: bool) {
        if self == Self::SpreadsheetCsv && is_formula(&out[start..]) {
            out.insert(start, b'\'');
        }

        let is_special =
            |byte: &u8| *byte == self.separator() || matches!(byte, b'"' | b'\n' | b'\r');
        // In some countries a spreadsheet splits at these, and what follows would start a cell.
        let splits = |byte: &u8| self == Self::SpreadsheetCsv && matches!(byte, b';' | b'\t');
        if out[start..].iter().any(|it| is_special(it) || splits(it))
            || shows_empty && out.len() == start
        {
            let cell = out.split_off(start);
            out.push(b'"');
            for part in cell.split_inclusive(|&byte| byte == b'"') {
                out.extend_from_slice(part);
                out.extend(part.last().filter(|&&byte| byte == b'"'));
            }
            out.push(b'"');
        }
    }
}

/// Whether a spreadsheet would compute it. A signed number it only reads.
fn is_formula(cell: &[u8]) -> bool {
    match cell.trim_ascii_start() {
        [b'=' | b'@', ..] => true,
        [b'+' | b'-', rest @ ..] => {
            let is_number = str::from_utf8(rest).is_ok_and(|rest| rest.parse::<f64>().is_ok());
            !(is_number && matches!(rest, [b'0'..=b'9' | b'.', ..]))
        }
        _ => matches!(cell, [b'\t' | b'\r', ..]),
    }
}
