//! Added commands and views.

mod mock;
#[cfg(target_os = "linux")]
mod programs;
mod providers;
mod registry;
#[cfg(target_os = "linux")]
mod server;
mod views;

use mirage_tests::{Output, Workspace};

/// Runs `mirage KIND add WS ARGUMENTS`.
fn add(workspace: &Workspace<'_>, kind: &str, arguments: &[&str]) -> Output {
    workspace.mirage().cli(&[&[kind, "add", &workspace.id], arguments].concat())
}
