//! Time limits and retries.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures::FutureExt;
use mirage_retry::{Backoff, Retry};
use mirage_types::{Errno, Error, Result};
use tokio::time::Instant;

/// An attempt to connect that took this long has waited for a restart already.
const LONG_ATTEMPT: Duration = Duration::from_secs(2);

pub(super) fn timed_out(limit: Duration) -> Error {
    Errno::TimedOut.because(format_args!("the source did not answer within {limit:?}"))
}

/// The result of `work`. Some client libraries panic on a reply that they do not expect.
pub(super) async fn catch_panic<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    match AssertUnwindSafe(work).catch_unwind().await {
        Ok(result) => result,
        Err(_) => Err(Errno::Io.because("the source sent a reply that cannot be read")),
    }
}

/// The result of `work`, if it comes in time.
pub(super) async fn with_timeout<T>(
    limit: Duration,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    match tokio::time::timeout(limit, catch_panic(work)).await {
        Ok(result) => result,
        Err(_) => Err(timed_out(limit)),
    }
}

/// Why an attempt that began at `start` may be worth repeating.
pub(super) fn retry_cause(error: &Error, start: Instant) -> Option<Retry> {
    match error.errno() {
        Errno::Again => Some(Retry::Throttled(error.retry_delay())),
        Errno::Unreachable if start.elapsed() < LONG_ATTEMPT => Some(Retry::Unreachable),
        _ => None,
    }
}

/// Makes a request that is safe to repeat.
pub(super) async fn with_retries<T, F>(limit: Duration, request: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let mut backoff = Backoff::default();
    loop {
        let start = Instant::now();
        let error = match with_timeout(limit, request()).await {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        match retry_cause(&error, start) {
            Some(retry) if backoff.wait(retry).await => {}
            _ => return Err(error),
        }
    }
}
