//! Reading through the cache, with read-ahead.

use std::{collections::VecDeque, ops, sync::Arc};

use async_stream::try_stream;
use bytes::Bytes;
use mirage_backend::{Backend, ByteStream, meter};
use mirage_types::{Errno, Result};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio_util::task::AbortOnDropHandle;

use super::{Cache, blocks::BLOCK, run::Reading};
use crate::store::SourceFile;

const MOST_AHEAD: u64 = 64;

/// A block on its way holds a connection's buffers too. So that a small cache means a small process,
/// a reader has at most this share of the cache's memory on its way.
const AHEAD_SHARE: u64 = 4;

/// What a reader may have on its way when others have taken all that the cache allows.
const ASSURED: u64 = 4;

/// A request is for at most this many blocks, and for so few that this many requests are under way.
const LONGEST_RUN: u64 = 8;
const FEWEST_RUNS: u64 = 6;

/// The blocks of read-ahead that a reader has earned. The first dozen that it reads say little about
/// it, since the buffers between here and the command take them.
fn earned(read: u64) -> u64 {
    (read / 4).max(read.saturating_sub(9))
}

/// Blocks that one task fetches.
struct Run {
    /// The block after its last.
    end: u64,
    blocks: mpsc::UnboundedReceiver<Result<Bytes>>,
    _task: AbortOnDropHandle<()>,
    _share: Option<OwnedSemaphorePermit>,
}

impl Run {
    fn start(
        reading: Arc<Reading>,
        wanted: ops::Range<u64>,
        share: Option<OwnedSemaphorePermit>,
    ) -> Self {
        // The task never waits for the reader, since others may be waiting for its blocks.
        let (sender, blocks) = mpsc::unbounded_channel();
        let end = wanted.end;
        let task = tokio::spawn(meter::carry(async move {
            let deliver = |block| drop(sender.send(block));
            if let Err(error) = reading.fetch(wanted, |block| deliver(Ok(block))).await {
                deliver(Err(error));
            }
        }));
        Self { end, blocks, _task: AbortOnDropHandle::new(task), _share: share }
    }
}

impl Cache {
    /// A range of a file that is `size` bytes long.
    pub(crate) fn read(
        self: &Arc<Self>,
        backend: &Arc<dyn Backend>,
        file: SourceFile,
        size: u64,
        range: ops::Range<u64>,
    ) -> ByteStream {
        let first = range.start / BLOCK;
        let end = if range.is_empty() { first } else { range.end.div_ceil(BLOCK) };
        let most = (self.memory.capacity() / BLOCK / AHEAD_SHARE).clamp(1, MOST_AHEAD);
        let cache = self.clone();
        let backend = backend.clone();
        let pool = self.ahead.clone();
        let reading = Arc::new(Reading { cache, backend, file, size, range });
        Box::pin(try_stream! {
            let mut runs = VecDeque::<Run>::new();
            for block in first..end {
                if runs.is_empty() && let Some(bytes) = reading.in_memory(block) {
                    yield bytes?;
                    continue;
                }
                let ahead = earned(block - first).min(most);
                let length = (ahead / FEWEST_RUNS).clamp(1, LONGEST_RUN);
                let mut next = runs.back().map_or(block, |run| run.end);
                while next < end && next + length <= block + ahead + 1 {
                    let share = pool.clone().try_acquire_many_owned(length as u32).ok();
                    let stop = match share {
                        Some(_) => end.min(next + length),
                        None if next - block <= ASSURED => next + 1,
                        None => break,
                    };
                    runs.push_back(Run::start(reading.clone(), next..stop, share));
                    next = stop;
                }
                let run = runs.front_mut().ok_or(Errno::Io)?;
                let bytes = run.blocks.recv().await.ok_or(Errno::Io)??;
                runs.pop_front_if(|run| run.end == block + 1);
                reading.pass(block);
                yield bytes;
            }
        })
    }
}
