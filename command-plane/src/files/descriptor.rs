//! A file that a script has open for writing, as a sink.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use bytes::Bytes;
use mirage_runtime::{Budget, Error, Result, Sink, Slot};
use mirage_sdk::{Destination, Mutation, Operation, Position, WriteOptions};
use mirage_types::{Kind, Stat};
use parking_lot::Mutex;

use super::{Queue, changes::OpenFile, knowledge::Knowledge, waiting::wait_to_the_end};

/// A descriptor that has taken this many bytes sends the rest in a stream.
const STREAM_FROM: u64 = 256 << 10;

struct State {
    position: Position,
    /// The bytes before the first write, which that write may have to fill.
    gap: u64,
    /// After a failure, every write fails: the file would have a hole.
    failure: Option<mirage_types::Error>,
    is_closed: bool,
}

pub(super) struct Descriptor {
    file: Arc<OpenFile>,
    queue: Arc<Queue>,
    knowledge: Arc<Knowledge>,
    state: Mutex<State>,
    _slot: Option<Slot>,
}

impl Descriptor {
    pub(super) fn new(
        file: Arc<OpenFile>,
        position: Position,
        queue: Arc<Queue>,
        knowledge: Arc<Knowledge>,
        slot: Option<Slot>,
    ) -> Self {
        let gap = if let Position::At(offset) = position { offset } else { 0 };
        let state = Mutex::new(State { position, gap, failure: None, is_closed: false });
        Self { file, queue, knowledge, state, _slot: slot }
    }

    /// Makes a change to the file now, and waits for its result.
    fn apply_now(&self, mutation: impl FnOnce(String) -> Mutation) -> Result<()> {
        self.queue.store()?;
        let mutation = mutation(self.file.handle().unwrap_or_default());
        let operation = Operation { may_fail: true, ..mutation.into() };
        let applied = wait_to_the_end(&self.queue.runtime, self.queue.apply(vec![operation]));
        match applied.map_err(Error::Write)?.results.pop().and_then(|result| result.failure) {
            Some(error) => Err(Error::Write(error)),
            None => Ok(()),
        }
    }

    fn send(&self, position: Position, bytes: Bytes, cost: u64) -> Result<()> {
        let length = bytes.len() as u64;
        if self.file.recent_bytes.fetch_add(length, Relaxed) + length >= STREAM_FROM {
            let streaming = self.queue.stream(&self.file, position, bytes, cost);
            return wait_to_the_end(&self.queue.runtime, streaming);
        }
        if self.queue.try_write(&self.file, position, &bytes, cost)? {
            return Ok(());
        }
        self.apply_now(|handle| Mutation::Write {
            file: Destination::Handle(handle),
            bytes,
            options: WriteOptions { position, ..WriteOptions::default() },
            close: false,
        })
    }
}

impl Sink for Descriptor {
    fn write(&self, bytes: Bytes) -> Result<()> {
        let mut state = self.state.lock();
        if let Some(error) = &state.failure {
            return Err(Error::Write(error.clone()));
        }
        let position = state.position;
        let length = bytes.len() as u64;
        if let Position::At(offset) = &mut state.position {
            *offset = offset.saturating_add(length);
        }
        let cost = length.saturating_add(std::mem::take(&mut state.gap));
        let sent = self.send(position, bytes, cost);
        let recall = &mut self.knowledge.lock().recall;
        if self.file.may_be_renumbered() {
            recall.forget();
        } else {
            recall.note_write(self.file.id());
        }
        if let Err(Error::Write(error)) = &sent {
            state.failure = Some(error.clone());
        }
        sent
    }

    fn close(&self) -> Result<()> {
        let mut state = self.state.lock();
        state.is_closed = true;
        // What a stopped or failed command wrote stays staged, as in bash. But it may be half of a file,
        // so the handle is left to the end of the script, which publishes nothing.
        if state.failure.is_some() || Budget::check_current().is_err() {
            return Ok(());
        }
        if self.file.recent_bytes.load(Relaxed) >= STREAM_FROM
            && wait_to_the_end(&self.queue.runtime, self.queue.close_stream(&self.file))?
        {
            return Ok(());
        }
        if self.knowledge.lock().foresight.allowed.can_queue_close {
            self.queue.close(&self.file);
            return Ok(());
        }
        self.apply_now(|handle| Mutation::Close { handle })
    }

    fn describe(&self) -> Stat {
        // If this fails the script is stopped, and the answer does not matter.
        let _ = self.queue.store();
        self.file.opened.get().map_or_else(|| Stat::of(Kind::File), |(_, stat)| stat.clone())
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if !self.state.get_mut().is_closed
            && let Err(Error::Write(error)) = tokio::task::block_in_place(|| self.close())
        {
            self.queue.note_unreported(error);
        }
    }
}
