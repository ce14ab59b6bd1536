//! Deleting the workspaces that nobody has used for long.

use std::sync::Arc;

use mirage_types::Result;

use crate::{
    files::{
        Workspaces,
        changes::{self, Scope},
        scratch,
    },
    store::{WorkspaceId, micros, now},
};

/// Deletes the workspaces past their tenant's `idle_expiry` that have nothing to lose but `/tmp`.
pub(super) async fn expire(workspaces: &Arc<Workspaces>) -> Result<()> {
    let grants = &workspaces.policy.grants;
    let Some(shortest) = grants.tenants.values().filter_map(|it| it.idle_expiry).min() else {
        return Ok(());
    };
    let before = |expiry| now().saturating_sub(micros(expiry));
    for (id, tenant) in workspaces.store.unused_since(before(shortest))? {
        let Some(expiry) = grants.quotas(&tenant).idle_expiry else { continue };
        let since = before(expiry).saturating_sub(workspaces.use_precision(&tenant));
        if let Err(error) = delete_if_idle(workspaces, &id, since).await {
            tracing::warn!(workspace = %id, %error, "it is idle, but was not deleted");
        }
    }
    Ok(())
}

async fn delete_if_idle(workspaces: &Arc<Workspaces>, id: &WorkspaceId, since: i64) -> Result<()> {
    let workspace = scratch::with_ignores(&workspaces.find_internal(id).await?, &[]).await?;
    let branches = workspace.write_now(|op| {
        if !op.tx.is_idle_since(since)? || !changes::changes(op, &Scope::all())?.is_empty() {
            return Ok(None);
        }
        op.tx.delete_workspace(workspace.owner(), workspaces.journal.is_on()).map(Some)
    })?;
    if let Some(branches) = branches {
        tracing::info!(workspace = %id, "deleted, as it was idle");
        workspaces.erase(id, &branches).await;
    }
    Ok(())
}
