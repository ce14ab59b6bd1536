//! `merge`.

use clap::Args;
use mirage_sdk::{Client, Errno, Paths, Resolution, Result};

use super::history::print_paths;
use crate::{flags::Format, print};

#[derive(Args)]
pub(crate) struct Flags {
    /// The forks, in order. A word that starts with / is a path: then only what is at or below such paths is merged
    #[arg(value_name = "FORK|PATH", required = true)]
    words: Vec<String>,
    /// The workspace that gets their changes
    #[arg(long, value_name = "WS")]
    into: String,
    /// In a conflict, keep what the workspace has
    #[arg(long, conflicts_with = "theirs")]
    ours: bool,
    /// In a conflict, take what the fork has
    #[arg(long)]
    theirs: bool,
    /// A label for the journal and for `undo`
    #[arg(long, value_name = "ID")]
    agent_id: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub(super) async fn command(client: &Client, flags: Flags) -> Result<u8> {
    let (paths, forks): (Vec<_>, Vec<_>) =
        flags.words.into_iter().partition(|word| word.starts_with('/'));
    if forks.is_empty() {
        return Err(Errno::Invalid.because("name a fork to merge"));
    }
    let resolution = match (flags.ours, flags.theirs) {
        (true, _) => Resolution::Ours,
        (_, true) => Resolution::Theirs,
        _ => Resolution::Report,
    };
    let workspace = client.as_agent(&flags.agent_id.unwrap_or_default())?.workspace(flags.into);
    let merged = workspace.merge(forks, paths, resolution).await?;
    merged.conflicts.iter().for_each(print::warn);
    let has_conflict = !merged.conflicts.is_empty();
    if has_conflict {
        let hint = if resolution == Resolution::Report {
            ": settle a conflict with --ours or --theirs"
        } else {
            ""
        };
        print::warn(format_args!("nothing is merged{hint}"));
    }
    if flags.format.json {
        print::json(&merged)?;
    } else if merged.count > 0 {
        print_paths("merged", &Paths { first: merged.paths, count: merged.count }, flags.format)?;
    } else if !has_conflict {
        print::line("nothing to merge")?;
    }
    Ok(has_conflict.into())
}
