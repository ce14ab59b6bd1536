//! Adding mounts to a workspace that exists, and removing them. The caller holds the lock of a sync.

use mirage_types::{CALLS, Errno, MountSpec, Printable, Result, WorkspaceSpec, path};

use super::lifecycle;
use crate::{
    files::{Operation, Workspace, changes, knowledge, staging},
    sources,
    store::{Cause, Lock, Record, Staged},
};

/// What is staged at and below a prefix, but for what mounts further down have.
fn staged_at(op: &Operation<'_>, prefix: &str) -> Result<Vec<Staged>> {
    let mut entries =
        Vec::from_iter(op.overlay.entry(prefix)?.map(|entry| (prefix.to_owned(), entry)));
    for item in op.overlay.below(prefix) {
        entries.push(item?);
    }
    entries.retain(|(path, _)| {
        op.mounts.find(path).is_none_or(|mount| mount.prefix.len() <= prefix.len())
    });
    entries.into_iter().map(|(path, entry)| changes::load(op, path, entry)).collect()
}

/// Gives the workspace `spec`, which differs from its own at a prefix.
fn remount(op: &mut Operation<'_>, spec: &WorkspaceSpec, prefix: &str) -> Result<()> {
    let (scratch, changes): (Vec<_>, Vec<_>) =
        staged_at(op, prefix)?.into_iter().partition(|it| it.is_scratch);
    if !changes.is_empty() {
        let count = changes.len();
        let why = format!(
            "{} has {count} unsynced change(s): sync, reset or remove them first",
            Printable(prefix)
        );
        return Err(Errno::Busy.because(why));
    }
    op.cause = Some(Cause::Housekeeping);
    for Staged { path, entry, .. } in scratch {
        staging::detach(op, &path, Some(&entry))?;
        op.set_path(&path, Record::Clear)?;
    }
    knowledge::forget_tree(op, prefix)?;
    sources::unpin(op.tx, op.mounts, prefix);
    op.changed = [prefix.to_owned()].into();
    op.tx.next_epoch()?;
    op.tx.remount(spec, prefix)
}

pub(super) fn finish(workspace: &Workspace) -> Result<()> {
    workspace.shared.close(workspace.id());
    workspace.store().flush()
}

pub(crate) async fn add(
    workspace: &Workspace,
    lock: &Lock,
    mut mount: MountSpec,
    request: &str,
) -> Result<()> {
    let shared = &workspace.shared;
    let old = &workspace.opened.stored.spec;
    let spec = shared.policy.admit_another(old, &mut mount, &workspace.call.caller)?;
    workspace.sources.metered(lifecycle::check(&shared.open_mount(&spec, &mount).await?)).await?;
    let prefix = &mount.prefix;
    let add = |op: &mut Operation<'_>| {
        op.tx.confirm(lock)?;
        if old.mounts.iter().any(|other| other.prefix == *prefix) {
            return Err(Errno::Exists
                .because(format_args!("a mount has the prefix {} already", Printable(prefix)))
                .into());
        }
        for above in path::ancestors(prefix).skip(1) {
            if op.overlay.entry_is_directory(above)? == Some(false) {
                return Err(Errno::Busy
                    .because(format_args!("{} has an unsynced change", Printable(above)))
                    .into());
            }
        }
        Ok(remount(op, &spec, prefix)?)
    };
    workspace.write_idempotent(request, add).await?;
    finish(workspace)
}

pub(crate) async fn remove(
    workspace: &Workspace,
    lock: &Lock,
    prefix: &str,
    request: &str,
) -> Result<()> {
    let old = &workspace.opened.stored.spec;
    workspace.shared.policy.require_remounter(old, &workspace.call.caller)?;
    path::check(prefix)?;
    let prefix = &path::normalize(prefix);
    if prefix == "/tmp" {
        return Err(Errno::Invalid.because("every workspace has a /tmp"));
    }
    if prefix == CALLS && !old.services.is_empty() {
        return Err(Errno::Busy.because("the workspace's services need it"));
    }
    let mut spec = old.clone();
    spec.mounts.retain(|mount| mount.prefix != *prefix);
    let remove = |op: &mut Operation<'_>| {
        op.tx.confirm(lock)?;
        if spec.mounts.len() == old.mounts.len() {
            return Err(Errno::NotFound
                .because(format_args!("no mount has the prefix {}", Printable(prefix)))
                .into());
        }
        Ok(remount(op, &spec, prefix)?)
    };
    workspace.write_idempotent(request, remove).await?;
    finish(workspace)
}
