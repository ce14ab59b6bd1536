//! Settling conflicts as the user asks: by ours, by theirs, or by a merge.
//!
//! Ours and a merge only move a change's base to the source's present version. The change is then
//! published like any other, so yet another outside write is yet another conflict.

use std::collections::HashSet;

use mirage_types::{
    Conflict, Errno, Error, Kind, Resolution, Result, Stat, SyncOutcome, SyncResult,
};

use super::{
    approval::Mark,
    discard::discard_all,
    inherited::is_published_in_part,
    merge::{Merged, merge, refuse},
    run::Run,
};
use crate::{
    files::{
        Operation,
        changes::{self, Scope},
        following, knowledge, staging,
    },
    store::{Appended, Base, Inode, MAX_ORIGINAL, Staged},
};

fn moved_on() -> Error {
    Errno::Stale.because("it was changed during the sync")
}

impl Run<'_> {
    /// Settles each path's conflict once, and publishes what that frees.
    pub(super) async fn resolve_all(&mut self, resolution: Resolution) -> Result<()> {
        let mut tried = HashSet::new();
        loop {
            let mut conflicts = Vec::new();
            for (path, outcome) in &self.problems {
                if let SyncOutcome::Conflict { versions, .. } = outcome
                    && !(resolution == Resolution::Merge && self.unmergeable.contains(path))
                    && versions.call.is_none()
                    && tried.insert(path.clone())
                {
                    conflicts.push((path.clone(), versions.clone()));
                }
            }
            if conflicts.is_empty() {
                return Ok(());
            }
            if resolution == Resolution::Theirs {
                self.give_way(conflicts).await?;
            } else {
                self.rebase_all(conflicts, resolution).await?;
            }
            // What waited for a path in conflict can now go too.
            self.will_resolve = false;
            self.held.clear();
            let is_mended = |_: &String, outcome: &mut SyncOutcome| {
                !matches!(outcome, SyncOutcome::Conflict { .. })
            };
            let again = self.problems.extract_if(.., is_mended).map(|(path, _)| path).collect();
            self.recover().await?;
            self.round(&Scope::Paths(again)).await?;
        }
    }

    /// Drops changes, with whatever was staged below them: the source has a file there.
    async fn give_way(&mut self, conflicts: Vec<(String, Conflict)>) -> Result<()> {
        let mut paths: Vec<_> = conflicts.iter().map(|(path, _)| path.clone()).collect();
        // As the caller's own op, so that undo can bring the changes back.
        let discard = |op: &mut Operation<'_>| {
            let mut dropped = changes::entries(op, &Scope::Trees(paths.clone()))?;
            dropped.retain(|it| it.inode.is_some() || paths.binary_search(&it.path).is_ok());
            let deletes = discard_all(op, &dropped)?;
            // Otherwise the same write, made once more, would replace their bytes unread.
            for (path, Conflict { base, theirs, .. }) in &conflicts {
                if theirs.is_some() && !self.changed_origins.contains(path) {
                    knowledge::note_unread(
                        op,
                        path,
                        &base.clone().map_or(Base::Absent, Base::File),
                    )?;
                }
            }
            Ok(deletes)
        };
        let deletes = self.workspace.write(discard).await?;
        paths.extend(deletes);
        for path in &paths {
            self.problems.remove(path);
        }
        let dropped = |path| SyncResult { path, outcome: SyncOutcome::Dropped };
        self.tell(paths.into_iter().map(dropped).collect());
        Ok(())
    }

    async fn rebase_all(
        &mut self,
        conflicts: Vec<(String, Conflict)>,
        resolution: Resolution,
    ) -> Result<()> {
        for (path, versions) in conflicts {
            let scope = Scope::Paths(vec![path.clone()]);
            let change = self.workspace.read(|op| Ok(changes::changes(op, &scope)?.pop())).await?;
            let Some(change) = change else {
                self.problems.remove(&path);
                continue;
            };
            let rebased = match self.changed_origins.remove(&path) {
                _ if self.approved.as_ref().is_some_and(|approved| !approved.covers(&change)) => {
                    Err(moved_on())
                }
                true => self.rebase_origin(&change, resolution).await,
                false => self.rebase(&change, versions.theirs.as_deref(), resolution).await,
            };
            let outcome = match rebased {
                // The caller tries such a failure again.
                Ok(()) => SyncOutcome::Failed(Errno::Again.into()),
                Err(why) => SyncOutcome::Conflict { versions, unmerged: Some(why.to_string()) },
            };
            self.problems.insert(path, outcome);
        }
        Ok(())
    }

    /// Settles a conflict at a change's own path, where the source has `theirs`.
    async fn rebase(
        &mut self,
        change: &Staged,
        theirs: Option<&str>,
        resolution: Resolution,
    ) -> Result<()> {
        let path = &change.path;
        let mount = self.workspace.mounts().published(path).ok_or(Errno::ReadOnly)?;
        let base = theirs.map_or(Base::Absent, |version| Base::File(version.to_owned()));
        if change.keeps_bytes() && change.inode.as_ref().is_some_and(|it| it.content.borrowed) {
            let stat = self.present_file(path, "the source has deleted it").await?;
            self.record(|op| carry_over(op, change, path, &stat))?;
        } else if resolution == Resolution::Ours {
            self.record(|op| rebase_entry(op, path, base.clone()))?;
        } else if change.appended_to().is_some() && is_published_in_part(self.workspace, change)? {
            return Err(refuse("another workspace has published some of its lines already"));
        } else if change.appended_to().is_some() && mount.can.in_place {
            // The lines go after whatever the file has when they are published.
            theirs.ok_or_else(|| refuse("the source has deleted it"))?;
            self.record(|op| note_unread(op, path, &change.entry.base))?;
        } else {
            let merged = merge(self.workspace, change, theirs).await?;
            let mark = self.record(|op| stage_merge(op, change, &base, &merged))?;
            if let Some(approved) = &mut self.approved {
                approved.add_merged(path, mark);
            }
        }
        match resolution {
            Resolution::Merge => self.merged.insert(path.clone()),
            _ => self.overruled.insert(path.clone()),
        };
        Ok(())
    }

    /// Settles the conflict of a moved file that has changed under its old name.
    async fn rebase_origin(&mut self, change: &Staged, resolution: Resolution) -> Result<()> {
        const GONE: &str =
            "the file that it was moved from has changed, and its old bytes are gone";
        let inode = change.inode.as_ref().ok_or_else(moved_on)?;
        let find_origin = |op: &mut Operation<'_>| {
            Ok((staging::left_behind(op, inode)?, op.tx.lender(&inode.content)?))
        };
        let (left, lender) = self.workspace.read(find_origin).await?;
        let (origin, _) = left.ok_or_else(|| Errno::Stale.because(GONE))?;
        if resolution == Resolution::Ours && lender.is_none() {
            let theirs = self.workspace.sources.version_live(&origin).await?;
            let base = theirs.map_or(Base::Absent, Base::File);
            self.record(|op| rebase_entry(op, &origin, base.clone()))?;
            self.overruled.insert(origin);
            return Ok(());
        }
        if !inode.content.borrowed {
            return Err(refuse("it was moved and rewritten here, and changed under its old name"));
        }
        // Only its name was changed here, so the version that is there now is moved.
        let stat = self.present_file(&origin, GONE).await?;
        self.record(|op| carry_over(op, change, &origin, &stat))
    }

    async fn present_file(&self, path: &str, otherwise: &str) -> Result<Stat> {
        let stat = self.workspace.sources.stat_live(path).await?;
        let is_usable = |it: &Stat| it.is_file() && it.size.is_some() && it.version.is_some();
        stat.filter(is_usable).ok_or_else(|| Errno::Stale.because(otherwise))
    }
}

/// The inode of a change, unless someone has written to it since the change was loaded.
fn unchanged_inode(op: &Operation<'_>, change: &Staged) -> Result<Inode> {
    let entry = op.overlay.entry(&change.path)?.ok_or_else(moved_on)?;
    let now = changes::load(op, change.path.clone(), entry)?.inode;
    let stamp = change.inode.as_ref().map(|inode| inode.stamp);
    now.filter(|inode| Some(inode.stamp) == stamp).ok_or_else(moved_on)
}

/// Notes that the change at a path now carries bytes that the workspace has not read.
fn note_unread(op: &mut Operation<'_>, path: &str, known: &Base) -> Result<()> {
    let mut entry = op.overlay.entry(path)?.ok_or_else(moved_on)?;
    knowledge::note_unread(op, path, known)?;
    entry.known_before = knowledge::known(op, path)?;
    op.set_entry(path, entry)
}

fn rebase_entry(op: &mut Operation<'_>, path: &str, base: Base) -> Result<()> {
    let mut entry = op.overlay.entry(path)?.ok_or_else(moved_on)?;
    entry.rebase(base);
    // A file that was staged as new has asked for no mode, unless it has an unusual one.
    if matches!(entry.names, Some((_, Kind::File))) {
        entry.source_mode.get_or_insert(Stat::of(Kind::File).mode);
    }
    op.set_entry(path, entry)
}

/// Applies a change of name, mode or time to the file that a source now has at `path`.
fn carry_over(op: &mut Operation<'_>, change: &Staged, path: &str, stat: &Stat) -> Result<()> {
    let mut inode = unchanged_inode(op, change)?;
    following::point_at(op, &mut inode, path, stat)?;
    staging::save(op, inode)?;
    let known = op.overlay.entry(path)?.ok_or_else(moved_on)?.base;
    rebase_entry(op, path, Base::of(stat))?;
    note_unread(op, path, &known)
}

fn stage_merge(
    op: &mut Operation<'_>,
    change: &Staged,
    base: &Base,
    merged: &Merged,
) -> Result<Mark> {
    let mut inode = unchanged_inode(op, change)?;
    let theirs = op.tx.new_content(&merged.theirs)?;
    if merged.is_append {
        let version = base.version().unwrap_or_default().to_owned();
        inode.appended = Some(Appended { version, size: theirs.size });
        staging::fill(op, &mut inode, op.tx.write_content(theirs, theirs.size, &merged.ours)?)?;
    } else {
        staging::fill(op, &mut inode, op.tx.new_content(&merged.ours)?)?;
    }
    let mark = Some((inode.id, inode.stamp));
    staging::save(op, inode)?;
    let mut entry = op.overlay.entry(&change.path)?.ok_or_else(moved_on)?;
    entry.rebase(base.clone());
    entry.original = (theirs.size < MAX_ORIGINAL).then_some(theirs);
    op.set_entry(&change.path, entry)?;
    note_unread(op, &change.path, &change.entry.base)?;
    Ok(mark)
}
