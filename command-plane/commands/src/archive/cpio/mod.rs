//! `cpio`, which takes the names of its files from standard input.

mod command;
mod extracting;
mod header;
mod reading;
mod writing;

pub(super) use command::CPIO;
