//! One collection of the whole store. It writes only where something has changed or expired.

use std::{sync::Arc, time::Duration};

use mirage_types::Result;

use super::{
    collect_workspace, idle,
    pruning::{self, Views},
};
use crate::{
    files::{Workspaces, handles},
    journal,
    store::{OpenFile, Store, WATCH_MEMORY, WorkspaceId, micros, now},
};

/// How often a server collects.
const PERIOD: Duration = Duration::from_secs(300);

/// Closes the files whose writers have died.
async fn close_abandoned(workspaces: &Arc<Workspaces>, id: &WorkspaceId) -> Result<()> {
    if workspaces.store.read(id, |tx| tx.open_files(OpenFile::has_expired))?.is_empty() {
        return Ok(());
    }
    workspaces
        .find_internal(id)
        .await?
        .write_now(|op| handles::close_abandoned(op, OpenFile::has_expired))
}

/// Prunes the branches of deleted workspaces that forks still need, and drops the others.
fn prune_ownerless(store: &Store) -> Result<()> {
    for branch in store.ownerless_branches()? {
        store.drop_branch(branch)?;
        let (rows, forks) = store.ownerless_history(branch)?;
        let doomed = pruning::doomed(
            rows,
            &Views { revisions: forks.into_iter().collect(), ..Views::default() },
        );
        store.delete_rows(branch, &doomed.rows, doomed.last_publication, doomed.last_vanished)?;
    }
    Ok(())
}

/// Frees the staged bytes that nothing reaches, and counts them.
pub(crate) async fn collect_all(workspaces: &Arc<Workspaces>) -> Result<u64> {
    let store = &workspaces.store;
    let _alone = store.lock("collection").await?;
    let mut freed = 0;
    for id in store.half_erased()? {
        freed += store.erase(&id, &[]).await?;
    }
    journal::tend(&workspaces.journal)?;
    for id in store.due_for_collection()? {
        if let Err(error) = close_abandoned(workspaces, &id).await {
            tracing::warn!(workspace = %id, %error, "abandoned files were not closed");
        }
        freed += match collect_workspace(workspaces, &id).await {
            Err(error) if error.is_absent() => store.erase(&id, &[]).await?,
            collected => collected?,
        };
        journal::trim(&workspaces.journal, &id)?;
    }
    store.forget_expired_answers()?;
    store.forget_expired_tokens()?;
    idle::expire(workspaces).await?;
    store.drop_unfinished()?;
    store.forget_expired_holds()?;
    store.forget_watches(now() - micros(WATCH_MEMORY))?;
    freed += workspaces.retention.enforce(store).await?;
    prune_ownerless(store)?;
    freed += store.release_logs(store.loose_logs()?).await?;
    store.blobs.sweep().await?;
    store.compact()?;
    Ok(freed)
}

/// Collects from time to time, for as long as it is polled. Of all replicas, one does each time.
pub(crate) async fn keep_collecting(workspaces: &Arc<Workspaces>) {
    loop {
        tokio::time::sleep(PERIOD / 5).await;
        let collected = match workspaces.store.claim_collection(PERIOD) {
            Ok(true) => collect_all(workspaces).await.map(drop),
            not_our_turn => not_our_turn.map(drop),
        };
        if let Err(error) = collected {
            tracing::warn!(%error, "collection failed");
        }
    }
}
