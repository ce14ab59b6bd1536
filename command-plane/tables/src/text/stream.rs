//! Rows as a stream of bytes, which is computed only as far as it is read.

use arrow_array::RecordBatch;
use arrow_schema::Fields;
use bytes::Bytes;
use mirage_runtime::{Error, Result, Source};

use super::Syntax;

/// Gives a table's next rows, until there are none.
pub type Batches = Box<dyn FnMut() -> Result<Option<RecordBatch>> + Send>;

/// The rows that `next` gives, as text.
pub struct Rows {
    next: Batches,
    syntax: Syntax,
    header: Vec<u8>,
    batch: Option<RecordBatch>,
    /// A reader that asks again after a failure must not get the rows that follow it, or an end.
    failure: Option<Error>,
}

impl Rows {
    /// Nothing is read before the first bytes are asked for.
    pub fn new(fields: &Fields, syntax: Syntax, next: Batches) -> Self {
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

impl Source for Rows {
    fn next(&mut self) -> Result<Option<Bytes>> {
        self.failure.clone().map_or(Ok(()), Err)?;
        self.piece().inspect_err(|error| self.failure = Some(error.clone()))
    }
}
