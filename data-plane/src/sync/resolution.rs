//! Settling conflicts as the user asks: by ours, by theirs, or by a merge.
//!
//! Ours and a merge only move a change's base to the source's present version. The change is then
//! published like any other, so yet another outside write is yet another conflict.

use std::collections::HashSet;

use mirage_types::{
    Conflict, Errno, Error, Kind, Resolution, Result, Stat, SyncOutcome, SyncResult,
};

use super::{Scope, Staged, merge::Merged, run::Run};
use crate::{
    store::{Appended, Base, Inode, MAX_ORIGINAL, Record, content},
    workspace::Step,
};

fn refuse(why: &str) -> Error {
    Errno::Unsupported.because(why)
}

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
                    && tried.insert(path.clone())
                {
                    conflicts.push((path.clone(), versions.clone()));
                }
            }
            if conflicts.is_empty() {
                return Ok(());
            }
            if resolution == Resolution::Theirs {
                self.give_way(conflicts.into_iter().map(|(path, _)| path).collect()).await?;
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
    async fn give_way(&mut self, mut paths: Vec<String>) -> Result<()> {
        // As the caller's own step, so that undo can bring the changes back.
        let discard = |step: &mut Step<'_>| {
            let mut changes = step.entries(&Scope::Trees(paths.clone()), "", usize::MAX)?;
            changes.retain(|it| it.inode.is_some() || paths.binary_search(&it.path).is_ok());
            Ok(step.discard_all(&changes)?)
        };
        let deletes = self.workspace.update(discard).await?;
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
            let change = self.workspace.inspect(|step| Ok(step.changes(&scope)?.pop())).await?;
            let Some(change) = change else {
                self.problems.remove(&path);
                continue;
            };
            let rebased = match self.changed_origins.remove(&path) {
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
        let mount = self.workspace.table.published(path).ok_or(Errno::ReadOnly)?;
        let base = theirs.map_or(Base::Absent, |version| Base::File(version.to_owned()));
        if change.keeps_bytes() && change.inode.as_ref().is_some_and(|it| it.content.borrowed) {
            let stat = self.present_file(path, "the source has deleted it").await?;
            self.record(|step| step.carry_over(change, path, &stat)).await?;
        } else if resolution == Resolution::Ours {
            self.record(|step| step.rebase_entry(path, base.clone())).await?;
        } else if change.appended_to().is_some() && mount.can.in_place {
            // The lines go after whatever the file has when they are published.
            theirs.ok_or_else(|| refuse("the source has deleted it"))?;
        } else {
            let merged = self.workspace.merge(change, theirs).await?;
            self.record(|step| step.stage_merge(change, &base, &merged)).await?;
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
        let inspect = |step: &mut Step<'_>| {
            Ok((step.left_behind(inode)?, content::lender(step.sql, &inode.content)?))
        };
        let (left, lender) = self.workspace.inspect(inspect).await?;
        let (origin, _) = left.ok_or_else(|| Errno::Stale.because(GONE))?;
        if resolution == Resolution::Ours && lender.is_none() {
            let theirs = self.workspace.source_version(&origin).await?;
            let base = theirs.map_or(Base::Absent, Base::File);
            self.record(|step| step.rebase_entry(&origin, base.clone())).await?;
            self.overruled.insert(origin);
            return Ok(());
        }
        if !inode.content.borrowed {
            return Err(refuse("it was moved and rewritten here, and changed under its old name"));
        }
        // Only its name was changed here, so the version that is there now is moved.
        let stat = self.present_file(&origin, GONE).await?;
        self.record(|step| step.carry_over(change, &origin, &stat)).await
    }

    async fn present_file(&self, path: &str, otherwise: &str) -> Result<Stat> {
        let stat = self.workspace.source_stat(path).await?;
        let is_usable = |it: &Stat| it.is_file() && it.size.is_some() && it.version.is_some();
        stat.filter(is_usable).ok_or_else(|| Errno::Stale.because(otherwise))
    }
}

impl Step<'_> {
    /// The inode of a change, unless someone has written to it since the change was loaded.
    fn unchanged_inode(&self, change: &Staged) -> Result<Inode> {
        let entry = self.branch.entry(&change.path)?.ok_or_else(moved_on)?;
        let now = self.load(change.path.clone(), entry)?.inode;
        let stamp = change.inode.as_ref().map(|inode| inode.stamp);
        now.filter(|inode| Some(inode.stamp) == stamp).ok_or_else(moved_on)
    }

    fn rebase_entry(&mut self, path: &str, base: Base) -> Result<()> {
        let mut entry = self.branch.entry(path)?.ok_or_else(moved_on)?;
        entry.rebase(base);
        // A file that was staged as new has asked for no mode, unless it has an unusual one.
        if matches!(entry.names, Some((_, Kind::File))) {
            entry.source_mode.get_or_insert(Stat::of(Kind::File).mode);
        }
        self.set(path, &Record::Entry(entry))
    }

    /// Applies a change of name, mode or time to the file that a source now has at `path`.
    fn carry_over(&mut self, change: &Staged, path: &str, stat: &Stat) -> Result<()> {
        let mut inode = self.unchanged_inode(change)?;
        self.point_at(&mut inode, path, stat)?;
        self.save(inode)?;
        self.rebase_entry(path, Base::of(stat))
    }

    fn stage_merge(&mut self, change: &Staged, base: &Base, merged: &Merged) -> Result<()> {
        let mut inode = self.unchanged_inode(change)?;
        let theirs = content::of(self.sql, &merged.theirs)?;
        if merged.is_append {
            let version = base.version().unwrap_or_default().to_owned();
            inode.appended = Some(Appended { version, size: theirs.size });
            self.fill(&mut inode, content::write(self.sql, theirs, theirs.size, &merged.ours)?)?;
        } else {
            self.fill(&mut inode, content::of(self.sql, &merged.ours)?)?;
        }
        self.save(inode)?;
        let mut entry = self.branch.entry(&change.path)?.ok_or_else(moved_on)?;
        entry.rebase(base.clone());
        entry.original = (theirs.size < MAX_ORIGINAL).then_some(theirs);
        self.set(&change.path, &Record::Entry(entry))
    }
}
