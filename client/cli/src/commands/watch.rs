//! `watch`.

use clap::Args;
use futures::TryStreamExt;
use mirage_sdk::{Client, Printable, Result, WatchEvent, path};

use crate::{
    flags::{Format, Named},
    print,
};

#[derive(Args)]
pub(crate) struct Flags {
    #[command(flatten)]
    within: Named,
    /// A file or a directory of the workspace, which need not exist
    #[arg(default_value = "/")]
    path: String,
    /// Go on from this cursor, which --json gives on each line
    #[arg(long, value_name = "CURSOR")]
    from: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub(super) async fn command(client: &Client, flags: Flags) -> Result<()> {
    let mut changes =
        client.workspace(flags.within.workspace).watch(&path::join("/", &flags.path), flags.from);
    while let Some(watched) = changes.try_next().await? {
        if flags.format.json {
            print::line(serde_json::json!(watched))?;
            continue;
        }
        if watched.missed {
            print::warn("some changes may have been missed");
        }
        for WatchEvent { path, deleted, in_source } in &watched.events {
            let place = if *in_source { "source" } else { "staged" };
            let what = if *deleted { "deleted" } else { "written" };
            print::line(format_args!("{place}  {what}  {}", Printable(path)))?;
        }
    }
    Ok(())
}
