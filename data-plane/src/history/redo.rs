//! Applying again what a caller has undone.

use std::collections::{BTreeMap, BTreeSet};

use mirage_types::{Errno, Error, Result};

use super::{
    published,
    undo::{records_before, undoer},
};
use crate::{
    files::{Operation, Workspace, graft},
    store::{CallId, CallState, Cause, Key, Lock, Record, Revision},
};

fn overtaken(path: &str) -> Error {
    Errno::Busy.because(format_args!("cannot redo: a later change touched {path}"))
}

/// Applies a call that was undone at a revision, and returns the paths that this changes.
fn apply_again(op: &mut Operation<'_>, call: CallId, undone_at: Revision) -> Result<Vec<String>> {
    let before = records_before(op, &op.overlay.first_writes_of(call)?)?;
    let written = op.overlay.last_writes_of(call)?;
    let mut states = BTreeMap::new();
    let mut after = BTreeMap::new();
    let mut paths = BTreeSet::new();
    for (key, last) in &written {
        let record = states.entry(*last).or_insert_with(|| op.overlay.at(*last)).get(key)?;
        let old = before.get(key).unwrap_or(&Record::Clear);
        if graft::is_same(&record, old) {
            continue;
        }
        if !graft::is_same(&op.overlay.get(key)?, old) {
            return Err(overtaken(&graft::path_of(op, key, &record)?));
        }
        match (key, &record) {
            (Key::Path(path), _) => drop(paths.insert(path.clone())),
            (_, Record::Inode(inode)) => paths.extend(inode.paths.iter().cloned()),
            _ => {}
        }
        after.insert(key.clone(), record);
    }
    let since: Vec<_> = after.keys().map(|key| (key.clone(), undone_at)).collect();
    if let Some((key, _)) = published::left_since(op, &since)?.pop_first() {
        return Err(overtaken(&graft::path_of(op, &key, &Record::Clear)?));
    }
    published::require_same_mounts(op, &after, call.into())?;
    op.cause = Some(Cause::Housekeeping);
    if let Some(path) = graft::graft(op, &after)? {
        return Err(overtaken(&path));
    }
    let last_write = written.iter().map(|(_, last)| *last).max();
    op.overlay.move_call(call, CallState::Stands, last_write.or(Some(call.into())))?;
    Ok(paths.into_iter().collect())
}

/// Applies again the caller's call that was last undone, and returns its paths.
pub(crate) async fn redo(workspace: &Workspace, lock: &Lock, request: &str) -> Result<Vec<String>> {
    let undoer = undoer(&workspace.call);
    let redo = |op: &mut Operation<'_>| {
        op.tx.confirm(lock)?;
        let last_change = op.overlay.last_call(&undoer, false, Revision::LATEST)?;
        let last_change = last_change.map(|(.., revision)| revision).unwrap_or_default();
        let mut before = Revision::LATEST;
        loop {
            let last = op.overlay.last_call(&undoer, true, before)?;
            let last = last.filter(|(.., undone_at)| *undone_at > last_change);
            let (call, _, undone_at) =
                last.ok_or_else(|| Errno::NotFound.because("nothing to redo"))?;
            let paths = apply_again(op, call, undone_at)?;
            if !paths.is_empty() {
                return Ok(paths);
            }
            before = undone_at;
        }
    };
    workspace.write_idempotent(request, redo).await
}
