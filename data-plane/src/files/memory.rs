//! The memory for work whose need grows with its input, such as a diff.

use std::{sync::Arc, time::Duration};

use mirage_types::{Errno, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// The budget is counted in these, and work that needs less takes none of it.
const UNIT: u64 = 1 << 20;

const WAIT_TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) struct MemoryBudget {
    free: Arc<Semaphore>,
    units: u32,
}

/// A part of the budget, until it is dropped.
#[derive(Default)]
pub(crate) struct Reserved(
    #[expect(dead_code, reason = "it is only held")] Option<OwnedSemaphorePermit>,
);

impl MemoryBudget {
    pub(crate) fn new(bytes: u64) -> Self {
        let units = u32::try_from(bytes / UNIT).unwrap_or(u32::MAX).max(1);
        Self { free: Arc::new(Semaphore::new(units as usize)), units }
    }

    /// Waits until so many bytes are free. Work that needs more than the whole budget runs alone.
    pub(crate) async fn reserve(&self, bytes: u64) -> Result<Reserved> {
        let units = u32::try_from(bytes / UNIT).unwrap_or(u32::MAX).min(self.units);
        if units == 0 {
            return Ok(Reserved::default());
        }
        match tokio::time::timeout(WAIT_TIMEOUT, self.free.clone().acquire_many_owned(units)).await
        {
            Ok(Ok(permit)) => Ok(Reserved(Some(permit))),
            _ => Err(Errno::Again.because("other calls have all of the server's --work-memory")),
        }
    }
}
