//! Collecting one workspace.

use std::collections::BTreeSet;

use mirage_types::Result;

use super::pruning::{self, Doomed, Steps, Views};
use crate::{
    files::{Workspaces, history_budget},
    store::{
        BranchId, CallId, CallState, Cause, Key, Overlay, Record, Revision, Transaction, Usage,
        WorkspaceId,
    },
};

/// What is left to do after the commit.
#[derive(Default)]
struct Decision {
    /// The private branches of scripts that have outlived their time.
    dropped: Vec<BranchId>,
    doomed: Vec<(BranchId, Doomed)>,
}

/// Drops the inodes that have neither a name nor a handle, as an undo can bring one back.
fn drop_nameless(tx: &Transaction<'_>, overlay: &Overlay<'_>) -> Result<()> {
    for inode in overlay.inodes(|inode| inode.paths.is_empty())? {
        if tx.open_files(|file| file.inode == inode.id)?.is_empty() {
            overlay.set(&Key::Inode(inode.id), Record::Clear, Cause::Housekeeping)?;
        }
    }
    Ok(())
}

/// Drops the notes of merges from forks that have been deleted, and of which no fork is left.
fn drop_merge_points(tx: &Transaction<'_>, overlay: &Overlay<'_>) -> Result<()> {
    let keys = overlay.merged_keys(None)?;
    let fork_of =
        |key: &Key| if let Key::Merged(fork, _) = key { *fork } else { BranchId::default() };
    for keys in keys.chunk_by(|a, b| fork_of(a) == fork_of(b)) {
        if !tx.is_owned(fork_of(&keys[0]))? && !tx.has_forks(fork_of(&keys[0]))? {
            keys.iter().try_for_each(|key| overlay.set(key, Record::Clear, Cause::Housekeeping))?;
        }
    }
    Ok(())
}

/// Decides what goes of a branch that has a head. The calls that are `running` stay steps of undo.
fn prune(
    tx: &Transaction<'_>,
    branch: BranchId,
    running: &BTreeSet<CallId>,
    budget: u64,
) -> Result<Doomed> {
    let overlay = Overlay::open(tx, branch)?;
    let rows = tx.history_of(branch)?;
    let snapshots = if branch == tx.main_branch() { tx.snapshot_revisions()? } else { Vec::new() };
    let mut revisions: BTreeSet<Revision> = snapshots.iter().copied().collect();
    overlay.set_usage(Usage { retained: pruning::retained(&rows, &revisions), ..overlay.usage() });
    let Steps { undoable, published, forgotten } =
        pruning::steps(&rows, &tx.calls_of(branch)?, running, budget);
    for call in published {
        overlay.set_call_state(call, CallState::Published);
    }
    for call in forgotten {
        tx.forget_call(branch, call);
    }
    revisions.extend(tx.fork_origins(branch)?);
    revisions.insert(Revision::LATEST.previous());
    Ok(pruning::doomed(rows, &Views { revisions, undoable, is_root: overlay.depth() == 0 }))
}

fn decide(tx: &Transaction<'_>, budget: u64) -> Result<Decision> {
    let mut decision = Decision::default();
    let mut branches = vec![tx.main_branch()];
    let mut running = BTreeSet::new();
    for exec in tx.execs()? {
        if exec.has_expired() {
            tx.remove_exec(&exec.id);
            decision.dropped.extend(exec.branch);
        } else {
            running.insert(exec.call);
            branches.extend(exec.branch);
        }
    }
    if running.is_empty() {
        tx.drop_removed_session_keys();
    }
    tx.drop_expired_leases();
    for branch in branches {
        decision.doomed.push((branch, prune(tx, branch, &running, budget)?));
    }
    let main = Overlay::open(tx, tx.main_branch())?;
    drop_nameless(tx, &main)?;
    drop_merge_points(tx, &main)?;
    // What this has replaced is for the next collection.
    if !main.is_changed()? {
        tx.mark_collected();
    }
    Ok(decision)
}

/// Frees what nothing in a workspace reaches, and counts the bytes. It needs none of its sources.
pub(crate) async fn collect_workspace(workspaces: &Workspaces, id: &WorkspaceId) -> Result<u64> {
    let store = &workspaces.store;
    let budget = history_budget(workspaces.policy.quota(&store.workspace(id)?.spec));
    let decision = store.write(id, |tx| decide(tx, budget))?;
    let mut logs = BTreeSet::new();
    for branch in decision.dropped {
        logs.extend(store.drop_branch(branch)?);
    }
    for (branch, doomed) in decision.doomed {
        store.delete_rows(branch, &doomed.rows, doomed.last_publication, doomed.last_vanished)?;
        logs.extend(doomed.rows.iter().filter_map(|row| row.log));
    }
    store.release_logs(logs).await
}
