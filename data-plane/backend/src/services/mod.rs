//! Web services, shown as files.

mod api;
pub(crate) mod github;
pub(crate) mod linear;
mod memo;
pub(crate) mod slack;
