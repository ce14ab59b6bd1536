//! Opening a CSV file.

use std::io::{Cursor, Read};

use encoding_rs::{Encoding, UTF_8};
use mirage_runtime::{Input, Result};
use mirage_types::view::Format;

use super::{
    Dialect,
    dialect::{self, Guess},
    records::Records,
};
use crate::{
    TableFile,
    encoding::decoded,
    grid::{Record, RecordSource, TextTable},
    options::advice,
};

/// The dialect is found from this many bytes, or from more until they have a few lines.
const SAMPLE_BYTES: usize = 64 << 10;
const SAMPLE_LINES: usize = 10;
const LARGEST_SAMPLE: usize = 4 << 20;

/// An open CSV file.
pub struct CsvFile {
    /// Its rows.
    pub table: TextTable,
    /// How its fields are written.
    pub dialect: Dialect,
    encoding: &'static Encoding,
    has_byte_order_mark: bool,
    /// Whether its first line ends with CR or CRLF.
    has_carriage_returns: bool,
}

impl<R: Read + Send> RecordSource for Records<R> {
    fn read(&mut self, record: &mut Record) -> Result<bool> {
        self.next(record)
    }

    fn bytes_read(&self) -> u64 {
        self.parsed
    }
}

/// The first bytes of `text`, and how many of them are whole lines.
fn read_sample(text: &mut impl Read) -> Result<(Vec<u8>, usize)> {
    let is_line_end = |byte: &u8| b"\r\n".contains(byte);
    let mut start = Vec::new();
    loop {
        let wanted = start.len().max(SAMPLE_BYTES);
        if text.take(wanted as u64).read_to_end(&mut start)? < wanted {
            let length = start.len();
            return Ok((start, length));
        }
        let lines = start.iter().filter(|byte| is_line_end(byte)).count();
        if lines >= SAMPLE_LINES || start.len() >= LARGEST_SAMPLE {
            let length = start.iter().rposition(is_line_end).unwrap_or(start.len());
            return Ok((start, length));
        }
    }
}

/// The separator that Excel's `sep=;` declares, and the length of that line.
fn declared_separator(start: &[u8]) -> Option<(u8, usize)> {
    let end = start.iter().position(|byte| b"\r\n".contains(byte))?;
    let line = &start[..end];
    let unquoted = line.strip_prefix(b"\"").and_then(|line| line.strip_suffix(b"\""));
    let [separator] = *unquoted.unwrap_or(line).strip_prefix(b"sep=")? else { return None };
    Some((separator, end + if start[end..].starts_with(b"\r\n") { 2 } else { 1 }))
}

impl CsvFile {
    /// Reads the first rows of `input`, which is the content of `file`.
    pub fn open(file: &TableFile, mut input: Input) -> Result<Self> {
        let has_byte_order_mark = Encoding::for_bom(&input.start(3)?).is_some();
        let (mut text, encoding) = decoded(file, input)?;
        let (start, whole_lines) = read_sample(&mut text)?;
        let has_carriage_returns = start.iter().find(|byte| b"\r\n".contains(byte)) == Some(&b'\r');

        let mut options = file.options.clone();
        let mut skipped = 0;
        if let Some((separator, length)) = declared_separator(&start) {
            options.separator.get_or_insert(separator);
            skipped = length;
        }
        let sample = String::from_utf8_lossy(start.get(skipped..whole_lines).unwrap_or_default());
        let sample = sample.replace("\r\n", "\n").replace('\r', "\n");
        let usual = if file.format == Some(Format::Tsv) { b'\t' } else { b',' };
        let Guess { dialect, rival } = dialect::guess(&sample, &options, usual);
        if let Some(rival) = rival {
            file.note(format_args!(
                "not split at '{}', which may be its separator (if so: {})",
                rival.escape_ascii(),
                advice("separator", "CHAR")
            ));
        }

        if dialect.quote == b'\'' && options.quote.is_none() && !sample.starts_with('\'') {
            file.note(format_args!(
                "' is read as its quote (if it is not: {})",
                advice("quote", "'\"'")
            ));
        }

        let mut start = Cursor::new(start);
        start.set_position(skipped as u64);
        let first_line = if skipped > 0 { 2 } else { 1 };
        let records = Records::new(start.chain(text), dialect, first_line);
        let table = TextTable::open(file, Box::new(records), Some(dialect.separator))?;
        Ok(Self { table, dialect, encoding, has_byte_order_mark, has_carriage_returns })
    }

    /// The name of its encoding.
    pub fn encoding(&self) -> &'static str {
        self.encoding.name()
    }

    /// What the file would lose if its rows were written back as CSV or TSV. Some of that shows only
    /// once they have all been read.
    pub fn loss_in_rewriting(&self) -> Option<String> {
        let separator = self.dialect.separator;
        let loss = if self.encoding != UTF_8 {
            format!("its encoding, {}", self.encoding.name())
        } else if self.table.header_line.is_some_and(|line| line > 1) {
            "the lines above its header".to_owned()
        } else if !b",\t".contains(&separator) {
            format!("its separator, '{}'", separator.escape_ascii())
        } else if self.has_byte_order_mark {
            "its byte-order mark".to_owned()
        } else if self.has_carriage_returns {
            "the carriage returns that end its lines".to_owned()
        } else if self.dialect.is_spaced {
            "the spaces after its separators".to_owned()
        } else if self.dialect != Dialect::plain(separator) {
            "its way of quoting".to_owned()
        } else if !self.table.has_own_names {
            "its first line as it is, where a name is missing, padded or repeated".to_owned()
        } else {
            format!("line {}, which is left out", self.table.first_left_out?)
        };
        Some(loss)
    }
}
