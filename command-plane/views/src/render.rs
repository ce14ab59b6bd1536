//! The bytes of a view.

use std::sync::Arc;

use bytes::Bytes;
use mirage_runtime::{
    Found, Inputs, Output, Result, Source,
    worker::{self, Job, parse_request},
};
use mirage_tables::{
    Batches, CsvFile, Listing, Options, Pace, ParquetFile, Purpose, Rows, Scan, Syntax, Table,
    TableFile, Types, Wanted,
};
use mirage_types::view::{Format, View};
use serde::{Deserialize, Serialize};

use crate::describe;

/// Makes the views of documents, workbooks and SQLite files.
pub static RENDERING: Job = Job { name: "the reader of documents", run: render_in_worker };

/// A view of what has been found.
#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub(crate) name: String,
    pub(crate) found: Found,
    pub(crate) view: View,
    pub(crate) options: Options,
}

impl Request {
    fn file(&self, inputs: &Arc<dyn Inputs>) -> Result<TableFile> {
        TableFile::new(inputs, &self.name, self.found.clone(), self.options.clone())
    }

    pub(crate) fn start(&self, inputs: Arc<dyn Inputs>) -> Result<Box<dyn Source>> {
        let file = self.file(&inputs)?;
        if !runs_in_worker(&file, &self.options) {
            return render(file, self.view);
        }
        // The worker does its work before it sends any bytes. Waiting for the first of them here has
        // its memory counted.
        let mut source = worker::start(&RENDERING, self, inputs)?;
        let mut first = source.next()?;
        Ok(Box::new(move || match first.take() {
            Some(bytes) => Ok(Some(bytes)),
            None => source.next(),
        }))
    }
}

/// Whether reading a file may take a library that cannot be metered. The files of a directory may be
/// of whichever format the options name.
pub(crate) fn runs_in_worker(file: &TableFile, options: &Options) -> bool {
    file.needs_worker() || (file.format.is_none() && options.names_a_format())
}

fn render_in_worker(request: &str, inputs: Arc<dyn Inputs>, out: &mut Output) -> Result<()> {
    let request: Request = parse_request(request)?;
    let mut source = render(request.file(&inputs)?, request.view)?;
    while let Some(bytes) = source.next()? {
        out.send(bytes)?;
    }
    Ok(())
}

fn source_of(text: String) -> Box<dyn Source> {
    let mut text = Some(Bytes::from(text));
    Box::new(move || Ok(text.take()))
}

/// The first `rows` rows of a Parquet file, with all its columns.
pub(crate) fn parquet_batches(file: ParquetFile, rows: u64) -> Result<Batches> {
    let fields: Vec<_> = (0..file.fields.len()).collect();
    let groups = (0..file.metadata.num_row_groups()).collect();
    let mut scan = Scan::new(Arc::new(file), &fields, groups, rows, Pace::Gradual)?;
    Ok(Box::new(move || scan.next_batch()))
}

/// These columns of all rows of a table.
pub(crate) fn table_batches(
    table: &Arc<Table>,
    columns: Vec<usize>,
    limit: Option<u64>,
) -> Result<Batches> {
    table.read_all(Wanted { columns, conditions: Vec::new(), limit, pace: Pace::Gradual })
}

/// Whether any of a table's files is Parquet. `@jsonl` puts the decimals of such a table in quotes.
pub(crate) fn is_parquet(listing: &Listing) -> bool {
    listing.files().iter().any(|file| file.format == Some(Format::Parquet))
}

fn render(file: TableFile, view: View) -> Result<Box<dyn Source>> {
    let syntax = match view {
        View::Text => return mirage_documents::text(&file).map(source_of),
        View::Preview => return describe::preview(file).map(source_of),
        View::Schema => return describe::schema(file).map(source_of),
        View::Csv | View::Raw => Syntax::Csv,
        View::Jsonl => Syntax::Jsonl,
        View::Typed => Syntax::TypedJsonl,
    };
    match file.format {
        Some(Format::Parquet) => {
            let parquet = ParquetFile::open(&file, Purpose::Text)?;
            let fields = parquet.fields.clone();
            Ok(Box::new(Rows::new(&fields, syntax, parquet_batches(parquet, u64::MAX)?)))
        }
        Some(Format::Csv | Format::Tsv) if view != View::Typed => {
            let mut table = CsvFile::open(&file, file.stream_once()?)?.table;
            let fields = table.schema.fields().clone();
            Ok(Box::new(Rows::new(&fields, syntax, Box::new(move || table.next_batch()))))
        }
        _ => render_table(file, view, syntax),
    }
}

/// The rows of a sheet, JSON, a database's table or a directory, or the typed rows of a CSV file.
fn render_table(file: TableFile, view: View, mut syntax: Syntax) -> Result<Box<dyn Source>> {
    let is_sheet_as_json = view == View::Jsonl && file.format == Some(Format::Workbook);
    let types = if view == View::Typed || is_sheet_as_json { Types::Inferred } else { Types::Text };
    let listing = Listing::of(file)?;
    if view == View::Jsonl && !is_parquet(&listing) {
        syntax = Syntax::TypedJsonl;
    }
    let table = Arc::new(Table::open(listing, types)?);
    let fields = table.schema.fields();
    let batches = table_batches(&table, (0..fields.len()).collect(), None)?;
    Ok(Box::new(Rows::new(fields, syntax, batches)))
}
