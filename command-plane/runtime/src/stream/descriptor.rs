//! The table of numbered descriptors.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Reader, Result, Writer};

/// An open file, pipe or device.
#[derive(Clone, Default)]
pub struct Descriptor {
    /// Present if it is open for reading.
    pub reader: Option<Reader>,
    /// Present if it is open for writing.
    pub writer: Option<Writer>,
}

impl From<Reader> for Descriptor {
    fn from(reader: Reader) -> Self {
        Self { reader: Some(reader), writer: None }
    }
}

impl From<Writer> for Descriptor {
    fn from(writer: Writer) -> Self {
        Self { reader: None, writer: Some(writer) }
    }
}

impl Descriptor {
    /// Lets go of it. If that closes a file, a failure to store its last bytes shows here.
    pub fn close(self) -> Result<()> {
        self.writer.map_or(Ok(()), Writer::close)
    }
}

/// Descriptors by number. A clone is cheap, and shares the open files.
#[derive(Clone, Default)]
pub struct Descriptors(Arc<BTreeMap<u32, Descriptor>>);

impl Descriptors {
    /// A table of standard input, output and error.
    pub fn standard(stdin: Reader, stdout: Writer, stderr: Writer) -> Self {
        Self(Arc::new([(0, stdin.into()), (1, stdout.into()), (2, stderr.into())].into()))
    }

    /// What is open at `number`.
    pub fn get(&self, number: u32) -> Option<&Descriptor> {
        self.0.get(&number)
    }

    /// Opens `descriptor` at `number`, and returns what was there.
    pub fn set(&mut self, number: u32, descriptor: impl Into<Descriptor>) -> Option<Descriptor> {
        Arc::make_mut(&mut self.0).insert(number, descriptor.into())
    }

    /// Takes what is open at `number` out of the table.
    pub fn remove(&mut self, number: u32) -> Option<Descriptor> {
        Arc::make_mut(&mut self.0).remove(&number)
    }

    /// The numbers in use, in order.
    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        self.0.keys().copied()
    }

    /// The reader at `number`; if there is none, one that fails with `EBADF`.
    pub fn reader(&self, number: u32) -> Reader {
        self.get(number).and_then(|open| open.reader.clone()).unwrap_or_else(Reader::closed)
    }

    /// The writer at `number`; if there is none, one that fails with `EBADF`.
    pub fn writer(&self, number: u32) -> Writer {
        self.get(number).and_then(|open| open.writer.clone()).unwrap_or_else(Writer::closed)
    }
}
