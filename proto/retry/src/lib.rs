//! Whether to try again, and how long to wait first.
//!
//! A caller says why an attempt failed, as a [`Retry`], and a [`Backoff`] decides the rest. So the
//! number of attempts and the pauses for each cause are set in one place. A caller that waits for
//! something to become free, such as a lock, uses [`Polling`].

mod backoff;
mod cause;
mod polling;

pub use backoff::{Backoff, RECONNECT_WINDOW, jitter};
pub use cause::Retry;
pub use polling::Polling;
