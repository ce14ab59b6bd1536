//! The commands that remove files.

pub(super) mod rm;
pub(super) mod rmdir;
pub(super) mod shred;
pub(super) mod unlink;
