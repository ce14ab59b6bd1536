//! The commands that change a file's mode, time or length.

pub(super) mod chmod;
pub(super) mod touch;
pub(super) mod truncate;
