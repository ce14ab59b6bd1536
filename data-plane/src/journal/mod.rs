//! The journal: who did what, and what it cost.
//!
//! An entry is written in the transaction of the change that it tells of, and a script's in those
//! that begin and end it. Costs are added to it in the store by whichever replica has borne them.

mod book;
mod mask;
mod metrics;
mod overview;
mod paths;
mod reading;
mod retention;
mod rows;
mod running;
mod trail;
mod visit;

pub(crate) use book::Journal;
pub use book::JournalOptions;
pub(crate) use running::{Closing, Opening, Report, SILENCE, clip_label};
pub(crate) use visit::Visit;
