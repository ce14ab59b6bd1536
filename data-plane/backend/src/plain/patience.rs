//! Time limits and retries.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures::FutureExt;
use mirage_types::{Errno, Error, Result};
use tokio::time::Instant;

use crate::backoff::{Backoff, Setback};

/// An attempt to connect that took this long has waited for a restart already.
const LONG_ATTEMPT: Duration = Duration::from_secs(2);

pub(super) fn silence(limit: Duration) -> Error {
    Errno::TimedOut.because(format_args!("the source did not answer within {limit:?}"))
}

/// The result of `work`. Some client libraries panic on a reply that they do not expect.
pub(super) async fn guarded<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let unreadable = |_| Err(Errno::Io.because("the source sent a reply that cannot be read"));
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(unreadable)
}

/// The result of `work`, if it comes in time.
pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(limit, guarded(work)).await.unwrap_or_else(|_| Err(silence(limit)))
}

/// Why an attempt that began at `start` may be worth repeating.
pub(super) fn setback(error: &Error, start: Instant) -> Option<Setback> {
    match error.errno() {
        Errno::Again => Some(Setback::SlowDown(error.retry_delay())),
        Errno::Unreachable if start.elapsed() < LONG_ATTEMPT => Some(Setback::Unreachable),
        _ => None,
    }
}

/// Makes a request that is safe to repeat.
pub(super) async fn persist<T, F>(limit: Duration, request: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let mut backoff = Backoff::default();
    loop {
        let start = Instant::now();
        let error = match within(limit, request()).await {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        match setback(&error, start) {
            Some(setback) if backoff.wait(setback).await => {}
            _ => return Err(error),
        }
    }
}
