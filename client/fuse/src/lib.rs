//! A workspace as a directory, through FUSE. It is empty on systems other than Linux.
//!
//! The kernel keeps names and attributes for a second, and an open asks the data plane. If that shows
//! the kernel's name to be out of date, the answer is `ESTALE`, on which the kernel looks the path up
//! again by itself. Writes gather in memory, and are staged before `close` or `fsync` returns.
//!
//! A mount for the programs of one [`Script`] goes further, since it knows who could see what it holds
//! back. It answers lookups from the listings in `directories`, reads small files ahead in `small`, and
//! has changes wait in a `queue`. The script stores those before anything outside could learn of them.

#![cfg(target_os = "linux")]

mod absence;
mod anchors;
mod attributes;
mod changes;
mod counts;
mod descriptors;
mod directories;
mod drafts;
mod foresight;
mod kernel;
mod lingering;
mod listing;
mod memory;
mod mount;
mod names;
mod nodes;
mod published;
mod queue;
mod reading;
mod rendering;
mod script;
mod small;
mod tree;
mod writing;

pub use mount::{Mount, Options};
pub use script::{Control, Script};
