//! The commands that change a file's mode, time, length or other attributes.

pub(super) mod chmod;
pub(super) mod chown;
pub(super) mod meta;
pub(super) mod touch;
pub(super) mod truncate;
