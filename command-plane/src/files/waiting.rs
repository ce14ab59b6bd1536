//! Waiting for a call from a script's thread.

use mirage_runtime::{Budget, Result};
use tokio::runtime::Handle;

/// Blocks on `future`, unless the part of the script that runs on this thread is stopped first.
pub(crate) fn wait<T>(runtime: &Handle, future: impl Future<Output = T>) -> Result<T> {
    // A call in the same process is one large future, and a script's stack may be nearly used up.
    let future = Box::pin(future);
    match Budget::current() {
        Some(budget) => Ok(budget.wait(future)?),
        None => Ok(runtime.block_on(future)),
    }
}

/// Blocks on `future` even if the script is stopped. Cutting it off would lose bytes that were accepted.
pub(super) fn wait_to_the_end<T>(runtime: &Handle, future: impl Future<Output = T>) -> T {
    runtime.block_on(Box::pin(future))
}
