//! The writing end of a stream.

use std::sync::{Arc, OnceLock};
use std::{fmt, io};

use bytes::Bytes;
use mirage_types::{Errno, Kind, Stat};
use parking_lot::Mutex;

use crate::{Budget, Error, Result};

/// The size of the pieces in which bytes move between commands.
pub const CHUNK: usize = 64 << 10;

/// Where bytes go. A failure is [`Error::Write`] or [`Error::Stop`].
pub trait Sink: Send + Sync {
    /// Takes `bytes`, waiting while the other end is behind.
    fn write(&self, bytes: Bytes) -> Result<()>;

    /// Ends the stream, and reports whether all of it was stored. It is called at most once.
    fn close(&self) -> Result<()> {
        Ok(())
    }

    /// What is being written, for a [`Writer::undescribed`].
    fn describe(&self) -> Stat {
        Stat::default()
    }

    /// Whether it is known, without writing, that nobody reads any more.
    fn is_abandoned(&self) -> bool {
        false
    }

    /// Whether the bytes go straight to whoever ran the script, and not to a file or a command.
    fn goes_to_caller(&self) -> bool {
        false
    }
}

impl<F: Fn(Bytes) -> Result<()> + Send + Sync> Sink for F {
    fn write(&self, bytes: Bytes) -> Result<()> {
        self(bytes)
    }
}

/// An open sink. Clones share it.
#[derive(Clone)]
pub struct Writer(Arc<OpenSink>);

struct OpenSink {
    stat: OnceLock<Stat>,
    sink: Box<dyn Sink>,
}

impl Writer {
    /// Opens `sink`, which `stat` describes.
    pub fn new(sink: Box<dyn Sink>, stat: Stat) -> Self {
        Self(Arc::new(OpenSink { stat: stat.into(), sink }))
    }

    /// Opens a sink whose description costs a call, which is made only if somebody wants it.
    pub fn undescribed(sink: Box<dyn Sink>) -> Self {
        Self(Arc::new(OpenSink { stat: OnceLock::new(), sink }))
    }

    /// Whether the two are clones of each other.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// `/dev/null`.
    pub fn null() -> Self {
        Self::new(Box::new(|_| Ok(())), Stat::of(Kind::Device))
    }

    /// A device on which every write fails with `errno`.
    pub(crate) fn failing(errno: Errno) -> Self {
        Self::new(Box::new(move |_| Err(Error::Write(errno.into()))), Stat::of(Kind::Device))
    }

    pub(super) fn closed() -> Self {
        Self::failing(Errno::BadDescriptor)
    }

    /// What was opened, as `fstat(2)` would have said at the time.
    pub fn stat(&self) -> &Stat {
        self.0.stat.get_or_init(|| self.0.sink.describe())
    }

    /// See [`Sink::goes_to_caller`].
    pub fn goes_to_caller(&self) -> bool {
        self.0.sink.goes_to_caller()
    }

    /// Writes `bytes` now, with no buffering here.
    pub fn write(&self, bytes: impl Into<Bytes>) -> Result<()> {
        Budget::check_current()?;
        let bytes = bytes.into();
        if bytes.is_empty() { Ok(()) } else { self.0.sink.write(bytes) }
    }

    /// Lets go of this clone, and closes the sink if it was the last.
    pub fn close(self) -> Result<()> {
        match Arc::into_inner(self.0) {
            Some(last) => last.sink.close(),
            None => Ok(()),
        }
    }
}

/// Collects output in memory, for `$(…)` and its like. The script's memory limit bounds it.
#[derive(Clone, Default)]
pub struct Capture(Arc<Mutex<Vec<u8>>>);

impl Capture {
    /// A writer that adds to it.
    pub fn writer(&self) -> Writer {
        let all = Arc::clone(&self.0);
        let sink = move |bytes: Bytes| {
            all.lock().extend_from_slice(&bytes);
            Ok(())
        };
        Writer::new(Box::new(sink), Stat::of(Kind::Pipe))
    }

    /// Whether a writer is still open, in a background job for instance.
    pub fn has_writers(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// Takes what has been written so far.
    pub fn take(&self) -> Vec<u8> {
        std::mem::take(&mut self.0.lock())
    }
}

/// One command's buffer in front of a [`Writer`]. Dropping it does not flush: see [`Output::close`].
pub struct Output {
    writer: Writer,
    buffer: Vec<u8>,
}

impl From<Writer> for Output {
    fn from(writer: Writer) -> Self {
        Self { writer, buffer: Vec::new() }
    }
}

impl Output {
    /// What is being written.
    pub fn stat(&self) -> &Stat {
        self.writer.stat()
    }

    /// Whether the reader has gone. A command that may wait for ever without writing asks this.
    pub fn is_abandoned(&self) -> bool {
        self.writer.0.sink.is_abandoned()
    }

    /// Whether a few more lines may make it pass on what it has.
    pub fn is_nearly_full(&self) -> bool {
        self.buffer.len() > CHUNK / 2
    }

    /// Copies `bytes` into the buffer.
    #[inline]
    pub fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.buffer.extend_from_slice(bytes);
        self.flush_if_full()
    }

    /// Copies `line` and its `end` byte into the buffer.
    #[inline]
    pub fn line(&mut self, line: &[u8], end: u8) -> Result<()> {
        self.buffer.extend_from_slice(line);
        self.buffer.push(end);
        self.flush_if_full()
    }

    /// Lets `fill` append straight to the buffer.
    #[inline]
    pub fn with<T>(&mut self, fill: impl FnOnce(&mut Vec<u8>) -> T) -> Result<T> {
        let result = fill(&mut self.buffer);
        self.flush_if_full().map(|()| result)
    }

    /// Makes `write!` work, with our own error type.
    pub fn write_fmt(&mut self, text: fmt::Arguments<'_>) -> Result<()> {
        io::Write::write_fmt(&mut self.buffer, text)?;
        self.flush_if_full()
    }

    /// Passes `bytes` on at once, without copying them.
    pub fn send(&mut self, bytes: Bytes) -> Result<()> {
        self.flush()?;
        self.writer.write(bytes)
    }

    #[inline]
    fn flush_if_full(&mut self) -> Result<()> {
        if self.buffer.len() < CHUNK {
            return Ok(());
        }
        // The slack saves growing the buffer for the line that fills it.
        self.writer.write(std::mem::replace(&mut self.buffer, Vec::with_capacity(CHUNK + 4096)))
    }

    /// Passes on what is buffered.
    pub fn flush(&mut self) -> Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        if self.buffer.capacity() > 2 * self.buffer.len() {
            let bytes = Bytes::copy_from_slice(&self.buffer);
            self.buffer.clear();
            return self.writer.write(bytes);
        }
        self.writer.write(std::mem::take(&mut self.buffer))
    }

    /// Flushes and closes. For a file, this is where the write is committed.
    pub fn close(mut self) -> Result<()> {
        self.flush()?;
        self.writer.close()
    }
}

impl io::Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.put(bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(Self::flush(self)?)
    }
}
