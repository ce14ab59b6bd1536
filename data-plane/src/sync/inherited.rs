//! Catching a fork up with the changes that it has inherited, and that another workspace has since published.
//!
//! A publication notes the mark of each change, which forks share until one of them writes. So the fork can
//! record that publication as if it had been its own, and keeps staged only what it has done since.

use mirage_types::Result;

use super::{approval::mark, run::Run, settle};
use crate::{
    files::{
        Operation, Workspace,
        changes::{self, Scope},
        states,
    },
    store::{Base, CallId, Key, LandedFile, Overlay, SourceFile, Staged},
};

/// Whether a publication has made exactly this change.
fn is_of(landed: &LandedFile, change: &Staged) -> bool {
    let before = landed.record.before.as_ref().and_then(|before| before.source.as_ref());
    landed.record.mark == mark(change)
        && before.map(|file| &*file.version) == change.entry.base.version()
        && (landed.after == Base::Absent) == change.inode.is_none()
}

/// Whether the fork has dropped its change at a path since, so that what it has now does not build on that.
fn was_dropped(op: &Operation<'_>, start: &Overlay<'_>, path: &str) -> Result<bool> {
    let keys = [Key::Path(path.to_owned())];
    let inherited = start.writes_of(&keys)?.into_values().flatten().count();
    let writes: Vec<_> = op.overlay.writes_of(&keys)?.into_values().flatten().collect();
    for &(revision, _) in writes.iter().rev().skip(inherited) {
        if op.overlay.at(revision).entry(path)?.is_none() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The change that the fork has inherited at a path, if it still builds on it and `landed` has published it.
fn inherited(
    op: &Operation<'_>,
    starts: &[Overlay<'_>],
    path: &str,
    landed: &LandedFile,
) -> Result<Option<Staged>> {
    let Some(present) = states::staged(op, &op.overlay, path)? else { return Ok(None) };
    for start in starts {
        let Some(change) = states::staged(op, start, path)? else { continue };
        if is_of(landed, &change)
            && change.entry.base == present.entry.base
            && (mark(&change) == mark(&present) || !was_dropped(op, start, path)?)
        {
            return Ok(Some(change));
        }
    }
    Ok(None)
}

/// The path and the source's file of each change of a fork.
fn files_of_fork(op: &Operation<'_>) -> Result<Vec<(String, SourceFile)>> {
    if op.overlay.depth() == 0 {
        return Ok(Vec::new());
    }
    let file = |Staged { path, .. }| Ok((path.clone(), op.mounts.of(&path)?.file(&path, "")));
    let entries = changes::entries(op, &Scope::all())?;
    entries.into_iter().filter(|it| it.is_change() || it.entry.is_whiteout()).map(file).collect()
}

/// Whether another workspace has published some of a change since its base, after a fork or a merge.
pub(super) fn is_published_in_part(workspace: &Workspace, change: &Staged) -> Result<bool> {
    let store = workspace.store();
    let file = workspace.mounts().of(&change.path)?.file(&change.path, "");
    let files = [(change.path.clone(), file)];
    let tenant = &workspace.owner().tenant;
    let published = store.read(workspace.id(), |tx| tx.published_by_others(tenant, &files))?;
    let calls: Vec<_> = change.jobs().iter().filter_map(|job| job.call()).collect();
    for landed in published.iter().rev().take_while(|it| it.after != change.entry.base) {
        let authors = store.publication_record(landed.publication)?.unwrap_or_default().authors;
        if authors.iter().any(|author| calls.contains(&CallId(author.id))) {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Run<'_> {
    pub(super) async fn catch_up(&self) -> Result<()> {
        let find = |op: &mut Operation<'_>| {
            let tenant = &op.workspace.opened.stored.owner.tenant;
            Ok(op.tx.published_by_others(tenant, &files_of_fork(op)?)?)
        };
        let published = self.workspace.read(find).await?;
        if published.is_empty() {
            return Ok(());
        }
        self.record(|op| {
            let starts = op.overlay.lineage().split_off(1);
            for landed in &published {
                if let Some(change) = inherited(op, &starts, &landed.path, landed)? {
                    settle::settle(op, &change, landed.after.clone())?;
                }
            }
            Ok(())
        })
    }
}
