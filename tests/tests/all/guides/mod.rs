//! The guides in `docs/guides`. Each test runs a page's own commands, and compares what they print
//! with what the page shows.

mod bucket;
#[cfg(target_os = "linux")]
mod coding_agent;
mod kubernetes;
pub mod page;
mod team;
pub mod terminal;
