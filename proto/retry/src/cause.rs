//! Why an attempt has failed.

use std::time::Duration;

/// Why a request may be worth repeating.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    /// A source had a server error, lost a race, or broke the connection.
    Transient,
    /// A source asks for fewer requests, and may say how long to wait.
    Throttled(Option<Duration>),
    /// No connection to a source could be made.
    Unreachable,
    /// A source did not answer in time.
    TimedOut,
    /// The connection to one of Mirage's own servers is lost. It may be restarting.
    Disconnected,
}

impl Retry {
    /// The cause that an HTTP status and a `Retry-After` header stand for, if any.
    pub fn of_status(status: u16, retry_after: Option<&str>) -> Option<Self> {
        match status {
            429 | 503 => {
                let seconds = retry_after.and_then(|text| text.parse().ok());
                Some(Self::Throttled(seconds.map(Duration::from_secs)))
            }
            408 | 500 | 502 | 504 => Some(Self::Transient),
            _ => None,
        }
    }
}
