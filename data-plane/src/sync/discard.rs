//! Dropping staged changes, and forgetting what they were made from.

use std::collections::BTreeSet;

use mirage_types::{Kind, Result, path};

use super::lock_and_recover;
use crate::{
    files::{
        Operation, Workspace,
        changes::{self, Scope},
        knowledge, staging,
    },
    sources,
    store::{Base, Cause, Key, Record, Staged},
};

/// Drops what is staged at a path. A file that was moved there goes back to its old name.
fn discard(op: &mut Operation<'_>, path: &str) -> Result<()> {
    let Some(entry) = op.overlay.entry(path)? else { return Ok(()) };
    let change = changes::load(op, path.to_owned(), entry)?;
    let origin = changes::moved_from(op, &change)?.map(|(origin, _)| origin);
    staging::detach(op, path, Some(&change.entry))?;
    // The file stays under its old name after all. What has been written there took that name for
    // free, so it must not replace the file.
    if let Some(inode) = change.inode.as_ref().filter(|inode| inode.paths.len() == 1)
        && let Some((old_name, mut entry)) = staging::left_behind(op, inode)?
        && entry.names.is_some_and(|(id, kind)| id != inode.id && kind != Kind::Directory)
    {
        entry.rebase(Base::Absent);
        entry.moved_to = None;
        op.set_entry(&old_name, entry)?;
    }
    for path in [path].into_iter().chain(origin.as_deref()) {
        op.set_path(path, Record::Clear)?;
        op.tx.forget_conflict(path);
        knowledge::forget_path(op, path)?;
        sources::unpin(op.tx, op.mounts, path);
        // The source's file can show only if its directories do.
        for above in path::ancestors(path).skip(1) {
            if op.overlay.entry(above)?.is_some_and(|entry| entry.names.is_none()) {
                op.set_path(above, Record::Clear)?;
            }
        }
    }
    Ok(())
}

/// Drops changes, and the deletes that waited for them. Returns the paths of those deletes.
pub(super) fn discard_all(op: &mut Operation<'_>, dropped: &[Staged]) -> Result<Vec<String>> {
    let mut jobs = BTreeSet::new();
    let mut has_write = false;
    for change in dropped {
        if let Some(inode) = &change.inode
            && inode.kind != Kind::Directory
            && change.is_change()
        {
            jobs.extend(&inode.writers);
            has_write = true;
        }
        discard(op, &change.path)?;
    }
    if !has_write {
        return Ok(Vec::new());
    }
    let mut deletes = Vec::new();
    for change in changes::changes(op, &Scope::all())? {
        let is_delete = change.inode.is_none() && change.entry.base != Base::Directory;
        if is_delete
            && change.entry.is_deleted_by(&jobs)
            && changes::destinations(op, &change.entry)?.is_empty()
        {
            discard(op, &change.path)?;
            deletes.push(change.path);
        }
    }
    Ok(deletes)
}

/// Takes back the notes of merges at some paths to their last sync, so that those forks can be merged again.
fn forget_merges(op: &mut Operation<'_>, dropped: &[Staged]) -> Result<()> {
    let paths: BTreeSet<_> = dropped.iter().map(|change| &change.path).collect();
    for key in op.overlay.merged_keys(None)? {
        let Key::Merged(_, path) = &key else { continue };
        if !paths.contains(path) {
            continue;
        }
        let writes = op.overlay.writes_of(&[Key::Path(path.clone())])?;
        let last_sync =
            writes.into_values().flatten().find(|(_, cause)| *cause == Cause::Publication);
        let earlier = match last_sync {
            Some((revision, _)) => op.overlay.at(revision).get(&key)?,
            None => Record::Clear,
        };
        op.set(&key, earlier)?;
    }
    Ok(())
}

/// Drops changes, and counts them.
pub(crate) async fn reset(workspace: &Workspace, paths: &[String], request: &str) -> Result<u64> {
    let scope = workspace.read(|op| Scope::of_known(op, paths)).await?;
    let lock = lock_and_recover(workspace).await?;
    let reset = |op: &mut Operation<'_>| {
        op.tx.confirm(&lock)?;
        for top in scope.tops() {
            knowledge::forget_tree(op, top)?;
        }
        let mut entries = changes::entries(op, &scope)?;
        let count = entries.iter().filter(|staged| staged.is_change()).count();
        let mut dropped = Vec::new();
        for staged in &entries {
            dropped.extend(changes::destinations(op, &staged.entry)?);
        }
        dropped.append(&mut entries);
        forget_merges(op, &dropped)?;
        Ok((count + discard_all(op, &dropped)?.len()) as u64)
    };
    workspace.write_idempotent(request, reset).await
}

/// Forgets what is known of the sources at or below `paths`, or everywhere.
pub(crate) async fn refresh(workspace: &Workspace, paths: &[String]) -> Result<()> {
    let refresh = |op: &mut Operation<'_>| {
        for top in Scope::of(op, paths)?.tops() {
            knowledge::forget_tree(op, top)?;
            sources::unpin(op.tx, op.mounts, top);
        }
        Ok(op.tx.next_epoch()?)
    };
    workspace.write(refresh).await
}
