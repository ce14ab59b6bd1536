//! Sending a call at most once.

use mirage_backend::mcp::{CallFailure, McpClient, ToolResult};
use mirage_types::{Conflict, Errno, Error, Result};
use serde_json::{Map, Value};

use crate::{
    files::Workspace,
    store::{CallOutcome, Sending, later},
};

/// What has come of trying to send a call.
pub(crate) enum Sent {
    /// The server has answered, perhaps that the tool has failed.
    Answered(ToolResult),
    /// It has reached the server, or may have, and has no answer.
    Unanswered(Error),
    /// Someone else has taken this attempt.
    ByAnother,
}

/// Makes the attempt with this number at a call. An error means that it was not sent, and may be tried again.
pub(crate) async fn send_once(
    workspace: &Workspace,
    client: &McpClient,
    key: &str,
    attempt: i64,
    tool: &str,
    arguments: Map<String, Value>,
) -> Result<Sent> {
    let sending = Sending {
        attempt,
        workspace: workspace.id().clone(),
        // It may connect and wait twice, if its token is refreshed.
        deadline: later(client.timeout().saturating_mul(4)),
        outcome: None,
    };
    if !workspace.store().claim_sending(key, &sending)? {
        return Ok(Sent::ByAnother);
    }
    let sources = workspace.sources.clone();
    let client = client.clone();
    let key = key.to_owned();
    let tool = tool.to_owned();
    // A task of its own, so that the outcome is noted even if the caller leaves.
    let call = tokio::spawn(async move {
        let (outcome, sent) = match sources.metered(client.call(&tool, arguments)).await {
            Ok(result) if result.is_error() => {
                (CallOutcome::Failed(result.excerpt()), Sent::Answered(result))
            }
            Ok(result) => (CallOutcome::Succeeded, Sent::Answered(result)),
            Err(CallFailure::Refused(error)) => {
                (CallOutcome::Failed(error.to_string()), Sent::Unanswered(error))
            }
            Err(CallFailure::Unknown(error)) => {
                (CallOutcome::Unknown(error.to_string()), Sent::Unanswered(error))
            }
            Err(CallFailure::NotSent(error)) => {
                sources.store.withdraw_sending(&key, attempt)?;
                return Err(error);
            }
        };
        sources.store.end_sending(&key, attempt, &outcome)?;
        Ok(sent)
    });
    call.await.map_err(|error| Errno::Io.because(error))?
}

/// What a person must settle, if a call has been sent and is not known to have succeeded.
pub(crate) fn unsettled(sending: &Sending) -> Option<Conflict> {
    let what = match &sending.outcome {
        Some(CallOutcome::Succeeded) => return None,
        Some(CallOutcome::Failed(words)) => format!("it was sent, and failed: {words}"),
        Some(CallOutcome::Unknown(why)) => {
            format!("it was sent, and its outcome is unknown: {why}")
        }
        None => "it was sent, and its outcome is unknown: that sync was cut off, or still waits"
            .to_owned(),
    };
    let call = format!(
        "{what}; a sync that names its path sends it again with --ours, or drops it with --theirs"
    );
    Some(Conflict { call: Some(call), ..Conflict::new(None, None) })
}
