//! Staying awake for a moment after a request, in case the program sends another.
//!
//! A program such as `cp -r` sends its requests one after another, a few microseconds apart. Putting the
//! serving thread to sleep and waking it again takes longer than that, above all in a virtual machine.

use std::{
    os::fd::OwnedFd,
    sync::{
        OnceLock,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Longer than a program takes to wake and make its next system call.
const LONGEST_WAIT: Duration = Duration::from_micros(60);

/// After this many waits in vain in a row, it waits only after every [`RETRY_EVERY`]th request.
const MAX_MISSES: u32 = 4;
const RETRY_EVERY: u32 = 16;

#[derive(Default)]
pub(crate) struct Lingering {
    device: OnceLock<OwnedFd>,
    /// The requests since a wait last found one.
    misses: AtomicU32,
}

impl Lingering {
    /// Turns it on, unless the program would need this very processor to send its next request.
    pub(crate) fn watch(&self, device: OwnedFd) {
        if std::thread::available_parallelism().is_ok_and(|count| count.get() > 1) {
            self.device.get_or_init(|| device);
        }
    }

    /// Returns once a request has come, or none is likely to come soon.
    pub(crate) fn await_request(&self) {
        let Some(device) = self.device.get() else { return };
        let misses = self.misses.fetch_add(1, Relaxed);
        if misses >= MAX_MISSES && !misses.is_multiple_of(RETRY_EVERY) {
            return;
        }
        let start = Instant::now();
        while start.elapsed() < LONGEST_WAIT {
            let mut requests = [PollFd::new(device, PollFlags::IN)];
            if poll(&mut requests, Some(&Timespec::default())) != Ok(0) {
                self.misses.store(0, Relaxed);
                return;
            }
            // The program may have been woken on this processor.
            std::thread::yield_now();
        }
    }
}
