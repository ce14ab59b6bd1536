//! `sync`, with a progress bar on a terminal.

use std::time::{Duration, Instant};

use futures::TryStreamExt;
use indicatif::{ProgressBar, ProgressStyle};
use mirage_sdk::{Printable, Resolution, Result, SyncOutcome, SyncResult, Workspace};
use serde_json::json;

use crate::{flags::Format, print};

/// A sync that is quicker than this shows no bar.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);

/// Publishes changes, and reports on standard error what is left and what was lost.
pub(super) async fn publish(
    workspace: &Workspace,
    paths: Vec<String>,
    resolution: Resolution,
) -> Result<Vec<SyncResult>> {
    let mut steps = workspace.sync(paths, resolution).await?;
    let start = Instant::now();
    let mut results = Vec::new();
    let mut warnings = Vec::new();
    let mut total = 0;
    let mut bar = None;
    loop {
        match tokio::time::timeout(PROGRESS_DELAY, steps.try_next()).await {
            Ok(Ok(Some(progress))) => {
                total = progress.total;
                results.extend(progress.results);
                warnings.extend(progress.warnings);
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
    for warning in warnings {
        print::warn(format_args!("warning: {warning}"));
    }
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

pub(super) async fn command(
    workspace: &Workspace,
    paths: Vec<String>,
    resolution: Resolution,
    format: Format,
) -> Result<u8> {
    let mut results = publish(workspace, paths, resolution).await?;
    results.sort_by(|a, b| a.path.cmp(&b.path));
    if format.json {
        print::json(&results.iter().map(to_json).collect::<Vec<_>>())?;
    } else {
        print_summary(&results)?;
    }
    let is_conflict = |result: &SyncResult| matches!(result.outcome, SyncOutcome::Conflict { .. });
    if resolution == Resolution::Report && results.iter().any(is_conflict) {
        print::warn(
            "the staged changes are kept: settle a conflict with --ours, --theirs or --merge",
        );
    }
    let has_problem = results.iter().any(|result| result.problem().is_some());
    Ok(u8::from(has_problem))
}
