//! `undo`, `redo` and `restore`.

use mirage_sdk::{Paths, Printable, Result, Workspace};
use serde_json::json;

use crate::{flags::Format, print};

/// Names the paths to which something was `done`.
pub(super) fn print_paths(done: &str, paths: &Paths, format: Format) -> Result<()> {
    if format.json {
        return print::json(&json!({ done: paths.count, "paths": paths.first }));
    }
    for path in &paths.first {
        print::line(format_args!("{done} {}", Printable(path)))?;
    }
    if paths.count > paths.first.len() as u64 {
        print::line(format_args!("and {} more", paths.count - paths.first.len() as u64))?;
    }
    Ok(())
}

pub(super) async fn undo(workspace: &Workspace, format: Format) -> Result<()> {
    print_paths("reverted", &workspace.undo().await?, format)
}

pub(super) async fn redo(workspace: &Workspace, format: Format) -> Result<()> {
    print_paths("redone", &workspace.redo().await?, format)
}

pub(super) async fn restore(workspace: &Workspace, snapshot: &str) -> Result<()> {
    let published = workspace.restore(snapshot).await?;
    for path in &published.first {
        let path = Printable(path);
        print::warn(format_args!("not restored: {path} has been published since the snapshot"));
    }
    if published.count > published.first.len() as u64 {
        print::warn(format_args!("and {} more", published.count - published.first.len() as u64));
    }
    Ok(())
}
