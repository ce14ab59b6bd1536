//! The bytes of a table, read in ranges that all come from one version.

use std::{fmt, sync::Arc};

use bytes::Bytes;
use mirage_runtime::{Budget, Errno, Error, Files, Input, Range, Result, Stat};

/// The error for a file that cannot be read as a table.
pub(crate) fn unreadable(cause: impl fmt::Display) -> Error {
    Errno::Io.because(cause).into()
}

/// [`Budget::reserve`] on the budget that this thread has entered.
pub(crate) fn reserve(bytes: usize) -> Result<()> {
    Ok(Budget::current().map_or(Ok(()), |budget| budget.reserve(bytes))?)
}

/// A table's bytes. Clones are cheap.
#[derive(Clone)]
pub(crate) enum Stored {
    File { file: Arc<(Files, Vec<u8>, Stat)>, size: u64 },
    Memory(Bytes),
}

impl Stored {
    /// The file that `stat` describes. One of unknown size has no ranges, so it is read whole.
    pub(crate) fn open(files: Files, name: &[u8], stat: Stat) -> Result<Self> {
        match stat.size.filter(|_| stat.is_file()) {
            Some(size) => Ok(Self::File { file: Arc::new((files, name.to_vec(), stat)), size }),
            None => Self::whole(files.read(name)?),
        }
    }

    pub(crate) fn whole(mut input: Input) -> Result<Self> {
        Ok(Self::Memory(input.read_all()?.into()))
    }

    pub(crate) fn size(&self) -> u64 {
        match self {
            Self::File { size, .. } => *size,
            Self::Memory(bytes) => bytes.len() as u64,
        }
    }

    /// Exactly the bytes at these offsets.
    pub(crate) fn read(&self, span: std::ops::Range<u64>) -> Result<Bytes> {
        if span.start > span.end || span.end > self.size() {
            return Err(unreadable("corrupt Parquet file: it refers to bytes past its end"));
        }
        let (files, name, seen) = match self {
            Self::Memory(bytes) => return Ok(bytes.slice(span.start as usize..span.end as usize)),
            Self::File { file, .. } => &**file,
        };
        let length = span.end - span.start;
        reserve(length as usize)?;
        let mut input = files.read_range(name, seen, Range::Span { offset: span.start, length })?;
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
