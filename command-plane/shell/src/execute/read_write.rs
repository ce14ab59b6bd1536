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

/// Opens a file, which is made if need be.
pub(super) fn open(files: &Files, name: &[u8]) -> Result<Descriptor> {
    if let Some(pipe) = files.open_pipe_ends(name)? {
        return Ok(pipe);
    }
    let first = files.open(name, OpenMode::At(0))?;
    let stat = first.stat().clone();
    let path = files.absolute(name)?;
    if path.starts_with("/dev/") || !stat.is_file() {
        return Ok(Descriptor {
            reader: Some(files.reader(name, Range::ALL)?),
            writer: Some(first),
        });
    }
    first.close()?;
    let mut files = files.clone();
    files.drop_descriptors();
    let file = Arc::new((files, path, Mutex::new(Cursor::default())));
    let shared = Arc::clone(&file);
    let source = move || {
        let (files, path, cursor) = &*shared;
        let cursor = &mut *cursor.lock();
        let input = match &mut cursor.input {
            _ if cursor.rewinding => return Ok(None),
            Some(input) => input,
            none => none.insert(files.reader(path.as_bytes(), Range::From(cursor.offset))?.into()),
        };
        let chunk = input.chunk()?;
        cursor.offset += chunk.as_ref().map_or(0, Bytes::len) as u64;
        Ok(chunk)
    };
    let reader = Reader::new(Box::new(source), stat.clone());
    let unused = reader.clone();
    let sink = move |bytes: Bytes| {
        let (files, path, cursor) = &*file;
        cursor.lock().rewinding = true;
        let unused = Input::from(unused.clone()).read_all()?.len();
        let mut cursor = cursor.lock();
        let start = cursor.offset.saturating_sub(unused as u64);
        *cursor = Cursor { offset: start + bytes.len() as u64, ..Cursor::default() };
        let writer =
            files.open(path.as_bytes(), OpenMode::At(start)).map_err(|error| match error {
                Error::File(error) => Error::Write(error),
                other => other,
            })?;
        writer.write(bytes).and_then(|()| writer.close())
    };
    Ok(Descriptor { reader: Some(reader), writer: Some(Writer::new(Box::new(sink), stat)) })
}
