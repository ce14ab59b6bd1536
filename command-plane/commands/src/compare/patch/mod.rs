//! `patch`: apply a diff to files.
//!
//! A file is patched in memory and replaced in one write that names the version it was made from.
//! So a malformed patch, a stop or another writer never leaves half a file.

mod apply;
mod command;
mod cursor;
mod header;
mod hunk;
mod job;
mod messages;
mod names;
mod storage;
mod syntax;

pub(super) use command::PATCH;
