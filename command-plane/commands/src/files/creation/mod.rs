//! The commands that make empty files and directories.

pub(super) mod mkdir;
pub(super) mod mktemp;
