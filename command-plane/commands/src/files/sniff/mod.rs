//! Tells what a file holds from its first bytes, with one ranged read.

mod binary;
mod command;
mod text;
mod verdict;

pub(super) use command::FILE;
pub(crate) use verdict::examine;
