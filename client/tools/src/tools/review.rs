//! `diff`, `undo` and `sync`.

use futures::TryStreamExt;
use mirage_sdk::{Printable, Resolution, Result, SyncOutcome};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, call::absolute, table::Tool};
use crate::reply::{Reply, note};

/// A diff is held in memory until it is saved.
const MAX_DIFF: usize = 32 << 20;

fn scope(paths: &[String]) -> Result<Vec<String>> {
    paths.iter().map(|path| absolute(path)).collect()
}

/// Show the staged changes, which are not yet published to their sources, as a unified diff.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Diff {
    /// Only what is at or below these absolute paths.
    #[serde(default)]
    paths: Vec<String>,
    /// List only the paths, and how each has changed.
    #[serde(default)]
    files_only: bool,
}

impl Tool for Diff {
    async fn run(self, call: &Call<'_>) -> Result<Reply> {
        let paths = scope(&self.paths)?;
        let mut text = Vec::new();
        if !self.files_only {
            let mut pieces = call.workspace.diff(paths.clone()).await?;
            while let Some(piece) = pieces.try_next().await? {
                if text.len() > MAX_DIFF {
                    note(&mut text, "[mirage: the diff goes on: ask for fewer paths]");
                    break;
                }
                text.extend_from_slice(&piece.patch);
            }
        }
        // A change such as a new directory has no lines to show.
        if text.is_empty() {
            for change in call.workspace.status_for_review(paths).await? {
                note(&mut text, &change.to_string());
            }
        }
        Ok(if text.is_empty() { Reply::text("no staged changes") } else { Reply::Text(text) })
    }
}

/// Revert the workspace's last call that changed files. Repeat it to go further back. What is published
/// cannot be reverted.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Undo {}

impl Tool for Undo {
    async fn run(self, call: &Call<'_>) -> Result<Reply> {
        let paths = call.workspace.undo().await?;
        let mut lines: Vec<_> =
            paths.first.iter().map(|path| format!("reverted {}", Printable(path))).collect();
        let more = paths.count.saturating_sub(lines.len() as u64);
        if more > 0 {
            lines.push(format!("and {more} more"));
        }
        Ok(Reply::text(lines.join("\n")))
    }
}

/// Publish the staged changes to their sources, for good. A file that someone else has changed there
/// is a conflict: it stays staged, and the rest is published.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Sync {
    /// Only what is at or below these absolute paths.
    #[serde(default)]
    paths: Vec<String>,
    /// In a conflict: `report` it (the default), `merge` the two by lines, or keep `theirs` and drop yours.
    #[serde(default)]
    on_conflict: OnConflict,
}

/// Replacing someone else's work is left to the user.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum OnConflict {
    #[default]
    Report,
    Merge,
    Theirs,
}

impl Tool for Sync {
    async fn run(self, call: &Call<'_>) -> Result<Reply> {
        let resolution = match self.on_conflict {
            OnConflict::Report => Resolution::Report,
            OnConflict::Merge => Resolution::Merge,
            OnConflict::Theirs => Resolution::Theirs,
        };
        let mut steps = call.workspace.sync(scope(&self.paths)?, resolution).await?;
        let mut lines = Vec::new();
        let mut problems = Vec::new();
        while let Some(step) = steps.try_next().await? {
            lines.extend(step.warnings.iter().map(|warning| format!("warning: {warning}")));
            for result in step.results {
                let word = match result.outcome {
                    SyncOutcome::Published => "published",
                    SyncOutcome::Merged => "merged",
                    SyncOutcome::Dropped => "dropped",
                    SyncOutcome::Conflict { .. } | SyncOutcome::Failed(_) => {
                        problems.extend(result.problem());
                        continue;
                    }
                };
                lines.push(format!("{word} {}", Printable(&result.path)));
            }
        }
        if !problems.is_empty() {
            return Ok(Reply::Failure([problems, lines].concat().join("\n").into()));
        }
        if lines.is_empty() {
            return Ok(Reply::text("no staged changes"));
        }
        Ok(Reply::text(lines.join("\n")))
    }
}
