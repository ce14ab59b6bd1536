//! A workspace as a directory, through FUSE. It is empty on systems other than Linux.
//!
//! The kernel keeps names and attributes for a second, and every open asks the data plane. If that
//! shows the kernel's name to be out of date, the answer is `ESTALE`, on which the kernel looks the
//! path up again by itself. Writes gather in memory, and are staged before `close` or `fsync` returns.

#![cfg(target_os = "linux")]

mod absence;
mod attributes;
mod counts;
mod descriptors;
mod drafts;
mod kernel;
mod listing;
mod memory;
mod mount;
mod names;
mod nodes;
mod reading;
mod rendering;
mod tree;
mod writing;

pub use mount::Mount;
