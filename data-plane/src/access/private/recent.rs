//! An answer that is used for a while before it is looked for again.

use std::time::{Duration, Instant};

use mirage_types::Result;

const SHORTEST_LIFE: Duration = Duration::from_secs(1);

/// An answer lasts this many times as long as it took to find, so looking takes 1% of the time at most.
const LIFE_PER_COST: u32 = 100;

pub(super) struct Recent<T> {
    pub(super) value: T,
    expires: Instant,
}

impl<T> Recent<T> {
    pub(super) fn find(look: impl FnOnce() -> Result<T>) -> Result<Self> {
        let start = Instant::now();
        let value = look()?;
        let life = SHORTEST_LIFE.max(start.elapsed() * LIFE_PER_COST);
        Ok(Self { value, expires: start + life })
    }

    pub(super) fn is_fresh(&self) -> bool {
        Instant::now() < self.expires
    }
}
