//! The two outputs that a script starts with.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use bytes::Bytes;
use mirage_runtime::{Budget, Limit, Result, Sink, Writer};

use crate::files::Queue;

struct CallerOutput {
    output: Writer,
    queue: Arc<Queue>,
    size: Arc<AtomicU64>,
    limit: u64,
}

impl Sink for CallerOutput {
    fn write(&self, bytes: Bytes) -> Result<()> {
        let length = bytes.len() as u64;
        // Mirage's own last words are written under no budget.
        if self.size.load(Relaxed).saturating_add(length) > self.limit
            && let Some(budget) = Budget::current()
        {
            return Err(budget.exceeded(Limit::Output).into());
        }
        self.queue.write_output(&self.output, bytes)?;
        self.size.fetch_add(length, Relaxed);
        Ok(())
    }

    fn goes_to_caller(&self) -> bool {
        true
    }
}

/// The caller's `output`, which takes up to `limit` bytes, each after the writes that came before it.
/// The counter has the bytes that it has taken.
pub(crate) fn wrap(output: &Writer, queue: &Arc<Queue>, limit: u64) -> (Writer, Arc<AtomicU64>) {
    let size = Arc::new(AtomicU64::new(0));
    let sink =
        CallerOutput { output: output.clone(), queue: queue.clone(), size: size.clone(), limit };
    (Writer::new(Box::new(sink), output.stat().clone()), size)
}
