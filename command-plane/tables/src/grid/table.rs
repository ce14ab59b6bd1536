//! Records as batches of text, without what is above and below the table.

use std::{collections::VecDeque, sync::Arc};

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, StringArray, builder::StringBuilder};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use mirage_runtime::{Error, Result};

use super::{
    Record, RecordSource,
    footer::{MAX_FOOTER, Shape},
    header,
    oddities::{Oddities, Setting},
    totals::{self, Sums, Verdict},
    unique_names,
};
use crate::{TableFile, options::advice, stored::unreadable};

/// The header is found from this many rows, or from fewer if they are long.
const SAMPLE_ROWS: usize = 200;
const SAMPLE_BYTES: usize = 1 << 20;

const BATCH_ROWS: usize = 4096;
const BATCH_BYTES: usize = 1 << 20;
const MAX_COLUMNS: usize = 100_000;

/// Some columns of some rows.
pub(crate) struct TextBatch {
    pub(crate) columns: Vec<StringArray>,
    /// Where each row starts.
    pub(crate) lines: Vec<u64>,
}

/// The rows of a CSV file or a sheet. Every field is text.
pub struct TextTable {
    file: TableFile,
    source: Box<dyn RecordSource>,
    /// A sheet has none.
    pub(crate) separator: Option<u8>,
    /// Rows that have been read and not given. The last may turn out to be a footer.
    held: VecDeque<Record>,
    /// A record whose memory can be used again.
    spare: Record,
    has_ended: bool,
    has_cut_footer: bool,
    header: Record,
    shape: Shape,
    sums: Sums,
    oddities: Oddities,
    is_at_first_row: bool,
    has_subtotals: bool,
    /// Whether `schema` has just the names of the header, with none made up and none left out.
    pub(crate) has_own_names: bool,
    /// The first line below the header that has content and is no row.
    pub(crate) first_left_out: Option<u64>,
    /// Its columns.
    pub schema: SchemaRef,
    /// The line of its header, if it has one.
    pub header_line: Option<u64>,
    /// How many rows it has given.
    pub rows: u64,
    /// How many empty rows it has left out.
    pub empty_rows: u64,
}

/// "line 3 ('Title') is" or "lines 3 to 5 ('Title') are".
fn lines_named(first: &Record, last: &Record) -> String {
    if first.line == last.line {
        return format!("line {} ({}) is", first.line, first.excerpt());
    }
    format!("lines {} to {} (from {}) are", first.line, last.line, first.excerpt())
}

impl TextTable {
    pub(crate) fn open(
        file: &TableFile,
        source: Box<dyn RecordSource>,
        separator: Option<u8>,
    ) -> Result<Self> {
        let mut table = Self {
            file: file.clone(),
            source,
            separator,
            held: VecDeque::new(),
            spare: Record::default(),
            has_ended: false,
            has_cut_footer: false,
            header: Record::default(),
            shape: Shape::of(&[], 0),
            sums: Sums::new(&[]),
            oddities: Oddities::new(),
            is_at_first_row: true,
            has_subtotals: false,
            has_own_names: true,
            first_left_out: None,
            schema: Arc::new(Schema::empty()),
            header_line: None,
            rows: 0,
            empty_rows: 0,
        };
        table.read_sample()?;
        table.take_header()?;
        table.shape = Shape::of(table.held.make_contiguous(), table.schema.fields().len());
        table.sums = Sums::new(&table.shape.kinds);
        Ok(table)
    }

    /// Holds the next row that is not empty, unless they have ended.
    fn read_ahead(&mut self) -> Result<()> {
        let mut record = std::mem::take(&mut self.spare);
        let mut follows_gap = false;
        let mut empty_fields = None;
        while self.source.read(&mut record)? {
            if record.is_blank() {
                follows_gap = true;
                empty_fields = empty_fields.or((record.len() > 1).then_some(record.line));
                self.empty_rows += 1;
            } else {
                record.follows_gap = follows_gap;
                record.empty_fields_above = empty_fields;
                self.held.push_back(record);
                return Ok(());
            }
        }
        self.has_ended = true;
        Ok(())
    }

    /// Holds the first rows, from the header's line if that is given.
    fn read_sample(&mut self) -> Result<()> {
        let first_line = self.file.options.header.unwrap_or(0);
        let mut bytes = 0;
        while !self.has_ended
            && self.held.len() < SAMPLE_ROWS
            && (self.held.len() < 4 || bytes < SAMPLE_BYTES)
        {
            self.read_ahead()?;
            self.held.pop_back_if(|record| record.line < first_line);
            bytes += self.held.back().map_or(0, |record| record.text.len());
        }
        if first_line > 0 && self.held.front().is_none_or(|record| record.line != first_line) {
            return Err(unreadable(format_args!("no row starts on line {first_line}")));
        }
        Ok(())
    }

    fn take_header(&mut self) -> Result<()> {
        let given = self.file.options.header;
        let index = if given.is_some() { 0 } else { header::find(self.held.make_contiguous()) };
        let title: Vec<_> = self.held.drain(..index).collect();
        let Some(first) = self.held.front().cloned() else { return Ok(()) };
        if first.text.contains(|it: char| it < ' ' && !it.is_ascii_whitespace()) {
            return Err(unreadable(format_args!(
                "line {} is not text: the file is no CSV, or needs {}",
                first.line,
                advice("encoding", "NAME")
            )));
        }
        if first.len() > MAX_COLUMNS {
            return Err(unreadable(format_args!("it has over {MAX_COLUMNS} columns")));
        }
        if let Some((top, bottom)) = title.first().zip(title.last()) {
            let lines = lines_named(top, bottom);
            let how = advice("header", "LINE");
            self.file
                .note(format_args!("{lines} left out as a title (to choose the header: {how})"));
        }
        // Those that count from here on are the empty rows among the data.
        let gaps_above = title.iter().chain([&first]).filter(|row| row.follows_gap).count();
        self.empty_rows = self.empty_rows.saturating_sub(gaps_above as u64);

        let mut names: Vec<_> = first.fields().map(str::to_owned).collect();
        if given == Some(0) {
            names = vec![String::new(); self.held.iter().map(Record::len).max().unwrap_or(0)];
        } else {
            self.held.pop_front();
            self.header_line = Some(first.line);
            self.header = first;
        }
        if given.is_none() {
            self.complete_names(&mut names);
        }
        let names = unique_names(names.iter().map(String::as_str));
        self.has_own_names = names.iter().eq(self.header.fields());
        let fields = names.into_iter().map(|name| Field::new(name, DataType::Utf8, false));
        self.schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        Ok(())
    }

    /// Fits the header's names to the rows below it, and reports what is doubtful about it.
    fn complete_names(&mut self, names: &mut Vec<String>) {
        let line = self.header.line;
        let rows = self.held.make_contiguous();
        let used = rows.iter().chain([&self.header]).map(Record::reach).max().unwrap_or(0).max(1);
        if header::lacks_first_name(&self.header, rows) {
            names.insert(0, String::new());
            self.file.note(format_args!(
                "line {line} has one name too few, so the first column is taken to name the rows"
            ));
            return;
        }
        // A separator at the end of every line makes no column.
        if names.len() == used + 1 {
            names.pop();
        }
        if !rows.is_empty() && header::has_figures_like(&self.header, rows) {
            let how = advice("header", 0);
            self.file.note(format_args!(
                "line {line} is taken as the header, but looks like data (if there is none: {how})"
            ));
        } else if self.header.filled() * 2 < used {
            let how = advice("header", "LINE");
            self.file.note(format_args!(
                "line {line} is taken as the header, but leaves most names out (to choose: {how})"
            ));
        }
        while let [row, below @ ..] = self.held.make_contiguous()
            && row.line <= line + 2
            && header::continues(&self.header, row, below)
        {
            join_names(names, row);
            self.first_left_out.get_or_insert(row.line);
            let lines = lines_named(row, row);
            let how = advice("header", line);
            self.file
                .note(format_args!("{lines} left out as units or more names (to keep it: {how})"));
            self.held.pop_front();
        }
    }

    fn leave_out(&mut self, rows: &[Record], role: &str) {
        if let Some((first, last)) = rows.first().zip(rows.last()) {
            self.first_left_out.get_or_insert(first.line);
            self.file.note(format_args!("{} left out as {role}", lines_named(first, last)));
        }
    }

    fn cut_footer(&mut self) {
        self.has_cut_footer = true;
        if let Some(rows) = self.file.options.footer {
            let footer = self.held.split_off(self.held.len().saturating_sub(rows));
            self.first_left_out = self.first_left_out.or(footer.front().map(|row| row.line));
            return;
        }
        let first = self.held.len().saturating_sub(MAX_FOOTER);
        let start = first + self.shape.footer_start(&self.held.make_contiguous()[first..]);
        let footer = Vec::from(self.held.split_off(start));
        self.leave_out(&footer, &format!("a footer (to keep all: {})", advice("footer", 0)));
    }

    /// Whether a row is data. One that is not is reported, and so is one that may not be.
    fn admits(&mut self, row: &Record) -> bool {
        let rows = std::slice::from_ref(row);
        let width = self.schema.fields().len();
        if self.file.options.footer.is_some() {
            return true;
        }
        // Where files have been joined, each may have had a byte-order mark.
        if width > 1 && row.text.trim_start_matches('\u{feff}') == self.header.text {
            let how = advice("footer", 0);
            self.leave_out(rows, &format!("a repeat of the header (to keep all: {how})"));
            return false;
        }
        if width > 1 && row.len() == 1 && row.text.starts_with('#') {
            self.leave_out(rows, &format!("a comment (to keep all: {})", advice("footer", 0)));
            return false;
        }
        let is_last = self.has_cut_footer && self.held.is_empty();
        let verdict = if is_last {
            self.sums.judge(row, &self.shape.kinds)
        } else if !self.has_subtotals && self.sums.has_numbers() && totals::is_labelled(row) {
            self.has_subtotals = true;
            Verdict::Doubtful
        } else {
            Verdict::Data
        };
        let lines = || lines_named(row, row);
        match verdict {
            Verdict::Totals => {
                self.leave_out(rows, &format!("totals (to keep it: {})", advice("footer", 0)));
            }
            Verdict::Doubtful => {
                self.file.note(format_args!("{} kept, but may be totals", lines()))
            }
            Verdict::Data => {}
        }
        self.sums.add(row);
        verdict != Verdict::Totals
    }

    fn next_row(&mut self) -> Result<Option<Record>> {
        let ahead = self.file.options.footer.unwrap_or(MAX_FOOTER + 1);
        loop {
            // No footer starts with so long a row, and holding many of those would take much memory.
            let is_long = self.held.len() > 1 && self.held[0].text.len() > SAMPLE_BYTES;
            let has_enough =
                self.held.len() > ahead || is_long && self.file.options.footer.is_none();
            if !self.has_ended && !has_enough {
                self.read_ahead()?;
                continue;
            }
            if self.has_ended && !self.has_cut_footer {
                self.cut_footer();
            }
            let Some(row) = self.held.pop_front() else { return Ok(None) };
            if self.admits(&row) {
                self.check(&row)?;
                return Ok(Some(row));
            }
        }
    }

    /// Refuses a row with values that have no column, and reports the first of each other oddity.
    fn check(&mut self, row: &Record) -> Result<()> {
        let width = self.schema.fields().len();
        if row.len() > width && row.reach() > width {
            return Err(self.too_long(row));
        }
        self.first_left_out = self.first_left_out.or(row.empty_fields_above);
        let is_first_row =
            std::mem::take(&mut self.is_at_first_row) && self.file.options.header.is_none();
        let table = Setting { kinds: &self.shape.kinds, separator: self.separator, is_first_row };
        self.oddities.check(row, &table, |oddity| self.file.note(oddity));
        Ok(())
    }

    fn too_long(&self, row: &Record) -> Error {
        let count = row.len();
        let width = self.schema.fields().len();
        let first = match self.header_line {
            Some(line) if count == self.header.len() => {
                return unreadable(format_args!(
                    "line {} has a value in a last column that has no name (to keep that: {})",
                    row.line,
                    advice("header", line)
                ));
            }
            Some(line) => format!("the header on line {line}"),
            None => "the first row".to_owned(),
        };
        unreadable(format_args!(
            "line {} has {count} fields, but {first} has {width} (split at '{}'; see the options separator, header and footer)",
            row.line,
            self.separator.unwrap_or(b',').escape_ascii()
        ))
    }

    /// These columns of the next rows.
    pub(crate) fn next_text(&mut self, columns: &[usize]) -> Result<Option<TextBatch>> {
        let mut builders: Vec<_> =
            columns.iter().map(|_| StringBuilder::with_capacity(0, 0)).collect();
        let mut lines = Vec::new();
        let mut bytes = 0;
        while lines.len() < BATCH_ROWS
            && bytes < BATCH_BYTES
            && let Some(row) = self.next_row()?
        {
            for (builder, &column) in builders.iter_mut().zip(columns) {
                builder.append_value(row.field(column));
            }
            lines.push(row.line);
            bytes += row.text.len().max(columns.len());
            self.spare = row;
        }
        self.rows += lines.len() as u64;
        let columns = builders.iter_mut().map(StringBuilder::finish).collect();
        Ok((!lines.is_empty()).then_some(TextBatch { columns, lines }))
    }

    /// The next rows.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let all: Vec<_> = (0..self.schema.fields().len()).collect();
        let Some(TextBatch { columns, lines }) = self.next_text(&all)? else { return Ok(None) };
        let columns = columns.into_iter().map(|column| Arc::new(column) as ArrayRef).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(lines.len()));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), columns, &options);
        batch.map(Some).map_err(unreadable)
    }

    /// How many bytes of text the rows so far have taken, roughly.
    pub fn bytes_read(&self) -> u64 {
        let held: usize = self.held.iter().map(|row| row.text.len()).sum();
        self.source.bytes_read().saturating_sub(held as u64)
    }
}

/// Where the header leaves names out, as above merged cells, `second` completes them: `2024 Q1`.
fn join_names(names: &mut [String], second: &Record) {
    let is_completed = |(name, below): (&String, &str)| name.trim().is_empty() && !below.is_empty();
    if !names.iter().zip(second.fields()).any(is_completed) {
        return;
    }
    let mut group = String::new();
    for (name, below) in names.iter_mut().zip(second.fields().map(str::trim)) {
        if !name.trim().is_empty() {
            group = name.trim().to_owned();
        }
        if !below.is_empty() && below != group {
            *name = format!("{group} {below}");
        }
    }
}
