//! Reverting a caller's last change.

use std::collections::{BTreeMap, BTreeSet};

use mirage_types::{Errno, Error, Result};

use super::published;
use crate::{
    files::{CallContext, Operation, Workspace, graft},
    store::{CallId, CallState, Cause, Key, Lock, Record, Revision, Undoer},
};

fn is_published() -> Error {
    Errno::Busy.because("cannot undo: the last change is published")
}

fn overtaken(path: &str) -> Error {
    Errno::Busy.because(format_args!("cannot undo: a later change touched {path}"))
}

/// What the keys that a call has written were before it did.
pub(super) fn records_before(
    op: &Operation<'_>,
    written: &[(Key, Revision)],
) -> Result<BTreeMap<Key, Record>> {
    let mut states = BTreeMap::new();
    let mut records = BTreeMap::new();
    for (key, first) in written {
        let state = states.entry(*first).or_insert_with(|| op.overlay.at(first.previous()));
        records.insert(key.clone(), state.get(key)?);
    }
    Ok(records)
}

/// Reverts a call, and returns the paths that this changes. The calls that are `undone` are not in its way.
fn revert(op: &mut Operation<'_>, call: CallId, undone: &BTreeSet<CallId>) -> Result<Vec<String>> {
    let written = op.overlay.first_writes_of(call)?;
    let mut before = records_before(op, &written)?;
    let mut later = op.overlay.causes_after(&written)?;
    later.sort_by(|(a, _), (b, _)| b.cmp(a));
    for (key, cause) in later {
        match cause {
            Cause::Publication => return Err(is_published()),
            Cause::Call(other) if other != call && !undone.contains(&other) => {
                return Err(overtaken(&graft::path_of(
                    op,
                    &key,
                    before.get(&key).unwrap_or(&Record::Clear),
                )?));
            }
            Cause::Call(_) | Cause::Housekeeping => {}
        }
    }
    published::require_same_mounts(op, &before, call.into())?;
    if !published::without_bytes(op, &before)?.is_empty() {
        return Err(is_published());
    }
    let mut paths = BTreeSet::new();
    for (key, _) in &written {
        match (key, before.get(key)) {
            (_, Some(record)) if graft::is_same(record, &op.overlay.get(key)?) => {
                drop(before.remove(key))
            }
            (Key::Path(path), _) => drop(paths.insert(path.clone())),
            (_, Some(Record::Inode(inode))) => paths.extend(inode.paths.iter().cloned()),
            _ => {}
        }
    }
    op.cause = Some(Cause::Housekeeping);
    if let Some(path) = graft::graft(op, &before)? {
        return Err(overtaken(&path));
    }
    op.overlay.move_call(call, CallState::Undone, None)?;
    Ok(paths.into_iter().collect())
}

/// With a label, the caller's own calls are those of its agent with that label. With none, they are also
/// those of the agents that it has minted tokens for, and for the operator all.
pub(super) fn undoer(call: &CallContext) -> Undoer<'_> {
    if !call.label.is_empty() {
        Undoer::Labelled(&call.caller.agent, &call.label)
    } else if call.caller.is_operator() || call.caller.is_guest() {
        Undoer::Everyone
    } else {
        Undoer::Agent(&call.caller.agent)
    }
}

/// Reverts the caller's last call that changed files, and returns the paths that it had changed.
pub(crate) async fn undo(workspace: &Workspace, lock: &Lock, request: &str) -> Result<Vec<String>> {
    let undoer = undoer(&workspace.call);
    let undo = |op: &mut Operation<'_>| {
        op.tx.confirm(lock)?;
        let mut undone = op.overlay.undone_calls()?;
        let mut before = Revision::LATEST;
        loop {
            let last = op.overlay.last_call(&undoer, false, before)?;
            let (call, state, revision) =
                last.ok_or_else(|| Errno::NotFound.because("nothing to undo"))?;
            if state == CallState::Published {
                return Err(is_published().into());
            }
            let paths = revert(op, call, &undone)?;
            // A call may have left all as it was.
            if !paths.is_empty() {
                return Ok(paths);
            }
            undone.insert(call);
            before = revision;
        }
    };
    workspace.write_idempotent(request, undo).await
}
