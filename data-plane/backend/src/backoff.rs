//! Whether to try a request again, and how long to wait first.

use std::time::Duration;

/// Why a request may be worth repeating.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Setback {
    /// A server error, a race, or a connection that broke.
    Hiccup,
    /// The server asks for fewer requests, and may say for how long.
    SlowDown(Option<Duration>),
    /// No connection could be made.
    Unreachable,
    /// No answer came in time.
    Silence,
}

impl Setback {
    /// What a reply with this status and `Retry-After` header calls for.
    pub(crate) fn of_status(status: u16, retry_after: Option<&str>) -> Option<Self> {
        match status {
            429 | 503 => Some(Self::SlowDown(
                retry_after.and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs),
            )),
            408 | 500 | 502 | 504 => Some(Self::Hiccup),
            _ => None,
        }
    }
}

const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// Exponential back-off with jitter, for one request.
#[derive(Default)]
pub(crate) struct Backoff {
    failures: u32,
}

impl Backoff {
    /// Waits before the next attempt. Returns `false`, at once, if there should be none.
    pub(crate) async fn wait(&mut self, setback: Setback) -> bool {
        let Some(delay) = self.next(setback) else { return false };
        tracing::debug!(?setback, ?delay, "trying again");
        tokio::time::sleep(delay).await;
        true
    }

    fn next(&mut self, setback: Setback) -> Option<Duration> {
        // A wrong address is far likelier than an outage, and its user is waiting to be told.
        let (attempts, first_millis, floor) = match setback {
            Setback::Hiccup => (8, 25, None),
            Setback::SlowDown(floor) => (8, 100, floor),
            Setback::Unreachable => (3, 100, None),
            Setback::Silence => (2, 100, None),
        };
        self.failures += 1;
        (self.failures < attempts).then(|| {
            let ceiling = Duration::from_millis(first_millis << (self.failures - 1));
            let delay = ceiling.mul_f64(0.5 + fastrand::f64() / 2.0);
            delay.max(floor.unwrap_or_default()).min(LONGEST_WAIT)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delays(setback: Setback) -> Vec<Duration> {
        let mut backoff = Backoff::default();
        std::iter::from_fn(|| backoff.next(setback)).collect()
    }

    #[test]
    fn delays_grow_differ_and_end() {
        let first = delays(Setback::Hiccup);
        assert!(first.len() == 7 && first.is_sorted());
        assert_ne!(first, delays(Setback::Hiccup));
    }

    #[test]
    fn waits_as_long_as_the_server_asks_within_reason() {
        let asked = |seconds| delays(Setback::of_status(503, Some(seconds)).unwrap())[0];
        assert_eq!(asked("2"), Duration::from_secs(2));
        assert_eq!(asked("86400"), LONGEST_WAIT);
    }
}
