//! `sort`.
//!
//! Each line's keys are worked out once, as bytes that compare in the wanted order. Sorting and
//! merging then know nothing of fields or numbers. Batches that fill their share of the script's
//! memory go to disk, and are merged at the end.

mod batch;
mod command;
mod encoding;
mod key;
mod merge;
mod old_keys;
mod order;
mod sorter;

pub(super) use command::SORT;
