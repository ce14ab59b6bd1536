//! Publishing approved changes, and the checks that come first.

use futures::TryStreamExt;
use mirage_sdk::{
    Approval, CheckProgress, Choice, Errno, Result, SyncOptions, SyncOutcome, SyncProgress,
    SyncResult,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::wire::{Caller, InWorkspace, Input, Reply, Settle, reply, reply_lines};

pub(super) async fn checks(Caller(client): Caller, Input(request): Input<InWorkspace>) -> Reply {
    reply(&client.workspace(request.workspace).checks().await?)
}

/// What the person has approved. There is no way to say "whatever is staged".
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Approved {
    /// The whole list that has this id.
    List(String),
    /// These changes or hunks.
    Changes(Vec<Approval>),
}

impl Approved {
    /// To the data plane, an empty id or no approvals would mean all of the changes.
    fn into_choice(self) -> Result<Choice> {
        match self {
            Self::List(id) if !id.is_empty() => {
                Ok(Choice { expect: Some(id), ..Choice::default() })
            }
            Self::Changes(approvals) if !approvals.is_empty() => {
                Ok(Choice { approvals, ..Choice::default() })
            }
            _ => Err(Errno::Invalid.because("nothing is approved, so nothing is published")),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Publish {
    workspace: String,
    approved: Approved,
    #[serde(default)]
    message: String,
    #[serde(default)]
    resolution: Settle,
    #[serde(default)]
    dry_run: bool,
    #[serde(default)]
    all_or_nothing: bool,
}

/// A path with neither a conflict nor a reason is no longer staged.
fn describe_result(result: &SyncResult) -> Value {
    let (conflict, reason) = match &result.outcome {
        SyncOutcome::Conflict { versions, unmerged } => (Some(versions), unmerged.clone()),
        SyncOutcome::Failed(error) => (None, Some(error.to_string())),
        _ => (None, None),
    };
    json!({"path": result.path, "conflict": conflict, "reason": reason})
}

fn describe_check(check: CheckProgress) -> Value {
    let Some(output) = check.output else {
        return json!({"name": check.name, "exit_code": null, "output": ""});
    };
    let printed = [output.stdout, output.stderr].concat();
    json!({
        "name": check.name,
        "exit_code": output.exit_code,
        "output": String::from_utf8_lossy(&printed),
    })
}

fn describe(progress: SyncProgress) -> Value {
    json!({
        "results": Vec::from_iter(progress.results.iter().map(describe_result)),
        "warnings": progress.warnings,
        "total": progress.total,
        "publication": progress.publication,
        "check": progress.check.map(describe_check),
    })
}

/// Streams the progress of a sync, which stops if the page goes away.
pub(super) async fn publish(Caller(client): Caller, Input(request): Input<Publish>) -> Reply {
    let options = SyncOptions {
        choice: request.approved.into_choice()?,
        resolution: request.resolution.into(),
        message: request.message,
        dry_run: request.dry_run,
        all_or_nothing: request.all_or_nothing,
    };
    let steps = client.workspace(request.workspace).sync_with(options).await?;
    reply_lines(steps.map_ok(describe))
}
