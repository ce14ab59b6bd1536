//! Ending a script: its open files, its private branch, its session and its entry.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use bytes::Bytes;
use mirage_types::{Errno, Error, Result, SyncPolicy, Usage};
use serde::{Deserialize, Serialize};

use super::sessions;
use crate::{
    files::{Operation, Workspace, directory_times, graft, handles, script_has_ended},
    journal::{self, Closing, Report},
    store::{BranchId, CallId, Cause, ExecId, Key, Overlay, Revision, later},
};

/// How long a check that has passed holds. The sources below its changes may change too.
const PASS_TERM: Duration = Duration::from_secs(3600);

/// What a script ends with.
pub(crate) struct Ending {
    pub(crate) exec: ExecId,
    /// Whether a private branch is merged.
    pub(crate) commit: bool,
    /// The keys of its session that it changed. One that it removed has no value.
    pub(crate) session: Vec<(String, Option<Bytes>)>,
    pub(crate) session_version: Revision,
    pub(crate) report: Report,
    /// If it is a check that has passed: the key of that.
    pub(crate) passed_check: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Ended {
    /// The keys of its session that another script has set first.
    pub(crate) contested: Vec<String>,
    /// Set under the policy `immediate`, which may have put off some of its changes.
    pub(crate) deferring: Option<CallId>,
    has_written: bool,
    private: Option<BranchId>,
}

/// Applies a private branch's changes to the one that it was forked from.
fn merge(op: &mut Operation<'_>, private: &Overlay<'_>) -> Result<()> {
    let clash = |path: String| {
        Errno::Stale.because(format_args!(
            "{path} changed while the atomic script ran, so none of its changes apply"
        ))
    };
    let origin = Revision::from(private.id());
    let start = op.overlay.at(origin);
    let mut records = BTreeMap::new();
    for key in private.keys_after(Revision(0))? {
        let record = private.get(&key)?;
        let before = start.get(&key)?;
        // A directory's time follows the merged names, whoever else has made one in it.
        if graft::is_same(&record, &before) || directory_times::is_only_undated(&before, &record) {
            continue;
        }
        if op.overlay.get(&key)? != before {
            return Err(clash(graft::path_of(op, &key, &record)?));
        }
        records.insert(key, record);
    }
    let keys: Vec<_> = records.keys().map(|key| (key.clone(), origin)).collect();
    let causes = op.overlay.causes_after(&keys)?.into_iter();
    let overtaken: BTreeSet<Key> =
        causes.filter(|(_, cause)| *cause != Cause::Housekeeping).map(|(key, _)| key).collect();
    if let Some((key, record)) = records.iter().find(|(key, _)| overtaken.contains(key)) {
        return Err(clash(graft::path_of(op, key, record)?));
    }
    match graft::graft(op, &records)? {
        Some(path) => Err(clash(path)),
        None => Ok(()),
    }
}

/// Ends it. With a `failure`, that is why an earlier try did not, and only what cannot fail is done.
/// `costs` keeps what it takes over from the journal, since it may be run again.
fn close(
    op: &mut Operation<'_>,
    ending: &Ending,
    failure: Option<&Error>,
    costs: &mut Usage,
) -> Result<Ended> {
    let journal = &op.workspace.shared.journal;
    let exec = op
        .tx
        .exec(&ending.exec)?
        .filter(|exec| !exec.has_expired())
        .ok_or_else(script_has_ended)?;
    let mut script = op.of_script(&exec)?;
    handles::close_abandoned(&mut script, |file| file.exec.as_ref() == Some(&exec.id))?;
    op.cause = Some(Cause::Call(exec.call));
    op.label.clone_from(&exec.label);
    let commits = ending.commit && failure.is_none();
    let mut has_written = exec.has_written;
    if let Some(branch) = exec.branch {
        if commits {
            merge(op, &script.overlay)?;
            op.check_quota()?;
        }
        directory_times::end_private(op, branch, commits)?;
        has_written = op.overlay.is_changed()?;
    }
    let mut contested = Vec::new();
    if let Some(session) = &exec.session
        && failure.is_none()
        && (commits || !script.is_isolated())
    {
        contested = sessions::save(op, session, &ending.session, ending.session_version)?;
        op.check_quota().map_err(|error| error.about("the session is not saved"))?;
    }
    if let Some(key) = ending.passed_check.as_ref().filter(|_| failure.is_none()) {
        op.tx.note_pass(key, later(PASS_TERM));
    }
    op.tx.remove_exec(&exec.id);
    journal.take_costs(op.workspace.id(), exec.call, costs);
    let changed = has_written.then_some(&op.overlay);
    journal::close_script(
        journal,
        op.tx,
        &Closing { exec: &exec, report: &ending.report, costs, changed, failure },
    )?;
    if !has_written {
        // Closing its files makes no step for undo.
        op.cause = None;
    }
    let deferring = (op.tx.policy() == SyncPolicy::Immediate).then_some(exec.call);
    Ok(Ended { contested, deferring, has_written, private: exec.branch })
}

/// Makes what a script has written outlast a loss of power, and frees its private branch.
async fn clean_up(workspace: &Workspace, ended: &Ended) -> Result<()> {
    let store = workspace.store();
    if ended.has_written {
        store.flush()?;
    }
    let Some(private) = ended.private else { return Ok(()) };
    let free = async { store.release_logs(store.drop_branch(private)?).await };
    if let Err(error) = free.await {
        tracing::warn!(%error, "a script's branch is left for collection");
    }
    Ok(())
}

pub(crate) async fn end(workspace: &Workspace, ending: &Ending, request: &str) -> Result<Ended> {
    let mut costs = Usage::default();
    match workspace.write_idempotent(request, |op| Ok(close(op, ending, None, &mut costs)?)).await {
        Ok(ended) => {
            clean_up(workspace, &ended).await?;
            Ok(ended)
        }
        // While the store is out of reach, the script stays open for its caller to end again.
        Err(error) if matches!(error.errno(), Errno::Unreachable | Errno::Again) => Err(error),
        Err(error) => {
            // A merge or a session that failed was rolled back with the rest. If it was not that, this fails too.
            if let Ok(ended) = workspace.write_now(|op| close(op, ending, Some(&error), &mut costs))
            {
                clean_up(workspace, &ended).await?;
            }
            Err(error)
        }
    }
}
