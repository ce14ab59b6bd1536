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

use super::selection::Query;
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
        let mut format = self.format;
        let is_json = format == OutputFormat::Lines(Syntax::Jsonl);
        let selection = match file.format {
            Some(Format::Csv | Format::Tsv) => {
                self.query.on_csv(CsvFile::open(&file, file.stream_once()?)?.table)?
            }
            Some(Format::Parquet) if file.options.describes_text() => {
                return Err(Error::fatal(
                    "--separator, --encoding and --header are only for CSV input",
                ));
            }
            Some(Format::Parquet) if self.is_in_place && format == OutputFormat::Parquet => {
                let parquet = ParquetFile::open(&file, Purpose::Parquet)?;
                let notes = parquet.notes();
                let selection = self.query.on_parquet(parquet)?;
                return write_parquet(
                    &selection.fields.clone(),
                    notes,
                    selection.into_batches(),
                    out,
                );
            }
            Some(Format::Parquet) => {
                let purpose =
                    if format == OutputFormat::Parquet { Purpose::Parquet } else { Purpose::Text };
                self.query.on_parquet(ParquetFile::open(&file, purpose)?)?
            }
            input => {
                // A sheet's numbers are numbers wherever the output can say so.
                let has_types =
                    input == Some(Format::Workbook) && (is_json || format == OutputFormat::Parquet);
                let listing = Listing::of(file)?;
                if is_json && !is_parquet(&listing) {
                    format = OutputFormat::Lines(Syntax::TypedJsonl);
                }
                self.query.on_table(Table::open(
                    listing,
                    if has_types { Types::Inferred } else { Types::Text },
                )?)?
            }
        };
        let fields = selection.fields.clone();
        format.write(&fields, selection.into_batches(), out)
    }
}
