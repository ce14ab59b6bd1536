//! `undo` and `restore`.

use mirage_sdk::{Printable, Result, Workspace};
use serde_json::json;

use crate::{flags::Format, print};

pub(super) async fn undo(workspace: &Workspace, format: Format) -> Result<()> {
    let paths = workspace.undo().await?;
    if format.json {
        return print::json(&json!({ "reverted": paths.count, "paths": paths.first }));
    }
    for path in &paths.first {
        print::line(format_args!("reverted {}", Printable(path)))?;
    }
    if paths.count > paths.first.len() as u64 {
        print::line(format_args!("and {} more", paths.count - paths.first.len() as u64))?;
    }
    Ok(())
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
