//! The bytes of a table, read in ranges that all come from one version.

use std::{fmt, sync::Arc};

use bytes::Bytes;
use mirage_runtime::{Budget, Errno, Error, Range, Result, Spool};

use crate::TableFile;

/// The error for a file that cannot be read as what it should be.
pub fn unreadable(cause: impl fmt::Display) -> Error {
    Errno::Io.because(cause).into()
}

/// [`Budget::reserve`] on the budget that this thread has entered.
pub(crate) fn reserve(bytes: usize) -> Result<()> {
    Ok(Budget::current().map_or(Ok(()), |budget| budget.reserve(bytes))?)
}

/// The memory limit of the budget that this thread has entered.
pub(crate) fn memory_limit() -> u64 {
    Budget::current().map_or(u64::MAX, |budget| budget.limits().memory)
}

/// A table's bytes. Clones are cheap.
#[derive(Clone)]
pub(crate) enum Stored {
    File { file: Arc<TableFile>, size: u64 },
    Spool(Arc<Spool>),
    Memory(Bytes),
}

impl Stored {
    pub(crate) fn size(&self) -> u64 {
        match self {
            Self::File { size, .. } => *size,
            Self::Spool(spool) => spool.size(),
            Self::Memory(bytes) => bytes.len() as u64,
        }
    }

    /// Exactly the bytes at these offsets.
    pub(crate) fn read(&self, span: std::ops::Range<u64>) -> Result<Bytes> {
        if span.start > span.end || span.end > self.size() {
            return Err(unreadable("corrupt Parquet file: it refers to bytes past its end"));
        }
        let length = span.end - span.start;
        reserve(length as usize)?;
        let file = match self {
            Self::Memory(bytes) => return Ok(bytes.slice(span.start as usize..span.end as usize)),
            Self::Spool(spool) => return Ok(spool.read(span)?.into()),
            Self::File { file, .. } => file,
        };
        let range = Range::Span { offset: span.start, length };
        let mut input = file.inputs.range(&file.found.path, Some(&file.found.stat), range)?;
        if input.peek()?.len() as u64 == length {
            return Ok(input.chunk()?.unwrap_or_default());
        }
        let mut bytes = Vec::with_capacity(length as usize);
        while let Some(chunk) = input.chunk()? {
            bytes.extend_from_slice(&chunk);
        }
        if bytes.len() as u64 != length {
            return Err(Errno::Stale.because("the file changed while it was read").into());
        }
        Ok(bytes.into())
    }
}
