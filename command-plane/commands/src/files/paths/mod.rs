//! The commands that take paths apart or resolve them.

pub(super) mod basename;
pub(crate) mod canonical;
pub(super) mod dirname;
pub(super) mod readlink;
pub(super) mod realpath;
