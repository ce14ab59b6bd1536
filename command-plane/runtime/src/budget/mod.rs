//! What one script may use, and how it is stopped.

mod limits;
mod memory;
mod notes;
mod scope;
mod signals;
mod sort;
mod tally;
mod threads;

pub use limits::{Limit, Limits, Stop};
pub use memory::{Metered, adopt, set_process_memory};
pub(crate) use memory::{OUT_OF_MEMORY, limit_whole_process, whole_process_memory};
pub use notes::note;
pub use scope::{Budget, PendingWrites, Slot};
pub use signals::{LAST_SIGNAL, is_deadly, is_suspending, signal_name, signal_number};
pub use sort::try_sort;
pub use tally::Tally;
pub use threads::Task;
