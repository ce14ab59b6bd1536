//! Services with a web API (GitHub, Linear and Slack), shown as files.

mod api;
pub(crate) mod github;
pub(crate) mod linear;
mod memo;
pub(crate) mod slack;
