//! Shell sessions.
//!
//! A session is merged key by key. Of two scripts that ran side by side and gave one key different
//! values, the first to end wins, and the other is told.

use bytes::Bytes;
use mirage_types::{Errno, Result, SessionInfo};

use crate::{
    access::check_name,
    files::{Operation, Workspace},
    store::Revision,
};

/// What the stored names of the caller's sessions start with. Were they shared, one agent could plant a
/// function that another, with more rights, would run.
fn prefix(workspace: &Workspace) -> String {
    let caller = &workspace.call.caller;
    if caller.is_operator() || caller.is_guest() {
        String::new()
    } else {
        format!("{}:", caller.agent)
    }
}

pub(super) fn stored_name(workspace: &Workspace, name: &str) -> Result<String> {
    check_name("session", name)?;
    Ok(prefix(workspace) + name)
}

/// Saves the keys that a script has changed since `version`, and returns those that another has won.
pub(super) fn save(
    op: &Operation<'_>,
    session: &str,
    changes: &[(String, Option<Bytes>)],
    version: Revision,
) -> Result<Vec<String>> {
    let stored = op.tx.session_keys(session, changes.iter().map(|(key, _)| key))?;
    let mut contested = Vec::new();
    for (key, value) in changes {
        match stored.get(key) {
            Some(theirs) if theirs.revision > version && theirs.value == *value => {}
            Some(theirs) if theirs.revision > version => contested.push(key.clone()),
            before => {
                let before = before.and_then(|before| before.value.as_ref());
                op.tx.set_session_key(session, key, before, value.as_ref())?;
            }
        }
    }
    Ok(contested)
}

/// Up to `limit` of the caller's sessions, with names after `after`.
pub(crate) fn list(workspace: &Workspace, after: &str, limit: u64) -> Result<Vec<SessionInfo>> {
    let prefix = prefix(workspace);
    let mut sessions =
        workspace.store().sessions(workspace.id(), &prefix, &format!("{prefix}{after}"), limit)?;
    for session in &mut sessions {
        session.name = session.name.split_off(prefix.len());
    }
    Ok(sessions)
}

pub(crate) async fn delete(workspace: &Workspace, name: &str, request: &str) -> Result<()> {
    // The operator sees every agent's sessions, by their stored names.
    let stored = if workspace.call.caller.is_operator() {
        name.to_owned()
    } else {
        stored_name(workspace, name)?
    };
    let delete = |op: &mut Operation<'_>| match op.tx.remove_session(&stored)? {
        true => Ok(()),
        false => Err(Errno::NotFound
            .because(format_args!("no such session: {}", name.escape_debug()))
            .into()),
    };
    workspace.write_idempotent(request, delete).await
}
