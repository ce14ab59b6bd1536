//! Versions that are only a time in seconds and a size, for sources that have nothing better.
//!
//! Two contents of one size that are written in one second have the same such version. So a file is
//! not read until its second is over: after that, any change gives it a later time.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use mirage_types::Stat;

const PREFIX: &str = "time-";

/// A second, and a little for clocks that differ and for a filesystem's own, which lags.
const SETTLING: SignedDuration = SignedDuration::from_millis(1100);

/// A file from further in the future has been given its time, or the server's clock is wrong.
const LONGEST_WAIT: Duration = Duration::from_secs(3);

pub(crate) fn version(modified: Option<Timestamp>, size: u64) -> String {
    format!("{PREFIX}{}-{size}", modified.unwrap_or_default().as_second())
}

pub(crate) fn is_coarse(version: &str) -> bool {
    version.starts_with(PREFIX)
}

/// Waits until the file cannot change without getting another version.
pub(crate) async fn wait_until_settled(stat: &Stat) {
    if stat.version.as_deref().is_some_and(is_coarse)
        && let Some(modified) = stat.modified
        && let Ok(wait) = Duration::try_from(modified.duration_since(Timestamp::now()) + SETTLING)
        && wait <= LONGEST_WAIT
    {
        tokio::time::sleep(wait).await;
    }
}
