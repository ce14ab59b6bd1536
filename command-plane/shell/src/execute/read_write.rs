//! The descriptor of `<>`, whose reads and writes move one offset.

use std::sync::Arc;

use bytes::Bytes;
use mirage_runtime::{Descriptor, Error, Files, Input, OpenMode, Range, Reader, Result, Writer};
use parking_lot::Mutex;

#[derive(Default)]
struct Cursor {
    /// Just past the bytes that have been written, or given to the reader.
    offset: u64,
    input: Option<Input>,
    /// A write is taking back what the reader was given but has not used.
    rewinding: bool,
}

/// What the two halves of the descriptor share.
struct SharedFile {
    files: Files,
    path: String,
    cursor: Mutex<Cursor>,
}

impl SharedFile {
    fn read(&self) -> Result<Option<Bytes>> {
        let cursor = &mut *self.cursor.lock();
        if cursor.rewinding {
            return Ok(None);
        }
        let input = match &mut cursor.input {
            Some(input) => input,
            None => {
                let reader = self.files.reader(self.path.as_bytes(), Range::From(cursor.offset))?;
                cursor.input.insert(reader.into())
            }
        };
        let chunk = input.chunk()?;
        if let Some(chunk) = &chunk {
            cursor.offset += chunk.len() as u64;
        }
        Ok(chunk)
    }

    /// Writes just after the last byte that has been used from `reader`.
    fn write(&self, reader: &Reader, bytes: Bytes) -> Result<()> {
        self.cursor.lock().rewinding = true;
        let unused = Input::from(reader.clone()).read_all()?.len();
        let mut cursor = self.cursor.lock();
        let start = cursor.offset.saturating_sub(unused as u64);
        *cursor = Cursor { offset: start + bytes.len() as u64, ..Cursor::default() };
        let writer = match self.files.open(self.path.as_bytes(), OpenMode::At(start)) {
            Err(Error::File(error)) => return Err(Error::Write(error)),
            other => other?,
        };
        writer.write(bytes)?;
        writer.close()
    }
}

/// Opens a file, which is made if need be.
pub(super) fn open(files: &Files, name: &[u8]) -> Result<Descriptor> {
    if let Some(pipe) = files.open_pipe_ends(name)? {
        return Ok(pipe);
    }
    let first = files.open(name, OpenMode::At(0))?;
    let stat = first.stat().clone();
    let path = files.absolute(name)?;
    if path.starts_with("/dev/") || !stat.is_file() {
        let reader = files.reader(name, Range::ALL)?;
        return Ok(Descriptor { reader: Some(reader), writer: Some(first) });
    }
    first.close()?;
    let mut files = files.clone();
    files.drop_descriptors();
    let file = Arc::new(SharedFile { files, path, cursor: Mutex::default() });
    let source = {
        let file = Arc::clone(&file);
        move || file.read()
    };
    let reader = Reader::new(Box::new(source), stat.clone());
    let sink = {
        let reader = reader.clone();
        move |bytes: Bytes| file.write(&reader, bytes)
    };
    Ok(Descriptor { reader: Some(reader), writer: Some(Writer::new(Box::new(sink), stat)) })
}
