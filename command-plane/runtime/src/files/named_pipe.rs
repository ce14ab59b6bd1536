//! One named pipe, as `mkfifo` makes it.
//!
//! Unlike the pipe of a pipeline, it can be opened any number of times at each end. Opening one end
//! waits for the other, and a reader comes to the end whenever no writer is left.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use mirage_types::{Attributes, Errno, Kind, Stat};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::{Budget, CHUNK, Descriptor, Error, Reader, Result, Sink, Source, Writer};

/// A writer waits while this much is unread.
const CAPACITY: usize = 8 * CHUNK;

/// A write of at most this size is given to readers a line at a time. Scripts use such lines as
/// tokens that several readers compete for, so no reader may take more than the line that it uses.
const SHORT_WRITE: usize = 4096;

/// How often a waiting thread looks at its budget.
const BUDGET_CHECK: Duration = Duration::from_millis(20);

/// The descriptors at one end.
#[derive(Default)]
struct Side {
    open: usize,
    /// How many have been closed. It tells a waiting open that a partner has come and already left.
    closed: u64,
}

impl Side {
    fn remove(&mut self) {
        self.open -= 1;
        self.closed += 1;
    }
}

#[derive(Default)]
struct State {
    stat: Stat,
    writes: VecDeque<Bytes>,
    unread: usize,
    readers: Side,
    writers: Side,
}

impl State {
    fn take(&mut self) -> Option<Bytes> {
        let mut bytes = self.writes.pop_front()?;
        if bytes.len() <= SHORT_WRITE
            && let Some(newline) = memchr::memchr(b'\n', &bytes)
            && newline + 1 < bytes.len()
        {
            self.writes.push_front(bytes.split_off(newline + 1));
        }
        self.unread -= bytes.len();
        Some(bytes)
    }

    /// As on Linux, what is unread is lost once nobody has the pipe open.
    fn discard_if_unused(&mut self) {
        if self.readers.open == 0 && self.writers.open == 0 {
            self.writes.clear();
            self.unread = 0;
        }
    }
}

pub(super) struct NamedPipe {
    state: Mutex<State>,
    changed: Condvar,
}

impl NamedPipe {
    pub(super) fn new(mode: u32) -> Arc<Self> {
        let stat = Stat {
            mode,
            modified: Some(Timestamp::now()),
            id: getrandom::u64().unwrap_or_default() >> 1,
            ..Stat::of(Kind::Pipe)
        };
        let state = Mutex::new(State { stat, ..State::default() });
        Arc::new(Self { state, changed: Condvar::new() })
    }

    pub(super) fn stat(&self) -> Stat {
        self.state.lock().stat.clone()
    }

    pub(super) fn set_attributes(&self, attributes: Attributes) -> Result<()> {
        if attributes.size.is_some() {
            return Err(Errno::Invalid.into());
        }
        let stat = &mut self.state.lock().stat;
        stat.mode = attributes.mode.unwrap_or(stat.mode);
        stat.modified = attributes.modified.or(stat.modified);
        Ok(())
    }

    /// Opens it for reading, once it has a writer.
    pub(super) fn reader(self: &Arc<Self>) -> Result<Reader> {
        let earlier = self.state.lock().writers.closed;
        let reader = self.add_reader();
        drop(self.wait(|state| state.writers.open > 0 || state.writers.closed > earlier)?);
        Ok(reader)
    }

    /// Opens it for writing, once it has a reader.
    pub(super) fn writer(self: &Arc<Self>) -> Result<Writer> {
        let earlier = self.state.lock().readers.closed;
        let writer = self.add_writer();
        drop(self.wait(|state| state.readers.open > 0 || state.readers.closed > earlier)?);
        Ok(writer)
    }

    /// Opens both ends, which never waits.
    pub(super) fn both_ends(self: &Arc<Self>) -> Descriptor {
        // The writer comes first, so that no other reader sees the end of the stream in between.
        let writer = self.add_writer();
        let mut descriptor = Descriptor::from(self.add_reader());
        descriptor.writer = Some(writer);
        descriptor
    }

    fn add_reader(self: &Arc<Self>) -> Reader {
        self.state.lock().readers.open += 1;
        self.changed.notify_all();
        Reader::new(Box::new(ReadEnd(Arc::clone(self))), self.stat())
    }

    fn add_writer(self: &Arc<Self>) -> Writer {
        self.state.lock().writers.open += 1;
        self.changed.notify_all();
        Writer::new(Box::new(WriteEnd(Arc::clone(self))), self.stat())
    }

    fn wait(&self, is_ready: impl Fn(&State) -> bool) -> Result<MutexGuard<'_, State>> {
        let mut state = self.state.lock();
        loop {
            Budget::check_current()?;
            if is_ready(&state) {
                return Ok(state);
            }
            self.changed.wait_for(&mut state, BUDGET_CHECK);
        }
    }
}

struct ReadEnd(Arc<NamedPipe>);

impl Source for ReadEnd {
    fn next(&mut self) -> Result<Option<Bytes>> {
        let pipe = &self.0;
        let bytes = pipe.wait(|state| state.unread > 0 || state.writers.open == 0)?.take();
        pipe.changed.notify_all();
        Ok(bytes)
    }

    fn is_pipeline(&self) -> bool {
        true
    }
}

impl Drop for ReadEnd {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.readers.remove();
        state.discard_if_unused();
        self.0.changed.notify_all();
    }
}

struct WriteEnd(Arc<NamedPipe>);

impl Sink for WriteEnd {
    fn write(&self, bytes: Bytes) -> Result<()> {
        let pipe = &self.0;
        let mut state = pipe.wait(|state| state.unread < CAPACITY || state.readers.open == 0)?;
        if state.readers.open == 0 {
            return Err(Error::Write(Errno::BrokenPipe.into()));
        }
        state.unread += bytes.len();
        state.writes.push_back(bytes);
        pipe.changed.notify_all();
        Ok(())
    }

    fn is_abandoned(&self) -> bool {
        self.0.state.lock().readers.open == 0
    }
}

impl Drop for WriteEnd {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.writers.remove();
        state.discard_if_unused();
        self.0.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Input;

    #[test]
    fn a_reader_takes_only_one_line_of_a_short_write() {
        let pipe = NamedPipe::new(0o644);
        let held = pipe.both_ends();
        held.writer.as_ref().unwrap().write("a\nb\n").unwrap();
        for expected in ["a\n", "b\n"] {
            let mut input = Input::from(pipe.reader().unwrap());
            assert_eq!(input.line(b'\n').unwrap().unwrap(), expected);
        }
    }

    #[test]
    fn a_reader_gets_what_a_writer_left_before_closing() {
        let pipe = NamedPipe::new(0o644);
        let other = Arc::clone(&pipe);
        std::thread::spawn(move || other.writer().unwrap().write("a").unwrap());
        assert_eq!(Input::from(pipe.reader().unwrap()).read_all().unwrap(), b"a");
    }
}
