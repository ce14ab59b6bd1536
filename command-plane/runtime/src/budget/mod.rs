//! What one script may use, and how it is stopped.

mod limits;
mod memory;
mod scope;
mod threads;

pub use limits::{Limit, Limits, Stop};
pub use memory::{Metered, set_process_memory};
pub use scope::{Budget, Slot};
pub use threads::Task;
