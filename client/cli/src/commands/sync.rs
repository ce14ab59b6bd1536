//! `sync`, with a progress bar on a terminal.

use std::time::{Duration, Instant};

use clap::Args;
use futures::TryStreamExt;
use indicatif::{ProgressBar, ProgressStyle};
use mirage_sdk::{
    Choice, Client, Printable, Resolution, Result, SyncOptions, SyncOutcome, SyncResult, Workspace,
};
use serde_json::json;

use super::{check, choose};
use crate::{
    flags::{Format, Scope},
    print,
};

/// A sync that is quicker than this shows no bar.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);

#[derive(Args)]
pub(crate) struct Flags {
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    resolution: ResolutionFlags,
    /// Publish nothing unless the changes have this id, from `status --id` or `diff`
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    expect: Option<String>,
    /// What `mirage log` says of it
    #[arg(short, long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    message: String,
    /// Publish nothing, and say what would become of each change
    #[arg(long, conflicts_with = "ResolutionFlags")]
    dry_run: bool,
    /// Check every base first, and publish nothing if any change could not go
    #[arg(long, conflicts_with = "ResolutionFlags")]
    all_or_nothing: bool,
    /// Ask about each file and each hunk
    #[arg(short, long, conflicts_with_all = ["ResolutionFlags", "json"])]
    patch: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Args)]
#[group(multiple = false)]
struct ResolutionFlags {
    /// In a conflict, publish the staged change over the source's
    #[arg(long)]
    ours: bool,
    /// In a conflict, drop the staged change
    #[arg(long)]
    theirs: bool,
    /// In a conflict, merge the two line by line
    #[arg(long)]
    merge: bool,
}

impl ResolutionFlags {
    fn chosen(&self) -> Resolution {
        match self {
            Self { ours: true, .. } => Resolution::Ours,
            Self { theirs: true, .. } => Resolution::Theirs,
            Self { merge: true, .. } => Resolution::Merge,
            _ => Resolution::Report,
        }
    }
}

/// Publishes changes, and reports on standard error what is left and what was lost.
pub(super) async fn publish(
    workspace: &Workspace,
    options: SyncOptions,
) -> Result<Vec<SyncResult>> {
    let mut steps = workspace.sync_with(options).await?;
    let start = Instant::now();
    let mut results = Vec::new();
    let mut total = 0;
    let mut bar = None::<ProgressBar>;
    loop {
        match tokio::time::timeout(PROGRESS_DELAY, steps.try_next()).await {
            Ok(Ok(Some(progress))) => {
                total = progress.total;
                results.extend(progress.results);
                let tell = || {
                    progress
                        .warnings
                        .iter()
                        .for_each(|warning| print::warn(format_args!("warning: {warning}")));
                    progress.check.iter().for_each(check::report);
                };
                match &bar {
                    Some(bar) => bar.suspend(tell),
                    None => tell(),
                }
            }
            Ok(Ok(None)) => break,
            Ok(Err(error)) => return Err(error),
            // Nothing has come in time, but the bar may be due.
            Err(_) => {}
        }
        if start.elapsed() >= PROGRESS_DELAY {
            // It draws only on a terminal, and clears itself when it is dropped.
            let bar =
                bar.get_or_insert_with(|| ProgressBar::new_spinner().with_message("publishing"));
            // The total comes only with the first results.
            if total > 0 {
                bar.set_style(ProgressStyle::default_bar());
                bar.set_length(total);
            }
            bar.set_position(results.len() as u64);
        }
    }
    drop(bar);
    for problem in results.iter().filter_map(SyncResult::problem) {
        print::warn(problem);
    }
    Ok(results)
}

fn word(outcome: &SyncOutcome) -> &'static str {
    match outcome {
        SyncOutcome::Published => "published",
        SyncOutcome::Merged => "merged",
        SyncOutcome::Dropped => "dropped",
        SyncOutcome::Conflict { .. } => "conflict",
        SyncOutcome::Failed(_) => "failed",
    }
}

fn to_json(result: &SyncResult) -> serde_json::Value {
    let conflict = match &result.outcome {
        SyncOutcome::Conflict { versions, .. } => Some(versions),
        _ => None,
    };
    json!({
        "path": result.path,
        "outcome": word(&result.outcome),
        "conflict": conflict,
        "problem": result.problem(),
    })
}

/// Names each path that was merged or dropped, and counts those that were published.
fn print_summary(results: &[SyncResult]) -> Result<()> {
    let mut published = 0;
    for SyncResult { path, outcome } in results {
        if matches!(outcome, SyncOutcome::Merged | SyncOutcome::Dropped) {
            print::line(format_args!("{} {}", word(outcome), Printable(path)))?;
        }
        if matches!(outcome, SyncOutcome::Published | SyncOutcome::Merged) {
            published += 1;
        }
    }
    print::line(format_args!("published {}", print::count(published, "change")))
}

/// Names each path that a sync would publish.
fn print_rehearsal(results: &[SyncResult]) -> Result<()> {
    let mut sound = results.iter().filter(|result| result.problem().is_none());
    sound.try_for_each(|result| {
        print::line(format_args!("would publish {}", Printable(&result.path)))
    })
}

pub(super) async fn command(client: &Client, flags: Flags) -> Result<u8> {
    let Flags { scope, resolution, expect, message, dry_run, all_or_nothing, patch, format } =
        flags;
    let (workspace, paths) = scope.open(client);
    let resolution = resolution.chosen();
    let mut choice = Choice { paths, expect, approvals: Vec::new() };
    if patch {
        choice.approvals = choose::ask(&workspace, &choice.paths).await?;
        // To the server, no approvals mean all of the changes.
        if choice.approvals.is_empty() {
            return print_summary(&[]).map(|()| 0);
        }
    }
    let options = SyncOptions { choice, resolution, message, dry_run, all_or_nothing };
    let mut results = publish(&workspace, options).await?;
    results.sort_by(|a, b| a.path.cmp(&b.path));
    if format.json {
        print::json(&results.iter().map(to_json).collect::<Vec<_>>())?;
    } else if dry_run {
        print_rehearsal(&results)?;
    } else {
        print_summary(&results)?;
    }
    let is_conflict = |result: &SyncResult| {
        // A call's conflict says itself how it is settled.
        matches!(&result.outcome, SyncOutcome::Conflict { versions, .. } if versions.call.is_none())
    };
    if resolution == Resolution::Report && results.iter().any(is_conflict) {
        print::warn(
            "the staged changes are kept: settle a conflict with --ours, --theirs or --merge",
        );
    }
    let has_problem = results.iter().any(|result| result.problem().is_some());
    Ok(u8::from(has_problem))
}
