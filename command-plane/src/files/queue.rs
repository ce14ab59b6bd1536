//! A script's writes on their way to the data plane, and the output that waits for them.
//!
//! Small writes are gathered as [`Changes`] and stored by one `Apply`. A descriptor that takes many bytes
//! sends them in a stream, which stores them when it ends. A commit ends the streams and then applies the
//! changes. Output that follows a write reaches the caller only after that write's commit.
//!
//! A command has been told that a queued write succeeded. So if its commit fails, the script is stopped.
//! To keep that rare, a write is queued only while the quota is known to have ample room for it.

use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use bytes::Bytes;
use mirage_runtime::{Budget, PendingWrites, Stop, Writer};
use mirage_sdk::{Applied, Destination, Operation, Position, Workspace, WriteOptions};
use mirage_types::{Error, Result};
use parking_lot::{Mutex, MutexGuard};
use tokio::{runtime::Handle, sync::Notify};
use tracing::Instrument;

use super::{
    changes::{Changes, OpenFile},
    held::{Commit, Held},
    outgoing::Outgoing,
    waiting::{wait, wait_to_the_end},
};

/// How long a change waits for company. With its commit, that stays within 50 ms.
const DELAY: Duration = Duration::from_millis(20);

/// A stream that has had no bytes for this long is ended.
const PAUSE: Duration = Duration::from_millis(30);

/// With this many changes or bytes, a commit starts while the script goes on.
const EAGER_CHANGES: usize = 128;
const EAGER_BYTES: usize = 512 << 10;

/// With this many, the script waits for it.
const MAX_CHANGES: usize = 2048;
const MAX_BYTES: usize = 2 << 20;

/// The most output that waits.
const MAX_HELD: usize = 2 << 20;

/// Other scripts use the same quota, so what it leaves is asked again after this long.
const ROOM_LIFETIME: Duration = Duration::from_secs(1);

/// What a file counts towards the quota besides its bytes, at most.
const FILE_COST: u64 = 2048;

/// A stream that ends with fewer bytes was not worth it.
const SLOW_STREAM: u64 = 64 << 10;

struct Stream {
    file: Arc<OpenFile>,
    outgoing: Outgoing,
}

struct Pending {
    changes: Changes,
    /// When a stream last took bytes, if any has some that no commit has taken.
    streamed: Option<Instant>,
    /// The last commit that has begun, and the last that has succeeded.
    begun: Commit,
    stored: Commit,
    /// Why a commit has failed. Nothing is stored after that.
    failure: Option<Error>,
    /// The failures of closes that no command waited for.
    unreported: Vec<Error>,
    /// The bytes that may still be queued, and when that was learnt.
    room: u64,
    room_learnt: Instant,
    /// The bytes of `room` that the changes have taken.
    reserved: u64,
    output: Held,
    has_timer: bool,
    has_eager_commit: bool,
    is_delivering: bool,
}

impl Pending {
    fn is_dirty(&self) -> bool {
        !self.changes.is_empty() || self.streamed.is_some()
    }

    /// The commit that stores the last write so far.
    fn needed(&self) -> Commit {
        self.begun + u64::from(self.is_dirty())
    }

    fn is_full(&self) -> bool {
        self.changes.len() >= MAX_CHANGES || self.changes.size() >= MAX_BYTES
    }

    fn reserve(&mut self, bytes: u64) -> bool {
        let fits = bytes <= self.room && self.room_learnt.elapsed() < ROOM_LIFETIME;
        if fits {
            self.room -= bytes;
            self.reserved += bytes;
        }
        fits
    }

    /// Takes half of what the quota leaves, and leaves the rest to other scripts.
    fn learn_room(&mut self, room: u64) {
        self.room = (room / 2).saturating_sub(self.reserved);
        self.room_learnt = Instant::now();
    }
}

pub(crate) struct Queue {
    workspace: Workspace,
    /// Of the whole script.
    budget: Budget,
    pub(super) runtime: Handle,
    pending: Mutex<Pending>,
    /// Whoever has these may commit.
    streams: tokio::sync::Mutex<Vec<Stream>>,
    /// Tells that some output has gone.
    delivered: Notify,
    /// Counts the calls that have changed files.
    edition: AtomicU64,
    this: Weak<Self>,
}

impl Queue {
    /// A queue for a script whose quota leaves `room` bytes.
    pub(crate) fn new(workspace: Workspace, budget: &Budget, room: u64) -> Arc<Self> {
        let mut pending = Pending {
            changes: Changes::default(),
            streamed: None,
            begun: 0,
            stored: 0,
            failure: None,
            unreported: Vec::new(),
            room: 0,
            room_learnt: Instant::now(),
            reserved: 0,
            output: Held::default(),
            has_timer: false,
            has_eager_commit: false,
            is_delivering: false,
        };
        pending.learn_room(room);
        let queue = Arc::new_cyclic(|this| Self {
            workspace,
            budget: budget.clone(),
            runtime: Handle::current(),
            pending: Mutex::new(pending),
            streams: tokio::sync::Mutex::default(),
            delivered: Notify::new(),
            edition: AtomicU64::new(0),
            this: this.clone(),
        });
        budget.set_pending_writes(queue.this.clone());
        queue
    }

    /// Queues an open, unless the quota may lack room or a stream may be writing the same file.
    pub(super) fn try_open(&self, file: &Arc<OpenFile>, truncate: bool, umask: u32) -> bool {
        let mut pending = self.pending.lock();
        if pending.is_full() || pending.streamed.is_some() || !pending.reserve(FILE_COST) {
            return false;
        }
        pending.changes.open(file, truncate, umask);
        self.schedule(pending);
        true
    }

    /// Queues a write, unless the quota may lack room for its `cost`.
    pub(super) fn try_write(
        &self,
        file: &Arc<OpenFile>,
        position: Position,
        bytes: &[u8],
        cost: u64,
    ) -> Result<bool, Stop> {
        let mut pending = self.pending.lock();
        while pending.is_full() {
            MutexGuard::unlocked(&mut pending, || self.store())?;
        }
        if !pending.reserve(cost) {
            return Ok(false);
        }
        pending.changes.write(file, position, bytes);
        self.schedule(pending);
        Ok(true)
    }

    pub(super) fn close(&self, file: &Arc<OpenFile>) {
        let mut pending = self.pending.lock();
        pending.changes.close(file);
        self.schedule(pending);
    }

    /// Sends bytes in a file's stream. If the quota may lack room for their `cost`, they go in a write
    /// of their own, so that a failure is this write's and takes no other with it.
    pub(super) async fn stream(
        &self,
        file: &Arc<OpenFile>,
        position: Position,
        bytes: Bytes,
        cost: u64,
    ) -> mirage_runtime::Result<()> {
        let mut streams = self.streams.lock().await;
        let has_twin = |it: &Stream| it.file.may_be(file) && !Arc::ptr_eq(&it.file, file);
        if self.pending.lock().changes.may_concern(file) || streams.iter().any(has_twin) {
            self.commit_with(&mut streams).await?;
        }
        let mut has_room = self.pending.lock().reserve(cost);
        if !has_room {
            self.commit_with(&mut streams).await?;
            self.apply(Vec::new()).await.map_err(mirage_runtime::Error::Write)?;
            has_room = self.pending.lock().reserve(cost);
        }
        let mut stream = take_stream(&mut streams, file).unwrap_or_else(|| {
            let destination = Destination::Handle(file.handle().unwrap_or_default());
            let options = WriteOptions { position, ..WriteOptions::default() };
            let outgoing = Outgoing::new(self.workspace.clone(), destination, options);
            Stream { file: file.clone(), outgoing }
        });
        let sent = stream.outgoing.write(bytes).await;
        if !has_room {
            let stored = async { sent.and(Ok(stream))?.outgoing.commit(false).await }.await;
            self.note_stored(cost);
            return stored.map_err(mirage_runtime::Error::Write);
        }
        sent.map_err(|error| self.stream_failure(file, error))?;
        streams.push(stream);
        let mut pending = self.pending.lock();
        pending.streamed = Some(Instant::now());
        self.schedule(pending);
        Ok(())
    }

    /// Ends a file's stream and closes the file, and says whether it has.
    pub(super) async fn close_stream(&self, file: &Arc<OpenFile>) -> mirage_runtime::Result<bool> {
        let mut streams = self.streams.lock().await;
        // Such changes come after the stream, and may need the handle.
        if self.pending.lock().changes.may_concern(file) {
            return Ok(false);
        }
        let Some(stream) = take_stream(&mut streams, file) else { return Ok(false) };
        let ended = end(stream, true).await;
        self.note_change();
        ended.map_err(|error| self.stream_failure(file, error))?;
        Ok(true)
    }

    /// What a writer is told when its stream has failed. If output or other writes wait for the bytes
    /// that are lost, the whole script stops.
    fn stream_failure(&self, file: &OpenFile, error: Error) -> mirage_runtime::Error {
        let mut pending = self.pending.lock();
        if pending.changes.is_empty() && !pending.output.waits_beyond(pending.stored) {
            return mirage_runtime::Error::Write(error);
        }
        self.fail(&mut pending, error.about(&file.path)).into()
    }

    fn fail(&self, pending: &mut Pending, error: Error) -> Stop {
        pending.failure = Some(error);
        pending.output.drop_beyond(pending.stored);
        self.budget.stop(Stop::NotStored);
        self.delivered.notify_waiters();
        Stop::NotStored
    }

    /// Calls `Apply`, and learns from it what the quota leaves. The caller has stored the queue.
    pub(super) async fn apply(&self, operations: Vec<Operation>) -> Result<Applied> {
        // A call that is cut off may have been made all the same.
        self.note_change();
        let applied = self.workspace.apply(operations).await;
        self.note_change();
        let applied = applied?;
        self.pending.lock().learn_room(applied.room);
        Ok(applied)
    }

    /// A number that moves whenever the script has changed a file.
    pub(crate) fn edition(&self) -> u64 {
        self.edition.load(Relaxed)
    }

    pub(crate) fn note_change(&self) {
        self.edition.fetch_add(1, Relaxed);
    }

    /// Stops the script for a write of its programs that was not stored.
    pub(crate) fn fail_for(&self, error: Error) {
        let mut pending = self.pending.lock();
        if pending.failure.is_none() {
            self.fail(&mut pending, error);
        }
    }

    /// Notes bytes that have been stored past the queue.
    pub(super) fn note_stored(&self, bytes: u64) {
        self.note_change();
        let mut pending = self.pending.lock();
        pending.room = pending.room.saturating_sub(bytes.saturating_add(FILE_COST));
    }

    /// Stores all writes so far. It blocks, and goes on even if the script is stopped.
    pub(crate) fn store(&self) -> Result<(), Stop> {
        let pending = self.pending.lock();
        if pending.failure.is_none() && pending.stored == pending.needed() {
            return Ok(());
        }
        drop(pending);
        wait_to_the_end(&self.runtime, self.commit())
    }

    async fn commit(&self) -> Result<(), Stop> {
        self.commit_with(&mut *self.streams.lock().await).await
    }

    async fn commit_with(&self, streams: &mut Vec<Stream>) -> Result<(), Stop> {
        let (changes, commit) = {
            let mut pending = self.pending.lock();
            let changes = std::mem::take(&mut pending.changes);
            pending.has_eager_commit = false;
            pending.reserved = 0;
            let has_streamed = pending.streamed.take().is_some();
            if pending.failure.is_some() {
                streams.clear();
                return Err(Stop::NotStored);
            }
            if changes.is_empty() && !has_streamed {
                return Ok(());
            }
            pending.begun += 1;
            (changes, pending.begun)
        };
        let sent = self.send(std::mem::take(streams), changes).await;
        let mut pending = self.pending.lock();
        if let Err(error) = sent {
            return Err(self.fail(&mut pending, error));
        }
        pending.stored = commit;
        self.start_delivery(&mut pending);
        Ok(())
    }

    /// The error names a path that was not stored.
    async fn send(&self, streams: Vec<Stream>, mut changes: Changes) -> Result<()> {
        for stream in streams {
            let file = stream.file.clone();
            end(stream, false).await.map_err(|error| error.about(&file.path))?;
            self.note_change();
        }
        let Some(first) = changes.file(0).cloned() else { return Ok(()) };
        let name_path = |error: Error| {
            if error.to_string().starts_with('/') { error } else { error.about(&first.path) }
        };
        let applied = self.apply(changes.take_operations()).await.map_err(name_path)?;
        for result in applied.results {
            if let (Some(file), Some(opened)) =
                (changes.file(result.index), result.handle.zip(result.stat))
            {
                file.opened.get_or_init(|| opened);
            }
        }
        Ok(())
    }

    /// Sees to it that what has just been added is committed soon.
    fn schedule(&self, mut pending: MutexGuard<'_, Pending>) {
        let is_large =
            pending.changes.len() >= EAGER_CHANGES || pending.changes.size() >= EAGER_BYTES;
        let needs_commit = is_large && !std::mem::replace(&mut pending.has_eager_commit, true);
        let needs_timer = !std::mem::replace(&mut pending.has_timer, true);
        drop(pending);
        if needs_commit && let Some(this) = self.this.upgrade() {
            self.runtime.spawn(async move { this.commit().await }.in_current_span());
        }
        if needs_timer && let Some(this) = self.this.upgrade() {
            self.runtime.spawn(this.commit_in_time().in_current_span());
        }
    }

    /// Commits whatever has waited long enough, until nothing waits.
    async fn commit_in_time(self: Arc<Self>) {
        loop {
            tokio::time::sleep(DELAY).await;
            let is_due = {
                let mut pending = self.pending.lock();
                if !pending.is_dirty() {
                    pending.has_timer = false;
                    return;
                }
                !pending.changes.is_empty()
                    || pending.output.waits_beyond(pending.begun)
                    || pending.streamed.is_some_and(|time| time.elapsed() >= PAUSE)
            };
            if is_due && self.commit().await.is_err() {
                return;
            }
        }
    }

    /// Writes to the caller's `output`, once all writes to files so far are stored.
    pub(crate) fn write_output(&self, output: &Writer, bytes: Bytes) -> mirage_runtime::Result<()> {
        let mut pending = self.pending.lock();
        if pending.failure.is_some() {
            return Err(Stop::NotStored.into());
        }
        let needed = pending.needed();
        if pending.stored == needed && pending.output.size() == 0 {
            drop(pending);
            return output.write(bytes);
        }
        pending.output.add(needed, output, &bytes);
        self.start_delivery(&mut pending);
        let is_full = pending.output.size() > MAX_HELD;
        drop(pending);
        if is_full {
            self.store()?;
            wait(&self.runtime, self.output_down_to(MAX_HELD / 2))?;
        }
        Ok(())
    }

    fn start_delivery(&self, pending: &mut Pending) {
        if !pending.is_delivering
            && pending.output.has_due(pending.stored)
            && let Some(this) = self.this.upgrade()
        {
            pending.is_delivering = true;
            self.runtime.spawn_blocking(move || this.deliver());
        }
    }

    /// Writes the output that is due. It runs under no budget, since the script has already printed it.
    fn deliver(&self) {
        let mut pending = self.pending.lock();
        loop {
            let stored = pending.stored;
            let Some((output, bytes)) = pending.output.take_due(stored) else { break };
            let length = bytes.len();
            // It fails only if the caller has left, and that stops the script.
            let _ = MutexGuard::unlocked(&mut pending, || output.write(bytes));
            pending.output.note_written(length);
            self.delivered.notify_waiters();
        }
        pending.is_delivering = false;
    }

    /// Resolves once at most this many bytes of output wait.
    pub(crate) async fn output_down_to(&self, bytes: usize) {
        loop {
            let delivered = self.delivered.notified();
            if self.pending.lock().output.size() <= bytes {
                return;
            }
            delivered.await;
        }
    }

    pub(super) fn note_unreported(&self, error: Error) {
        self.pending.lock().unreported.push(error);
    }

    pub(crate) fn take_unreported(&self) -> Vec<Error> {
        std::mem::take(&mut self.pending.lock().unreported)
    }

    /// Stores what is left when the script has ended, and gives the failure of any commit.
    pub(crate) async fn finish(&self) -> Option<Error> {
        self.commit().await.err()?;
        self.pending.lock().failure.clone()
    }
}

fn take_stream(streams: &mut Vec<Stream>, file: &Arc<OpenFile>) -> Option<Stream> {
    let index = streams.iter().position(|stream| Arc::ptr_eq(&stream.file, file))?;
    Some(streams.swap_remove(index))
}

async fn end(mut stream: Stream, close: bool) -> Result<()> {
    if stream.outgoing.size() < SLOW_STREAM {
        stream.file.recent_bytes.store(0, Relaxed);
    }
    stream.outgoing.commit(close).await
}

impl PendingWrites for Queue {
    fn store_all(&self) -> Result<(), Stop> {
        self.store()
    }

    fn store_all_but_streams(&self) -> Result<(), Stop> {
        let pending = self.pending.lock();
        let is_only_streaming = pending.changes.is_empty()
            && pending.stored == pending.begun
            && !pending.output.waits_beyond(pending.begun);
        drop(pending);
        if is_only_streaming { Ok(()) } else { self.store() }
    }
}
