//! Files that a script has open for writing.
//!
//! Writes to one are gathered, and committed before anyone could notice the delay: before the script's
//! next call on its files, when it closes the file, and soon after it stops writing. A commit that
//! fails is reported by the next write or by the close, and failing that when the script ends.

use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use mirage_runtime::{Budget, Error, Sink, Slot};
use mirage_sdk::{Destination, Position, Workspace, WriteOptions};
use mirage_types::Result;
use tokio::{runtime::Handle, sync::Mutex};

use super::outgoing::Outgoing;

/// A file that has had no write for this long is committed.
const PAUSE: Duration = Duration::from_millis(50);

/// One that is written without a pause is committed after this many such times.
const LONGEST_RUN: u32 = 40;

struct OpenFile {
    workspace: Workspace,
    handle: String,
    /// The inode number.
    id: u64,
    /// Another descriptor has the same file, so the order of their writes matters.
    is_shared: AtomicBool,
    is_closed: AtomicBool,
    state: Mutex<State>,
}

struct State {
    outgoing: Outgoing,
    failure: Option<mirage_types::Error>,
    /// Whether the script has been told of the failure.
    is_reported: bool,
}

impl State {
    async fn commit(&mut self, close: bool) {
        let length = self.outgoing.pending;
        if self.failure.is_none() {
            self.failure = self.outgoing.commit(close).await.err();
        }
        if let Position::At(offset) = &mut self.outgoing.options.position {
            *offset = offset.saturating_add(length);
        }
    }

    fn report(&mut self) -> mirage_runtime::Result<()> {
        self.is_reported = self.failure.is_some();
        self.failure.clone().map_or(Ok(()), |error| Err(Error::Write(error)))
    }
}

impl OpenFile {
    async fn flush(&self) {
        let mut state = self.state.lock().await;
        if state.outgoing.pending > 0 {
            state.commit(false).await;
        }
    }

    async fn close(&self) {
        // What a stopped command wrote stays staged, as in bash. But it may be half of a file, so the
        // handle is left to the end of the script, which publishes nothing.
        if Budget::check_current().is_err() {
            return self.flush().await;
        }
        let mut state = self.state.lock().await;
        if state.outgoing.pending > 0 {
            state.commit(true).await;
        } else if state.failure.is_none() {
            state.failure = self.workspace.close(&self.handle).await.err();
        }
    }

    async fn watch(file: Weak<Self>) {
        let (mut seen, mut run) = (0, 0);
        loop {
            tokio::time::sleep(PAUSE).await;
            let Some(file) = file.upgrade().filter(|file| !file.is_closed.load(Relaxed)) else {
                return;
            };
            let mut state = file.state.lock().await;
            run = if state.outgoing.pending == 0 { 0 } else { run + 1 };
            if run > 0 && (state.outgoing.pending == seen || run >= LONGEST_RUN) {
                state.commit(false).await;
                run = 0;
            }
            seen = state.outgoing.pending;
        }
    }
}

/// The files that one script has open, or has closed with a failure that it was not told of.
#[derive(Default)]
pub(super) struct Descriptors(parking_lot::Mutex<Vec<Arc<OpenFile>>>);

impl Descriptors {
    /// Takes over a handle that has just been opened on the inode `id`.
    pub(super) fn add(
        &self,
        workspace: &Workspace,
        handle: String,
        id: u64,
        position: Position,
        slot: Option<Slot>,
    ) -> Box<dyn Sink> {
        let options = WriteOptions { position, ..WriteOptions::default() };
        let outgoing =
            Outgoing::new(workspace.clone(), Destination::Handle(handle.clone()), options);
        let mut files = self.0.lock();
        let twins = files.iter().filter(|file| file.id == id && !file.is_closed.load(Relaxed));
        let is_shared = twins.inspect(|twin| twin.is_shared.store(true, Relaxed)).count() > 0;
        let file = Arc::new(OpenFile {
            workspace: workspace.clone(),
            handle,
            id,
            is_shared: is_shared.into(),
            is_closed: false.into(),
            state: Mutex::new(State { outgoing, failure: None, is_reported: false }),
        });
        files.push(file.clone());
        tokio::spawn(OpenFile::watch(Arc::downgrade(&file)));
        Box::new(Descriptor { file, runtime: Handle::current(), _slot: slot })
    }

    /// Those that may have writes to commit.
    fn live(&self) -> Vec<Arc<OpenFile>> {
        let is_done = |file: &OpenFile| {
            let is_settled = |state: &State| {
                state.is_reported || (state.failure.is_none() && state.outgoing.pending == 0)
            };
            file.is_closed.load(Relaxed)
                && file.state.try_lock().is_ok_and(|state| is_settled(&state))
        };
        let mut files = self.0.lock();
        files.retain(|file| !is_done(file));
        files.clone()
    }

    /// Commits what has been written.
    pub(super) fn flush(&self, runtime: &Handle) {
        for file in self.live() {
            runtime.block_on(file.flush());
        }
    }

    /// Commits what is left when the script has ended, and gives the failures that it was not told of.
    pub(super) async fn finish(&self) -> Vec<mirage_types::Error> {
        let mut failures = Vec::new();
        for file in self.live() {
            file.flush().await;
            file.is_closed.store(true, Relaxed);
            let state = file.state.lock().await;
            failures.extend(state.failure.clone().filter(|_| !state.is_reported));
        }
        failures
    }
}

/// No call here is cut off when the script is stopped: that would lose bytes that were accepted.
struct Descriptor {
    file: Arc<OpenFile>,
    runtime: Handle,
    _slot: Option<Slot>,
}

impl Sink for Descriptor {
    fn write(&self, bytes: Bytes) -> mirage_runtime::Result<()> {
        let (mut state, is_shared) =
            (self.file.state.blocking_lock(), self.file.is_shared.load(Relaxed));
        if state.failure.is_none() && (is_shared || !state.outgoing.gather(&bytes)) {
            self.runtime.block_on(async {
                state.failure = state.outgoing.write(bytes).await.err();
                if is_shared {
                    state.commit(false).await;
                }
            });
        }
        state.report()
    }

    fn close(&self) -> mirage_runtime::Result<()> {
        self.runtime.block_on(self.file.close());
        self.file.is_closed.store(true, Relaxed);
        let mut state = self.file.state.blocking_lock();
        if state.is_reported { Ok(()) } else { state.report() }
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if !self.file.is_closed.load(Relaxed) {
            tokio::task::block_in_place(|| self.runtime.block_on(self.file.close()));
            self.file.is_closed.store(true, Relaxed);
        }
    }
}

/// A file that is written all or nothing.
pub(super) struct Whole {
    pub(super) outgoing: parking_lot::Mutex<Outgoing>,
    pub(super) descriptors: Arc<Descriptors>,
    pub(super) runtime: Handle,
    pub(super) _slot: Option<Slot>,
}

impl Whole {
    fn call(
        &self,
        work: impl AsyncFnOnce(&mut Outgoing) -> Result<()>,
    ) -> mirage_runtime::Result<Result<()>> {
        super::wait(&self.runtime, work(&mut self.outgoing.lock()))
    }
}

impl Sink for Whole {
    fn write(&self, bytes: Bytes) -> mirage_runtime::Result<()> {
        self.call(async |outgoing| outgoing.write(bytes).await)?.map_err(Error::Write)
    }

    fn close(&self) -> mirage_runtime::Result<()> {
        self.descriptors.flush(&self.runtime);
        Ok(self.call(async |outgoing| outgoing.commit(false).await)??)
    }
}
