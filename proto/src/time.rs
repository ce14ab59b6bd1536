//! Times and durations on the wire.

use std::time::Duration;

use jiff::Timestamp;
use mirage_types::{Errno, Result};

/// `time` as a message.
pub fn stamp(time: Timestamp) -> prost_types::Timestamp {
    let mut stamp =
        prost_types::Timestamp { seconds: time.as_second(), nanos: time.subsec_nanosecond() };
    stamp.normalize();
    stamp
}

/// The time in a field.
pub fn instant(field: Option<prost_types::Timestamp>) -> Result<Option<Timestamp>> {
    let Some(stamp) = field else { return Ok(None) };
    match Timestamp::new(stamp.seconds, stamp.nanos) {
        Ok(time) => Ok(Some(time)),
        Err(_) => Err(Errno::Invalid.because("the time is out of range")),
    }
}

/// `duration` as a message.
pub fn span(duration: Duration) -> prost_types::Duration {
    duration.try_into().unwrap_or(prost_types::Duration { seconds: i64::MAX, nanos: 0 })
}

/// The duration in a field.
pub fn duration(field: Option<prost_types::Duration>) -> Result<Option<Duration>> {
    let Some(span) = field else { return Ok(None) };
    match Duration::try_from(span) {
        Ok(duration) => Ok(Some(duration)),
        Err(_) => Err(Errno::Invalid.because("a duration cannot be negative")),
    }
}
