//! Looking again and again at something that another party holds.

use std::time::Duration;

/// Pauses that double up to a limit. The caller decides when to give up.
#[derive(Debug)]
pub struct Polling {
    next: Duration,
    longest: Duration,
}

impl Polling {
    /// Starts with a pause of `first`, and never pauses for more than `longest`.
    pub fn new(first: Duration, longest: Duration) -> Self {
        Self { next: first, longest }
    }

    /// Waits before the next look.
    pub async fn wait(&mut self) {
        tokio::time::sleep(self.next).await;
        self.next = (self.next * 2).min(self.longest);
    }
}
