//! Time as the store keeps it: microseconds since 1970.

use std::time::Duration;

use jiff::Timestamp;

pub(crate) fn now() -> i64 {
    Timestamp::now().as_microsecond()
}

pub(crate) fn micros(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}

/// The time after `duration`.
pub(crate) fn later(duration: Duration) -> i64 {
    now().saturating_add(micros(duration))
}

pub(crate) fn timestamp(micros: i64) -> Timestamp {
    Timestamp::from_microsecond(micros).unwrap_or_default()
}
