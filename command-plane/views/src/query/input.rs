//! How `table` reads each kind of input.

use std::sync::Arc;

use mirage_runtime::{
    Error, Inputs, Output, Result,
    worker::{Job, parse_request},
};
use mirage_tables::{
    CsvFile, Listing, Options, OutputFormat, ParquetFile, Purpose, Syntax, Table, TableFile, Types,
    write_parquet,
};
use mirage_types::view::Format;
use serde::{Deserialize, Serialize};

use super::selection::{Query, Selection};
use crate::render::is_parquet;

/// Runs `table` on a workbook or a SQLite file.
pub static SELECTING: Job =
    Job { name: "the reader of workbooks and SQLite files", run: write_in_worker };

/// One run of `table`.
#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    pub(super) name: String,
    pub(super) options: Options,
    pub(super) query: Query,
    pub(super) format: OutputFormat,
    /// Whether the output replaces the input.
    pub(super) is_in_place: bool,
}

fn write_in_worker(request: &str, inputs: Arc<dyn Inputs>, out: &mut Output) -> Result<()> {
    let request: Request = parse_request(request)?;
    request.write(TableFile::named(&inputs, &request.name, &request.options)?, out)
}

impl Request {
    pub(super) fn write(&self, file: TableFile, out: &mut Output) -> Result<()> {
        match file.format {
            Some(Format::Csv | Format::Tsv) => self.write_from_csv(&file, out),
            Some(Format::Parquet) => self.write_from_parquet(&file, out),
            _ => self.write_from_table(file, out),
        }
    }

    fn write_from_csv(&self, file: &TableFile, out: &mut Output) -> Result<()> {
        let table = CsvFile::open(file, file.stream_once()?)?.table;
        write_selection(self.query.on_csv(table)?, self.format, out)
    }

    fn write_from_parquet(&self, file: &TableFile, out: &mut Output) -> Result<()> {
        if file.options.describes_text() {
            return Err(Error::fatal(
                "--separator, --encoding and --header are only for CSV input",
            ));
        }
        let writes_parquet = self.format == OutputFormat::Parquet;
        let purpose = if writes_parquet { Purpose::Parquet } else { Purpose::Text };
        let parquet = ParquetFile::open(file, purpose)?;
        if self.is_in_place && writes_parquet {
            // A file that is rewritten in place keeps the notes in its footer.
            let notes = parquet.notes();
            let selection = self.query.on_parquet(parquet)?;
            let fields = selection.fields.clone();
            return write_parquet(&fields, notes, selection.into_batches(), out);
        }
        write_selection(self.query.on_parquet(parquet)?, self.format, out)
    }

    /// For a sheet, JSON, a database's table or a directory.
    fn write_from_table(&self, file: TableFile, out: &mut Output) -> Result<()> {
        let writes_json = self.format == OutputFormat::Lines(Syntax::Jsonl);
        let output_has_types = writes_json || self.format == OutputFormat::Parquet;
        // A sheet's numbers stay numbers in any output that has types.
        let is_sheet = file.format == Some(Format::Workbook);
        let types = if is_sheet && output_has_types { Types::Inferred } else { Types::Text };
        let listing = Listing::of(file)?;
        let format = if writes_json && !is_parquet(&listing) {
            OutputFormat::Lines(Syntax::TypedJsonl)
        } else {
            self.format
        };
        let table = Table::open(listing, types)?;
        write_selection(self.query.on_table(table)?, format, out)
    }
}

fn write_selection(selection: Selection, format: OutputFormat, out: &mut Output) -> Result<()> {
    let fields = selection.fields.clone();
    format.write(&fields, selection.into_batches(), out)
}
