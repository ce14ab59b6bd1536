//! A CSV file as batches of text.

use std::{
    collections::VecDeque,
    io::{self, Read},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use arrow_array::{ArrayRef, RecordBatch, builder::StringBuilder};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use mirage_runtime::{Error, Input, Result};
use mirage_types::view::Format;

use super::{
    header::{self, SEPARATORS},
    records::{Record, Records},
};
use crate::stored::unreadable;

/// The dialect is found from this many bytes, and the header from this many rows within them.
const SAMPLE_BYTES: u64 = 64 << 10;
const SAMPLE_ROWS: usize = 200;

const BATCH_ROWS: usize = 1024;
const BATCH_BYTES: usize = 1 << 20;
const MAX_COLUMNS: usize = 100_000;

/// What the user has said about a file, in place of what would be found.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Overrides {
    pub(crate) separator: Option<u8>,
    pub(crate) encoding: Option<&'static Encoding>,
    /// The header's line, or 0 for none.
    pub(crate) header: Option<u64>,
}

pub(crate) struct CsvFile {
    records: Records,
    /// Rows that were read to find the header.
    waiting: VecDeque<Record>,
    stored_bytes: Arc<AtomicU64>,
    /// Whether a space follows each separator of the header, and so belongs to the separator.
    is_spaced: bool,
    /// The fields of the header, those that only a separator at the end of the line makes included.
    header_length: usize,
    has_byte_order_mark: bool,
    /// Whether its first line ends with CR or CRLF.
    has_carriage_returns: bool,
    /// Whether `schema` has just the names of the header, with none made up and none left out.
    has_own_names: bool,
    pub(crate) encoding: &'static Encoding,
    pub(crate) schema: SchemaRef,
    pub(crate) header_line: Option<u64>,
    pub(crate) rows: u64,
    pub(crate) empty_rows: u64,
}

struct Counted<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.read(into).inspect(|&count| _ = self.1.fetch_add(count as u64, Relaxed))
    }
}

fn encoding_of(start: &[u8]) -> &'static Encoding {
    // Text that is mostly UTF-8 is not garbled for one bad byte. That byte is reported.
    let mut good = 0;
    let mut bad = 0;
    for chunk in start.utf8_chunks() {
        good += chunk.valid().chars().filter(|character| !character.is_ascii()).count();
        bad += usize::from(!chunk.invalid().is_empty());
    }
    let guess = Encoding::for_label(csv_nose::detect_encoding(start).name.as_bytes());
    guess.filter(|_| good <= 2 * bad || Encoding::for_bom(start).is_some()).unwrap_or(UTF_8)
}

fn separator_of(start: &str) -> Option<u8> {
    let found =
        csv_nose::Sniffer::new().sniff_bytes(header::without_title(start).as_bytes()).ok()?;
    Some(found.dialect.delimiter).filter(|&found| SEPARATORS.contains(&found.into()))
}

impl CsvFile {
    pub(crate) fn open(mut input: Input, format: Format, overrides: Overrides) -> Result<Self> {
        let mut start = Vec::new();
        input.by_ref().take(SAMPLE_BYTES).read_to_end(&mut start)?;
        // A sample that was cut is judged by its whole lines.
        let last_line = start.iter().rposition(|byte| b"\r\n".contains(byte));
        let cut = last_line.filter(|_| start.len() as u64 == SAMPLE_BYTES).unwrap_or(start.len());
        let encoding = overrides.encoding.unwrap_or_else(|| encoding_of(&start[..cut]));
        let separator = overrides
            .separator
            .or_else(|| separator_of(&encoding.decode(&start).0))
            .unwrap_or(if format == Format::Tsv { b'\t' } else { b',' });
        let has_byte_order_mark = Encoding::for_bom(&start).is_some();
        let has_carriage_returns = start.iter().find(|byte| b"\r\n".contains(byte)) == Some(&b'\r');
        let stored_bytes = Arc::<AtomicU64>::default();
        // UTF-8 passes undecoded, so that a bad byte is reported and not replaced.
        let text = DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding).filter(|&it| it != UTF_8))
            .utf8_passthru(true)
            .strip_bom(true)
            .build(Counted(io::Cursor::new(start).chain(input), stored_bytes.clone()));
        let mut file = Self {
            records: Records::new(Box::new(text), separator),
            waiting: VecDeque::new(),
            stored_bytes,
            is_spaced: false,
            header_length: 0,
            has_byte_order_mark,
            has_carriage_returns,
            has_own_names: true,
            encoding,
            schema: Arc::new(Schema::empty()),
            header_line: None,
            rows: 0,
            empty_rows: 0,
        };
        file.read_header(overrides)?;
        Ok(file)
    }

    pub(crate) fn separator(&self) -> u8 {
        self.records.separator
    }

    /// What the file would lose if its rows were written back as CSV or TSV.
    pub(crate) fn loss_in_rewriting(&self) -> Option<String> {
        let loss = if self.encoding != UTF_8 {
            format!("its encoding, {}", self.encoding.name())
        } else if self.header_line.is_some_and(|line| line > 1) {
            "the lines above its header".to_owned()
        } else if !b",\t".contains(&self.separator()) {
            format!("its separator, '{}'", self.separator().escape_ascii())
        } else if self.has_byte_order_mark {
            "its byte-order mark".to_owned()
        } else if self.has_carriage_returns {
            "the carriage returns that end its lines".to_owned()
        } else if self.is_spaced {
            "the spaces after its separators".to_owned()
        } else if !self.has_own_names {
            "its first line as it is, where a name is missing, padded or repeated".to_owned()
        } else {
            return None;
        };
        Some(loss)
    }

    fn read(&mut self, record: &mut Record) -> Result<bool> {
        let has_read = self.records.next(record)?;
        if self.encoding != UTF_8 && record.text.contains(char::REPLACEMENT_CHARACTER) {
            let line = record.line;
            let name = self.encoding.name();
            return Err(unreadable(format_args!(
                "line {line} is not {name}; name the encoding with `table --encoding`"
            )));
        }
        Ok(has_read)
    }

    /// The first rows, from the header's line if that is given.
    fn sample(&mut self, overrides: Overrides) -> Result<Vec<Record>> {
        let mut sample = Vec::new();
        let mut record = Record::default();
        let mut bytes = 0;
        while sample.len() < SAMPLE_ROWS
            && (sample.len() < 4 || bytes < BATCH_BYTES)
            && self.read(&mut record)?
        {
            // Excel's way to declare the separator.
            if let (1, Some(&[declared, _] | &[declared, b',', _])) =
                (record.line, record.text.as_bytes().strip_prefix(b"sep="))
            {
                if record.len() == 1 && overrides.separator.is_none() {
                    self.records.separator = declared;
                }
                continue;
            }
            let is_above = overrides.header.is_some_and(|line| record.line < line);
            if !(is_above || sample.is_empty() && record.is_blank()) {
                bytes += record.text.len();
                sample.push(record.clone());
            }
        }
        Ok(sample)
    }

    fn read_header(&mut self, overrides: Overrides) -> Result<()> {
        let sample = self.sample(overrides)?;
        let index = if overrides.header.is_some() { Some(0) } else { header::find(&sample) };
        let header = index.and_then(|index| sample.get(index));
        if let Some(line @ 1..) = overrides.header
            && header.is_none_or(|header| header.line != line)
        {
            return Err(unreadable(format_args!("no row starts on line {line}")));
        }
        let (Some(index), Some(header)) = (index, header) else { return Ok(()) };
        if header.text.contains(|it: char| it < ' ' && !it.is_ascii_whitespace()) {
            return Err(unreadable(format_args!(
                "line {} is not text: the file is no CSV, or needs `table --encoding`",
                header.line
            )));
        }
        if header.len() > MAX_COLUMNS {
            return Err(unreadable(format_args!("it has over {MAX_COLUMNS} columns")));
        }
        let used = sample[index..].iter().map(header::reach).max().unwrap_or(0).max(1);
        // A separator at the end of every line makes no column.
        let is_trailing = overrides.header.is_none() && header.len() == used + 1;
        let width = header.len() - usize::from(is_trailing);
        let has_names = overrides.header != Some(0);
        let given = header.fields().take(width).map(|name| if has_names { name } else { "" });
        let fields =
            header::names(given).into_iter().map(|it| Field::new(it, DataType::Utf8, false));
        self.schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let names = self.schema.fields().iter().map(|field| field.name().as_str());
        self.has_own_names = names.eq(header.fields());
        self.is_spaced = has_names
            && width > 1
            && header.fields().take(width).skip(1).all(|it| it.starts_with(' '));
        self.header_length = header.len();
        self.header_line = has_names.then_some(header.line);
        self.waiting = sample.into_iter().skip(index + usize::from(has_names)).collect();
        Ok(())
    }

    /// The next rows. A row that does not fit the header is an error.
    pub(crate) fn next(&mut self) -> Result<Option<RecordBatch>> {
        let width = self.schema.fields().len();
        let mut columns: Vec<_> = (0..width).map(|_| StringBuilder::with_capacity(0, 0)).collect();
        let mut record = Record::default();
        let mut rows = 0;
        let mut bytes = 0;
        while rows < BATCH_ROWS && bytes < BATCH_BYTES {
            if let Some(waiting) = self.waiting.pop_front() {
                record = waiting;
            } else if !self.read(&mut record)? {
                break;
            }
            if record.is_blank() {
                self.empty_rows += 1;
                continue;
            }
            if record.len() < width || record.len() > width && header::reach(&record) > width {
                return Err(self.ragged(&record));
            }
            for (index, (column, field)) in columns.iter_mut().zip(record.fields()).enumerate() {
                let unspaced = field.strip_prefix(' ').filter(|_| self.is_spaced && index > 0);
                column.append_value(unspaced.unwrap_or(field));
            }
            rows += 1;
            bytes += record.text.len();
        }
        self.rows += rows as u64;
        let columns = columns.iter_mut().map(|column| Arc::new(column.finish()) as ArrayRef);
        let batch = || RecordBatch::try_new(self.schema.clone(), columns.collect());
        (rows > 0).then(batch).transpose().map_err(unreadable)
    }

    fn ragged(&self, record: &Record) -> Error {
        let line = record.line;
        let count = record.len();
        let width = self.schema.fields().len();
        let plural = if count == 1 { "" } else { "s" };
        let separator = self.separator().escape_ascii();
        let first = match self.header_line {
            Some(line) if count == self.header_length => {
                return unreadable(format_args!(
                    "line {} has a value in a last column that has no name; `table --header {line}` keeps that column",
                    record.line
                ));
            }
            Some(line) => format!("the header on line {line}"),
            None => "the first row".to_owned(),
        };
        unreadable(format_args!(
            "line {line} has {count} field{plural}, but {first} has {width} (split at '{separator}'; see `table --separator` and `--header`)"
        ))
    }

    /// How many of the stored bytes the rows so far have taken, roughly.
    pub(crate) fn bytes_used(&self) -> u64 {
        let (decoded, parsed) = self.records.progress;
        (self.stored_bytes.load(Relaxed) as f64 * parsed as f64 / decoded.max(1) as f64) as u64
    }
}
