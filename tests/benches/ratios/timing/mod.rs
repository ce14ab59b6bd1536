//! Timing one process, and several systems in turns.

mod race;
mod stopwatch;
mod ticks;

pub use race::{Entry, Failure, Race, Runner, Sample, middle};
pub use stopwatch::{Answer, Order, Stopwatch, Watch};
pub use ticks::Ticks;
