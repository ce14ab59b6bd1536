//! The journal: who did what, and what it cost.
//!
//! An entry is written in the commit of the change that it tells of, and a script's in those that begin
//! and end it. Costs are added to it later, by whichever replica has borne them.
//!
//! Each call has a [`CallRecord`], which is handed to whatever works for it. The service finishes that
//! record when the call ends.

mod book;
mod costs;
mod entries;
mod mask;
mod metrics;
mod paths;
mod reading;
mod record;
mod refusals;
mod retention;
mod scripts;
mod trail;

pub(crate) use book::Journal;
pub use book::JournalOptions;
pub(crate) use entries::clip_label;
pub(crate) use metrics::report_gauges;
pub(crate) use reading::Cursor;
pub(crate) use record::{CallRecord, Journalled};
pub(crate) use retention::{tend, trim};
pub(crate) use scripts::{
    Closing, Opening, Report, SILENCE, close_script, open_script, running_scripts,
};
