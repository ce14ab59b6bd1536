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
        let is_beyond_budget =
            file.needs_worker() || file.format.is_none() && self.options.names_a_format();
        if !is_beyond_budget {
            return render(file, self.view);
        }
        // The work is done before the first bytes come. Waiting for them here has its memory counted.
        let mut source = worker::start(&RENDERING, self, inputs)?;
        let mut first = source.next()?;
        Ok(Box::new(move || if first.is_some() { Ok(first.take()) } else { source.next() }))
    }
}

fn render_in_worker(request: &str, inputs: Arc<dyn Inputs>, out: &mut Output) -> Result<()> {
    let request: Request = parse_request(request)?;
    let mut source = render(request.file(&inputs)?, request.view)?;
    while let Some(bytes) = source.next()? {
        out.send(bytes)?;
    }
    Ok(())
}

fn whole(text: String) -> Box<dyn Source> {
    let mut text = Some(Bytes::from(text));
    Box::new(move || Ok(text.take()))
}

/// Some row groups of a Parquet file, with all its columns, until `rows` rows have been given.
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

/// Whether a table's rows have decimals that a Parquet file gave them, which `@jsonl` puts in quotes.
pub(crate) fn is_parquet(listing: &Listing) -> bool {
    listing.files().iter().any(|file| file.format == Some(Format::Parquet))
}

fn render(file: TableFile, view: View) -> Result<Box<dyn Source>> {
    let syntax = match view {
        View::Text => return mirage_documents::text(&file).map(whole),
        View::Preview => return describe::preview(file).map(whole),
        View::Schema => return describe::schema(file).map(whole),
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
        format => {
            let has_types =
                view == View::Typed || view == View::Jsonl && format == Some(Format::Workbook);
            let listing = Listing::of(file)?;
            let syntax = if view == View::Jsonl && !is_parquet(&listing) {
                Syntax::TypedJsonl
            } else {
                syntax
            };
            let table = Arc::new(Table::open(
                listing,
                if has_types { Types::Inferred } else { Types::Text },
            )?);
            let fields = table.schema.fields();
            let batches = table_batches(&table, (0..fields.len()).collect(), None)?;
            Ok(Box::new(Rows::new(fields, syntax, batches)))
        }
    }
}
