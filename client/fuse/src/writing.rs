//! Gathering writes, and staging them.
//!
//! A file has one run of bytes in memory. It goes to the data plane as one write, with any mode and
//! time that were set meanwhile, when a write lands elsewhere, when it is full or a second old, and
//! before a read, a `close` or an `fsync`.

use std::{sync::atomic::Ordering::Relaxed, time::Instant};

use bytes::Bytes;
use jiff::Timestamp;
use mirage_sdk::{
    Attributes, Destination, Errno, OpenOptions, Position, Result, WriteOptions, request_id,
};

use crate::{
    memory::Share,
    nodes::{FRESH, Ino},
    reading::Content,
    tree::Tree,
};

/// Each run costs the data plane two syncs of its disk.
const MAX_RUN: usize = 16 << 20;

/// The bytes that are not staged yet.
#[derive(Default)]
pub(crate) struct Pending {
    run: Option<Run>,
    /// An earlier run whose answer never came. It is sent again under the same id.
    unanswered: Option<SealedRun>,
}

/// A run that takes no more writes. It has a request id, so sending it twice is safe.
struct SealedRun {
    bytes: Bytes,
    options: WriteOptions,
    share: Option<Share>,
}

struct Run {
    bytes: Vec<u8>,
    options: WriteOptions,
    started: Instant,
    /// Covers the capacity of `bytes`. If there is none, the request's own share covers it, and the
    /// run must be staged before that request ends.
    share: Option<Share>,
}

impl Pending {
    pub(crate) fn is_empty(&self) -> bool {
        self.run.is_none() && self.unanswered.is_none()
    }

    pub(crate) fn is_due(&self) -> bool {
        self.unanswered.is_some()
            || self.run.as_ref().is_some_and(|run| run.started.elapsed() >= FRESH)
    }

    /// Takes out what is to be sent next.
    fn take_next(&mut self) -> Option<SealedRun> {
        if let Some(unanswered) = self.unanswered.take() {
            return Some(unanswered);
        }
        let Run { bytes, mut options, share, .. } = self.run.take()?;
        options.request_id = Some(request_id());
        Some(SealedRun { bytes: bytes.into(), options, share })
    }

    /// Lets a mode and a time go along with the run, if there is one.
    pub(crate) fn carry(&mut self, wanted: Attributes) -> bool {
        let Some(Run { options, .. }) = &mut self.run else { return false };
        options.mode = wanted.mode.or(options.mode);
        options.modified = wanted.modified.or(options.modified);
        true
    }
}

impl Run {
    /// Takes in a write, if it touches the run and there is room.
    fn absorb(
        &mut self,
        position: Position,
        data: &[u8],
        reserve: impl FnOnce(usize) -> Option<Share>,
    ) -> Option<()> {
        let start = match (self.options.position, position) {
            (Position::Append, Position::Append) => self.bytes.len(),
            (Position::At(first), Position::At(offset)) => {
                usize::try_from(offset.checked_sub(first)?).ok()?
            }
            _ => return None,
        };
        let leaves_gap = start > self.bytes.len();
        if leaves_gap {
            return None;
        }
        let end = start + data.len();
        let share = self.share.as_mut()?;
        if end > share.num_permits() {
            let capacity = end.next_power_of_two();
            if capacity > MAX_RUN {
                return None;
            }
            share.merge(reserve(capacity - share.num_permits())?);
            self.bytes.reserve_exact(capacity - self.bytes.len());
        }
        let (over, beyond) = data.split_at(data.len().min(self.bytes.len() - start));
        self.bytes.get_mut(start..start + over.len())?.copy_from_slice(over);
        self.bytes.extend_from_slice(beyond);
        self.options.modified = None;
        Some(())
    }
}

impl Tree {
    /// With `at_once`, the bytes are staged before this returns.
    pub(crate) async fn write(
        &self,
        number: u64,
        position: Position,
        data: Vec<u8>,
        at_once: bool,
    ) -> Result<()> {
        let descriptor = self.descriptors.get(number)?;
        let ino = descriptor.ino;
        let length = data.len() as u64;
        let mut pending = self.lock(ino).await?;
        self.check(&descriptor)?;
        descriptor.has_written.store(true, Relaxed);
        if let Content::Draft(draft) = &descriptor.content {
            let mut draft = draft.lock().await;
            draft.write(position, &data, &self.memory)?;
            return self.show_size(ino, &draft);
        }
        let reserve = |bytes| self.memory.for_buffer(bytes);
        let is_absorbed = match &mut pending.run {
            Some(run) => run.absorb(position, &data, reserve).is_some(),
            None => false,
        };
        if !is_absorbed {
            self.push(ino, &mut pending).await?;
            let options = WriteOptions { position, ..WriteOptions::default() };
            let share = reserve(data.len());
            let started = Instant::now();
            pending.run = Some(Run { bytes: data, options, started, share });
        }
        let now = Timestamp::now();
        if let Some(run) = &mut pending.run {
            run.options.written = Some(now);
        }
        self.node(ino, |node| {
            let size = node.stat.size.unwrap_or(0);
            let start = if let Position::At(offset) = position { offset } else { size };
            node.stat.size = Some(size.max(start.saturating_add(length)));
            node.stat.modified = Some(now);
            node.stat.changed = None;
            node.staged_times = None;
            node.digest = None;
            node.queued_bytes = None;
            node.touched = Some(Instant::now());
            node.cached = None;
        })?;
        let is_uncovered = pending.run.as_ref().is_some_and(|run| run.share.is_none());
        if at_once || is_uncovered || self.ending.load(Relaxed) {
            self.push(ino, &mut pending).await?;
        }
        Ok(())
    }

    /// The handle to write through. A file that was published at a close has none.
    async fn handle(&self, ino: Ino) -> Result<Destination> {
        self.commit().await?;
        self.queue.forget_room();
        if self.node(ino, |node| node.handle.is_some() || !node.is_named())? {
            return self.nodes.lock().destination(ino);
        }
        let options = OpenOptions { existing: true, ..OpenOptions::default() };
        let (handle, _) = self.workspace.open(&self.path(ino)?, options).await?;
        self.node(ino, |node| node.handle = Some(handle.clone()))?;
        Ok(Destination::Handle(handle))
    }

    /// Stages all that is pending. If the data plane cannot be reached, the bytes are kept for the
    /// next try. If it refuses them they are lost, and every descriptor that writes the file fails.
    pub(crate) async fn push(&self, ino: Ino, pending: &mut Pending) -> Result<()> {
        while let Some(SealedRun { bytes, options, share }) = pending.take_next() {
            let write = async {
                if self.write_later(ino, &bytes, &options).await? {
                    return Ok(None);
                }
                let file = self.handle(ino).await?;
                self.workspace.write(file, bytes.clone(), options.clone(), false).await.map(Some)
            };
            match write.await {
                Ok(stat) => self.node(ino, |node| {
                    let is_queued = stat.is_none() && node.queued > 0;
                    if let Some(stat) = stat {
                        node.changed(stat);
                    }
                    let is_from_start =
                        matches!(options.position, Position::At(0) | Position::Append);
                    if is_from_start && node.stat.size == Some(bytes.len() as u64) {
                        node.note_content(&bytes);
                        node.queued_bytes = is_queued.then(|| bytes.clone());
                    }
                })?,
                Err(error) if error.errno() == Errno::Unreachable && share.is_some() => {
                    pending.unanswered = Some(SealedRun { bytes, options, share });
                    return Err(error);
                }
                Err(error) => {
                    pending.run = None;
                    let error = match error.errno() {
                        Errno::BadDescriptor => Errno::Stale.because("its handle has expired"),
                        _ => error,
                    };
                    self.node(ino, |node| node.losses.add(error.clone()))?;
                    return Err(error);
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::Memory;

    #[test]
    fn a_run_takes_what_touches_it_while_there_is_room() {
        let memory = Memory::new(16 << 20).unwrap();
        let reserve = |bytes| memory.for_buffer(bytes);
        let options = WriteOptions { position: Position::At(10), ..WriteOptions::default() };
        let mut run =
            Run { bytes: b"abc".into(), options, started: Instant::now(), share: reserve(3) };
        assert!(run.absorb(Position::At(12), b"XY", reserve).is_some());
        for elsewhere in [Position::At(9), Position::At(15), Position::Append] {
            assert!(run.absorb(elsewhere, b"z", reserve).is_none());
        }
        assert!(run.absorb(Position::At(14), &vec![0; 8 << 20], reserve).is_none());
        assert_eq!(run.bytes, b"abXY");
    }
}
