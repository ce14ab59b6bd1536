//! `rg`, on ripgrep's own matcher, searcher and printers. Only the walk is ours.

mod command;
mod content;
mod engine;
mod filter;
mod flags;
mod needles;
mod report;
mod walk;

pub(super) use command::RG;
