//! `sync`, with a progress bar on a terminal.

use std::time::{Duration, Instant};

use futures::TryStreamExt;
use indicatif::{ProgressBar, ProgressStyle};
use mirage_sdk::{Printable, Resolution, Result, SyncOutcome, SyncResult, Workspace};
use serde_json::json;

use crate::{flags::Format, print};

/// A sync that is quicker than this shows no bar.
const QUICK: Duration = Duration::from_millis(500);

/// Publishes changes, and reports on standard error what is left and what was lost.
pub(super) async fn publish(
    workspace: &Workspace,
    paths: Vec<String>,
    resolution: Resolution,
) -> Result<Vec<SyncResult>> {
    let (mut steps, start) = (workspace.sync(paths, resolution).await?, Instant::now());
    let (mut results, mut warnings, mut total, mut bar) = (Vec::new(), Vec::new(), 0, None);
    loop {
        match tokio::time::timeout(QUICK, steps.try_next()).await {
            Ok(Ok(Some(progress))) => {
                total = progress.total;
                results.extend(progress.results);
                warnings.extend(progress.warnings);
            }
            Ok(ended) => break ended.map(drop)?,
            Err(_) => {}
        }
        if start.elapsed() >= QUICK {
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
    warnings.iter().for_each(|warning| print::warn(format_args!("warning: {warning}")));
    results.iter().filter_map(SyncResult::problem).for_each(print::warn);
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

pub(super) async fn command(
    workspace: &Workspace,
    paths: Vec<String>,
    resolution: Resolution,
    format: Format,
) -> Result<u8> {
    let mut results = publish(workspace, paths, resolution).await?;
    results.sort_by(|a, b| a.path.cmp(&b.path));
    if format.json {
        let describe = |it: &SyncResult| {
            let conflict = if let SyncOutcome::Conflict { versions, .. } = &it.outcome {
                Some(versions)
            } else {
                None
            };
            json!({ "path": it.path, "outcome": word(&it.outcome), "conflict": conflict, "problem": it.problem() })
        };
        print::json(&results.iter().map(describe).collect::<Vec<_>>())?;
    } else {
        for result in results
            .iter()
            .filter(|result| matches!(result.outcome, SyncOutcome::Merged | SyncOutcome::Dropped))
        {
            print::line(format_args!("{} {}", word(&result.outcome), Printable(&result.path)))?;
        }
        let published = results.iter().filter(|result| {
            matches!(result.outcome, SyncOutcome::Published | SyncOutcome::Merged)
        });
        print::line(format_args!(
            "published {}",
            print::count(published.count() as u64, "change")
        ))?;
    }
    let is_conflict = |result: &SyncResult| matches!(result.outcome, SyncOutcome::Conflict { .. });
    if resolution == Resolution::Report && results.iter().any(is_conflict) {
        print::warn(
            "the staged changes are kept: settle a conflict with --ours, --theirs or --merge",
        );
    }
    Ok(results.iter().any(|result| result.problem().is_some()).into())
}
