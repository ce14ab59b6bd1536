//! A file that is written all or nothing, as a sink.

use std::sync::Arc;

use bytes::Bytes;
use mirage_runtime::{Error, Result, Sink, Slot};
use parking_lot::Mutex;

use super::{Queue, knowledge::Knowledge, outgoing::Outgoing, wait};

pub(super) struct Whole {
    pub(super) outgoing: Mutex<Outgoing>,
    pub(super) queue: Arc<Queue>,
    pub(super) knowledge: Arc<Knowledge>,
    pub(super) _slot: Option<Slot>,
}

impl Sink for Whole {
    fn write(&self, bytes: Bytes) -> Result<()> {
        let mut outgoing = self.outgoing.lock();
        wait(&self.queue.runtime, outgoing.write(bytes))?.map_err(Error::Write)
    }

    fn close(&self) -> Result<()> {
        self.queue.store()?;
        let mut outgoing = self.outgoing.lock();
        let size = outgoing.size();
        let stored = wait(&self.queue.runtime, outgoing.commit(false));
        self.queue.note_stored(size);
        self.knowledge.lock().recall.forget();
        Ok(stored??)
    }
}
