//! Exponential back-off with jitter.

use std::time::Duration;

use tokio::time::Instant;

use crate::Retry;

/// How long a call is repeated after [`Retry::Disconnected`]: long enough for a server to restart,
/// and too short to seem hung.
pub const RECONNECT_WINDOW: Duration = Duration::from_secs(3);

const FIRST_RECONNECT_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_RECONNECT_PAUSE: Duration = Duration::from_millis(300);

/// No pause is longer, whatever a source asks for.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// A random time up to `longest`. It keeps callers that failed together from returning together.
pub fn jitter(longest: Duration) -> Duration {
    longest.mul_f64(fastrand::f64())
}

/// The failures of one request so far.
#[derive(Debug, Default)]
pub struct Backoff {
    failures: u32,
    first_disconnect: Option<Instant>,
}

impl Backoff {
    /// Waits before the next attempt. Returns `false`, at once, if there should be none.
    pub async fn wait(&mut self, cause: Retry) -> bool {
        let Some(pause) = self.next_pause(cause) else { return false };
        tracing::debug!(?cause, ?pause, "trying again");
        tokio::time::sleep(pause).await;
        true
    }

    fn next_pause(&mut self, cause: Retry) -> Option<Duration> {
        self.failures += 1;
        match cause {
            Retry::Transient => self.counted_pause(8, Duration::from_millis(25)),
            Retry::Throttled(asked) => {
                let pause = self.counted_pause(8, Duration::from_millis(100))?;
                Some(pause.max(asked.unwrap_or_default()).min(LONGEST_PAUSE))
            }
            // A wrong address is far likelier than an outage, and its user is waiting to be told.
            Retry::Unreachable => self.counted_pause(3, Duration::from_millis(100)),
            Retry::TimedOut => self.counted_pause(2, Duration::from_millis(100)),
            Retry::Disconnected => self.reconnect_pause(),
        }
    }

    /// The pause for a cause that allows so many attempts in all.
    fn counted_pause(&self, max_attempts: u32, first: Duration) -> Option<Duration> {
        if self.failures >= max_attempts {
            return None;
        }
        let half = self.doubled(first) / 2;
        Some(half + jitter(half))
    }

    /// The pause for a lost connection, whose attempts are limited by time and not by number.
    fn reconnect_pause(&mut self) -> Option<Duration> {
        let since = self.first_disconnect.get_or_insert_with(Instant::now);
        if since.elapsed() >= RECONNECT_WINDOW {
            return None;
        }
        let average = self.doubled(FIRST_RECONNECT_PAUSE).min(LONGEST_RECONNECT_PAUSE);
        Some(average / 2 + jitter(average))
    }

    /// `first`, doubled for each failure before the latest.
    fn doubled(&self, first: Duration) -> Duration {
        first.saturating_mul(2_u32.saturating_pow(self.failures - 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pauses(cause: Retry) -> Vec<Duration> {
        let mut backoff = Backoff::default();
        std::iter::from_fn(|| backoff.next_pause(cause)).collect()
    }

    #[test]
    fn pauses_grow_differ_and_end() {
        let first = pauses(Retry::Transient);
        assert!(first.len() == 7 && first.is_sorted());
        assert_ne!(first, pauses(Retry::Transient));
    }

    #[test]
    fn waits_as_long_as_the_server_asks_within_reason() {
        let asked = |seconds| pauses(Retry::of_status(503, Some(seconds)).unwrap())[0];
        assert_eq!(asked("2"), Duration::from_secs(2));
        assert_eq!(asked("86400"), LONGEST_PAUSE);
    }

    #[test]
    fn a_lost_connection_is_tried_until_its_window_ends() {
        let mut backoff = Backoff::default();
        for _ in 0..100 {
            let pause = backoff.next_pause(Retry::Disconnected).unwrap();
            assert!(pause <= LONGEST_RECONNECT_PAUSE * 3 / 2);
        }
        backoff.first_disconnect = Some(Instant::now() - RECONNECT_WINDOW);
        assert_eq!(backoff.next_pause(Retry::Disconnected), None);
    }
}
