//! The reading end of a stream.

use std::io;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use mirage_types::{Errno, Kind, Stat};
use parking_lot::{Mutex, MutexGuard};

use super::pipe::BUDGET_CHECK;
use crate::{Budget, Result};

/// Where bytes come from. Dropping it stops the work upstream.
pub trait Source: Send {
    /// Waits for the next bytes. `None` is the end.
    fn next(&mut self) -> Result<Option<Bytes>>;

    /// The descriptor of a file that nobody has read from, if the data plane lends it. Either way, the
    /// source has no use for reading after this.
    fn take_loan(&mut self) -> Result<Option<mirage_loan::Loan>> {
        Ok(None)
    }

    /// Whether another part of the script writes it.
    fn is_pipeline(&self) -> bool {
        false
    }
}

impl<F: FnMut() -> Result<Option<Bytes>> + Send> Source for F {
    fn next(&mut self) -> Result<Option<Bytes>> {
        self()
    }
}

struct Position {
    source: Box<dyn Source>,
    /// Bytes that were taken and put back; the last comes first.
    unread: Vec<Bytes>,
    /// Whether anything has been asked of the source.
    started: bool,
}

/// An open source. Clones share one position.
#[derive(Clone)]
pub struct Reader(Arc<(Stat, Mutex<Position>)>);

impl Reader {
    /// Opens `source`, which `stat` describes.
    pub fn new(source: Box<dyn Source>, stat: Stat) -> Self {
        Self(Arc::new((stat, Mutex::new(Position { source, unread: Vec::new(), started: false }))))
    }

    /// Gives `bytes`, as a here-document does.
    pub fn from_bytes(bytes: impl Into<Bytes>) -> Self {
        let mut bytes = Some(bytes.into());
        Self::new(Box::new(move || Ok(bytes.take())), Stat::of(Kind::Pipe))
    }

    /// `/dev/null`.
    pub fn null() -> Self {
        Self::new(Box::new(|| Ok(None)), Stat::of(Kind::Device))
    }

    pub(super) fn closed() -> Self {
        Self::new(Box::new(|| Err(Errno::BadDescriptor.into())), Stat::of(Kind::Device))
    }

    /// What was opened, as `fstat(2)` would have said at the time.
    pub fn stat(&self) -> &Stat {
        &self.0.0
    }

    /// Another job may be blocked in the source while it holds the lock.
    fn position(&self) -> Result<MutexGuard<'_, Position>> {
        loop {
            Budget::check_current()?;
            if let Some(position) = self.0.1.try_lock_for(BUDGET_CHECK) {
                return Ok(position);
            }
        }
    }

    fn next(&self) -> Result<Option<Bytes>> {
        let mut position = self.position()?;
        if let Some(bytes) = position.unread.pop() {
            return Ok(Some(bytes));
        }
        position.started = true;
        loop {
            match position.source.next()? {
                Some(bytes) if bytes.is_empty() => {}
                other => return Ok(other),
            }
        }
    }
}

/// One command's view of a [`Reader`]. What it has fetched but not consumed goes back to the reader
/// when it is dropped, so the next command starts where this one stopped.
pub struct Input {
    reader: Reader,
    buffer: Bytes,
}

impl From<Reader> for Input {
    fn from(reader: Reader) -> Self {
        Self { reader, buffer: Bytes::new() }
    }
}

impl Input {
    /// What is being read.
    pub fn stat(&self) -> &Stat {
        self.reader.stat()
    }

    /// Whether something was given to read here: a file, a pipeline, or a caller's bytes. A caller
    /// that sends none has given nothing, and learning that may mean waiting for it.
    pub fn is_fed(&mut self) -> Result<bool> {
        match self.stat().kind {
            Kind::Pipe if self.is_pipeline()? => Ok(true),
            Kind::Pipe => Ok(!self.peek()?.is_empty()),
            kind => Ok(kind == Kind::File),
        }
    }

    /// Whether an earlier stage of a pipeline writes it.
    pub fn is_pipeline(&self) -> Result<bool> {
        Ok(self.reader.position()?.source.is_pipeline())
    }

    /// Whether any command has read from it.
    pub fn is_started(&self) -> Result<bool> {
        Ok(self.reader.position()?.started)
    }

    /// The size of a file that nobody has read from yet. A size of 0 is not trusted: the files of
    /// `/proc` claim it.
    pub fn unread_size(&self) -> Result<Option<u64>> {
        let size = self.stat().size.filter(|&size| size > 0 && self.stat().is_file());
        Ok(if size.is_some() && !self.reader.position()?.started { size } else { None })
    }

    /// The next bytes, without consuming them. Empty at the end.
    pub fn peek(&mut self) -> Result<&[u8]> {
        if self.buffer.is_empty() {
            self.buffer = self.reader.next()?.unwrap_or_default();
        }
        Ok(&self.buffer)
    }

    /// At least `count` of the next bytes, unless it has fewer. They are not consumed.
    pub fn start(&mut self, count: usize) -> Result<Bytes> {
        let mut start = self.chunk()?.unwrap_or_default();
        while start.len() < count
            && let Some(more) = self.chunk()?
        {
            start = [start, more].concat().into();
        }
        self.unread(start.clone());
        Ok(start)
    }

    /// The next bytes, however many have arrived. Never empty; `None` at the end.
    pub fn chunk(&mut self) -> Result<Option<Bytes>> {
        if self.buffer.is_empty() {
            return self.reader.next();
        }
        Ok(Some(std::mem::take(&mut self.buffer)))
    }

    /// Puts `bytes` back, to be read next.
    pub fn unread(&mut self, bytes: Bytes) {
        let later = std::mem::replace(&mut self.buffer, bytes);
        if !later.is_empty()
            && let Ok(mut position) = self.reader.position()
        {
            position.unread.push(later);
        }
    }

    /// The next run of whole lines, to be split with [`lines`]. Only the last line of the input may
    /// lack its `end` byte. Nothing is copied but a line that spans two chunks.
    pub fn block(&mut self, end: u8) -> Result<Option<Bytes>> {
        let found = memchr::memrchr(end, self.peek()?);
        match found {
            Some(last) => Ok(Some(self.buffer.split_to(last + 1))),
            None if self.buffer.is_empty() => Ok(None),
            None => self.line(end),
        }
    }

    /// The next line, with its `end` byte unless the input stops first.
    pub fn line(&mut self, end: u8) -> Result<Option<Bytes>> {
        let mut line = Vec::new();
        while !self.peek()?.is_empty() {
            match memchr::memchr(end, &self.buffer) {
                Some(at) if line.is_empty() => return Ok(Some(self.buffer.split_to(at + 1))),
                Some(at) => {
                    line.extend_from_slice(&self.buffer.split_to(at + 1));
                    break;
                }
                None => line.extend_from_slice(&std::mem::take(&mut self.buffer)),
            }
        }
        Ok((!line.is_empty()).then(|| line.into()))
    }

    /// Everything that is left. The script's memory limit bounds it.
    pub fn read_all(&mut self) -> Result<Vec<u8>> {
        let mut all = Vec::new();
        while let Some(chunk) = self.chunk()? {
            all.extend_from_slice(&chunk);
        }
        Ok(all)
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        self.unread(Bytes::new());
    }
}

impl io::Read for Input {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.peek()?.read(into)?;
        self.buffer.advance(count);
        Ok(count)
    }
}

impl io::BufRead for Input {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        Ok(self.peek()?)
    }

    fn consume(&mut self, count: usize) {
        self.buffer.advance(count.min(self.buffer.len()));
    }
}

/// The lines of a block, without their `end` bytes.
#[inline]
pub fn lines(block: &[u8], end: u8) -> impl Iterator<Item = &[u8]> {
    let mut ends = memchr::memchr_iter(end, block);
    let mut start = 0;
    std::iter::from_fn(move || {
        let stop = ends.next().or((start < block.len()).then_some(block.len()))?;
        let line = &block[start..stop];
        start = stop + 1;
        Some(line)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reader(chunks: &'static [&'static str]) -> Reader {
        let mut chunks = chunks.iter().map(|chunk| Bytes::from(*chunk));
        Reader::new(Box::new(move || Ok(chunks.next())), Stat::of(Kind::Pipe))
    }

    #[test]
    fn blocks_never_split_a_line() {
        let mut input = Input::from(reader(&["a\nb", "", "c", "d\n\ne\nf"]));
        let mut seen = Vec::new();
        while let Some(block) = input.block(b'\n').unwrap() {
            seen.extend(lines(&block, b'\n').map(|line| String::from_utf8(line.to_vec()).unwrap()));
        }
        assert_eq!(seen, ["a", "bcd", "", "e", "f"]);
    }

    #[test]
    fn an_empty_pipeline_is_fed_but_a_silent_caller_is_not() {
        let readers = [crate::pipe().0, reader(&["a"]), reader(&[]), Reader::null()];
        assert_eq!(readers.map(|it| Input::from(it).is_fed().unwrap()), [true, true, false, false]);
    }

    #[test]
    fn the_next_command_starts_where_the_last_stopped() {
        let reader = reader(&["a\nb\n", "c\n"]);
        assert_eq!(Input::from(reader.clone()).line(b'\n').unwrap().unwrap(), "a\n");
        assert_eq!(Input::from(reader).read_all().unwrap(), b"b\nc\n");
    }
}
