//! A view as a stream of bytes, which is computed only as far as it is read.

use arrow_array::RecordBatch;
use arrow_schema::Fields;
use bytes::Bytes;
use mirage_runtime::{Error, Result, Source};

use crate::{
    columnar::{ParquetFile, Scan},
    delimited::CsvFile,
    text::Syntax,
};

/// The batches of a table of either format.
pub(crate) enum Batches {
    Csv(Box<CsvFile>),
    Parquet(Box<Scan>),
}

impl Batches {
    /// All the columns of a Parquet file, until `rows` rows have been given.
    pub(crate) fn of_parquet(file: ParquetFile, rows: u64) -> Result<Self> {
        let fields: Vec<_> = (0..file.fields.len()).collect();
        let groups = (0..file.metadata.num_row_groups()).collect();
        Ok(Self::Parquet(Scan::new(file, &fields, groups, rows)?.into()))
    }

    pub(crate) fn next(&mut self) -> Result<Option<RecordBatch>> {
        match self {
            Self::Csv(file) => file.next(),
            Self::Parquet(scan) => scan.next(),
        }
    }
}

/// The rows that `next` gives, as text.
pub(crate) struct Rows<F> {
    next: F,
    syntax: Syntax,
    header: Vec<u8>,
    batch: Option<RecordBatch>,
    /// A reader that asks again after a failure must not get the rows that follow it, or an end.
    failure: Option<Error>,
}

impl<F: FnMut() -> Result<Option<RecordBatch>>> Rows<F> {
    pub(crate) fn new(fields: &Fields, syntax: Syntax, next: F) -> Self {
        Self { next, syntax, header: syntax.header(fields), batch: None, failure: None }
    }

    fn piece(&mut self) -> Result<Option<Bytes>> {
        if self.batch.as_ref().is_none_or(|batch| batch.num_rows() == 0) {
            self.batch = None;
            self.batch = (self.next)()?;
        }
        // The header waits for the first rows, so that a file that is corrupt there gives no text.
        if !self.header.is_empty() {
            return Ok(Some(std::mem::take(&mut self.header).into()));
        }
        self.batch.as_mut().map(|batch| self.syntax.take_rows(batch).map(Bytes::from)).transpose()
    }
}

impl<F: FnMut() -> Result<Option<RecordBatch>> + Send> Source for Rows<F> {
    fn next(&mut self) -> Result<Option<Bytes>> {
        self.failure.clone().map_or(Ok(()), Err)?;
        self.piece().inspect_err(|error| self.failure = Some(error.clone()))
    }
}
