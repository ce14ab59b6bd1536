//! The one budget that all buffers share.
//!
//! Half is for the requests in flight, which wait for their share before they take any lock. Half is
//! for read-ahead and for gathering writes, which a request skips when that half is used up.

use std::sync::Arc;

use mirage_sdk::{Errno, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Less than this would not hold one stream and the largest request.
const MIN_BUDGET: u64 = 16 << 20;

/// Bytes of the budget, which go back to it on drop.
pub(crate) type Share = OwnedSemaphorePermit;

pub(crate) struct Memory {
    requests: Arc<Semaphore>,
    buffers: Arc<Semaphore>,
}

impl Memory {
    pub(crate) fn new(bytes: u64) -> Result<Self> {
        if bytes < MIN_BUDGET {
            return Err(Errno::Invalid.because("a mount needs at least 16M of memory"));
        }
        let half = usize::try_from(bytes / 2).unwrap_or(usize::MAX).min(Semaphore::MAX_PERMITS);
        Ok(Self { requests: Semaphore::new(half).into(), buffers: Semaphore::new(half).into() })
    }

    /// Waits for room for a request. Its bytes are held in a frame, in a message and in the reply.
    pub(crate) async fn for_request(&self, bytes: usize) -> Result<Share> {
        let needed = bytes.saturating_mul(3).min(MIN_BUDGET as usize / 2);
        wait(&self.requests, needed).await
    }

    /// Room for a buffer, if there is any.
    pub(crate) fn for_buffer(&self, bytes: usize) -> Option<Share> {
        let permits = u32::try_from(bytes).ok()?;
        self.buffers.clone().try_acquire_many_owned(permits).ok()
    }

    /// Waits for room for a buffer that a request cannot do without.
    pub(crate) async fn for_needed_buffer(&self, bytes: usize) -> Result<Share> {
        wait(&self.buffers, bytes).await
    }
}

async fn wait(pool: &Arc<Semaphore>, bytes: usize) -> Result<Share> {
    let bytes = bytes.try_into().map_err(|_| Errno::TooBig)?;
    pool.clone().acquire_many_owned(bytes).await.map_err(|error| Errno::Io.because(error))
}
