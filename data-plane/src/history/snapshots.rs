//! Snapshots: names for revisions, and going back to one.

use std::collections::{BTreeMap, BTreeSet};

use mirage_types::{Errno, Error, Result};

use super::published;
use crate::{
    access::check_name,
    files::{Operation, Workspace, graft, knowledge},
    store::{Base, Key, Lock, Record, Revision, Usage},
};

fn no_snapshot(name: &str) -> Error {
    Errno::NotFound.because(format_args!("no such snapshot: {}", name.escape_debug()))
}

pub(crate) async fn create(workspace: &Workspace, name: &str, request: &str) -> Result<()> {
    check_name("snapshot", name)?;
    let create = |op: &mut Operation<'_>| {
        if op.tx.snapshot_revision(name)?.is_some() {
            return Err(Errno::Exists
                .because(format_args!("a snapshot is named {name} already"))
                .into());
        }
        Ok(op.tx.add_snapshot(name)?)
    };
    workspace.write_idempotent(request, create).await
}

/// Has what only snapshots hold counted again, by a collection right after this call.
fn recount_retained(op: &Operation<'_>) {
    let usage = op.overlay.usage();
    if usage.retained > 0 {
        op.overlay.set_usage(Usage { retained: 0, ..usage });
        op.workspace.call.aftermath.lock().needs_collection = true;
    }
}

pub(crate) async fn delete(workspace: &Workspace, name: &str, request: &str) -> Result<()> {
    let delete = |op: &mut Operation<'_>| {
        op.tx.snapshot_revision(name)?.ok_or_else(|| no_snapshot(name))?;
        op.tx.remove_snapshot(name);
        recount_retained(op);
        Ok(())
    };
    workspace.write_idempotent(request, delete).await
}

/// Goes back to a revision. Returns the paths that it cannot bring back, as a sync has since replaced or
/// deleted what the source had there.
fn go_back(op: &mut Operation<'_>, revision: Revision) -> Result<Vec<String>> {
    let then = op.overlay.at(revision);
    let keys: Vec<_> =
        op.overlay.keys_after(revision)?.into_iter().map(|key| (key, revision)).collect();
    let mut left = published::left_since(op, &keys)?;
    let mut records = BTreeMap::new();
    let mut gone = BTreeSet::new();
    for (key, _) in keys {
        let mut record = then.get(&key)?;
        match (&mut record, &key, left.remove(&key)) {
            // That is what the change now replaces.
            (Record::Entry(entry), Key::Path(path), Some(base)) => {
                entry.rebase(knowledge::outdated(op, path)?.unwrap_or(base));
                entry.source_mode = None;
                if entry.names.is_none() && entry.base == Base::Absent {
                    record = Record::Clear;
                }
            }
            (_, Key::Path(path), Some(_)) => drop(gone.insert(path.clone())),
            _ => {}
        }
        records.insert(key, record);
    }
    published::require_same_mounts(op, &records, revision)?;
    for key in published::without_bytes(op, &records)? {
        if let Some(Record::Inode(inode)) = records.get(key) {
            gone.extend(inode.paths.iter().cloned());
        }
    }
    for (key, record) in records {
        if !graft::is_same(&record, &op.overlay.get(&key)?) {
            op.set(&key, record)?;
        }
    }
    Ok(gone.into_iter().collect())
}

/// Stages again what a snapshot had staged, and names the published paths that stay as they are.
pub(crate) async fn restore(
    workspace: &Workspace,
    lock: &Lock,
    name: &str,
    request: &str,
) -> Result<Vec<String>> {
    let restore = |op: &mut Operation<'_>| {
        op.tx.confirm(lock)?;
        let revision = op.tx.snapshot_revision(name)?.ok_or_else(|| no_snapshot(name))?;
        recount_retained(op);
        Ok(go_back(op, revision)?)
    };
    workspace.write_idempotent(request, restore).await
}
