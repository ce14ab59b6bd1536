//! `rsync` between directories and mounts.
//!
//! It works in four steps: list the sources, compare them with the destination to make a plan, carry
//! the plan out, and report what was done. A dry run leaves out the third. Each tree is one walk, and
//! the changes go to the data plane in batches, so no file's bytes pass through here unless `-c` asks
//! to compare them.
//!
//! Files are deleted only if every source could be read, and last unless they are in the way. The cost
//! is that the whole list of files is held in memory, and that nothing is printed until the work is done.

mod command;
mod destination;
mod execution;
mod filter;
mod plan;
mod report;
mod settings;
mod sources;

pub(crate) use command::RSYNC;
