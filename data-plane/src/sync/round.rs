//! One pass over the changes: each phase is planned, sent and settled before the next.

use std::collections::{BTreeMap, HashSet};

use futures::StreamExt;
use mirage_backend::{Found, Outcome, Publication};
use mirage_types::{Conflict, Errno, Error, Kind, Result, SyncOutcome, SyncResult, path};

use super::{
    Scope, Staged,
    phases::{Phase, Task},
    run::Run,
};
use crate::{
    store::{Base, SourceFile, content, subtree},
    workspace::{Mount, Step, Workspace},
};

/// The most results that are settled in one transaction.
const BATCH: usize = 512;

impl Run<'_> {
    /// Publishes the changes in a scope, and counts them.
    pub(super) async fn round(&mut self, scope: &Scope) -> Result<u64> {
        let doubtful: Vec<_> = self.problems.keys().cloned().collect();
        let mut changes = self
            .record(|step| {
                let mut changes = Vec::new();
                for staged in step.entries(scope, "", usize::MAX)? {
                    match staged.entry.inode() {
                        Some(id) if !staged.is_change() => {
                            step.branch.find_inode(id)?.map_or(Ok(()), |inode| step.tidy(inode))?
                        }
                        _ if doubtful.binary_search(&staged.path).is_ok() => {}
                        _ => changes.push(staged),
                    }
                }
                let is_file = |change: &&Staged| {
                    change.kind().map_or(change.entry.base != Base::Directory, |kind| {
                        kind != Kind::Directory
                    })
                };
                changes.iter().filter(is_file).try_for_each(|change| step.note_attempt(change))?;
                Ok(changes)
            })
            .await?;
        self.total = self.total.max(changes.len() as u64);
        self.tell(Vec::new());
        // Directories are made and removed from the deepest up.
        changes.reverse();
        let mut phases: Vec<_> = changes.iter().map(Phase::of).collect();
        // Whether a directory is empty must be known before its files leave the overlay.
        let workspace = self.workspace;
        let directories: Vec<_> =
            changes.iter().filter(|change| change.kind() == Some(Kind::Directory)).collect();
        let filled: Vec<String> = workspace
            .inspect(|step| {
                let filled = |change: &&Staged| {
                    step.has_staged_below(&change.path)
                        .map(|has| has.then(|| change.path.clone()))
                        .transpose()
                };
                Ok(directories.iter().rev().filter_map(filled).collect::<Result<_>>()?)
            })
            .await?;
        for (mount, due) in by_mount(workspace, changes.iter()) {
            if mount.can.commits {
                self.commit(mount, due, &filled).await?;
            }
        }
        for phase in Phase::ALL {
            let due = changes.iter().zip(&phases).filter(|(change, left)| {
                left.first() == Some(&phase) && !self.problems.contains_key(&change.path)
            });
            for (mount, due) in by_mount(workspace, due.map(|(change, _)| change)) {
                if !mount.can.commits {
                    self.run_phase(mount, phase, due, &filled).await?;
                }
            }
            for (change, left) in changes.iter_mut().zip(&mut phases) {
                if let [first, rest @ ..] = *left
                    && *first == phase
                {
                    (*left, change.entry.base) = (rest, Base::Absent);
                }
            }
        }
        Ok(changes.len() as u64)
    }

    /// Why a change must wait for another that is still staged, if it must. It need not wait for the paths
    /// that are published `together` with it.
    pub(super) fn obstacle(
        &self,
        step: &Step<'_>,
        phase: Phase,
        change: &Staged,
        together: &HashSet<&str>,
    ) -> Result<Option<Error>> {
        let (after, before) = subtree(&change.path);
        let other = match phase {
            // A file that replaces a directory may be waiting for this very delete. Its bytes are preserved.
            Phase::DeleteMoved => step
                .destinations(&change.entry)?
                .into_iter()
                .find(|to| to.entry.base != Base::Directory && !together.contains(to.path.as_str()))
                .map(|to| to.path),
            Phase::RemoveDirectories => {
                self.problems.range(after..before).next().map(|(path, _)| path.clone())
            }
            _ => path::ancestors(&change.path)
                .skip(1)
                .find(|above| self.problems.contains_key(*above))
                .map(str::to_owned),
        };
        Ok(other.map(|other| {
            Errno::Busy.because(format_args!("it waits for {other}, which is not published"))
        }))
    }

    async fn run_phase(
        &mut self,
        mount: &Mount,
        phase: Phase,
        due: Vec<&Staged>,
        filled: &[String],
    ) -> Result<()> {
        let workspace = self.workspace;
        let this = &*self;
        let plan = |step: &Step<'_>, change: &Staged| -> Result<(Result<Task>, bool)> {
            if let Some(error) = this.obstacle(step, phase, change, &HashSet::new())? {
                return Ok((Err(error), false));
            }
            let mut task = workspace.task(step, mount, change, phase.removes())?;
            // On an object store, only an empty directory needs a marker.
            if phase == Phase::MakeDirectories
                && !mount.can.attributes
                && filled.binary_search(&change.path).is_ok()
            {
                task.publication = None;
            }
            let is_borrowed =
                task.victim.as_ref().map_or(Ok(false), |victim| step.is_borrowed(victim))?;
            Ok((Ok(task), is_borrowed))
        };
        let plan_all = |step: &mut Step<'_>| {
            Ok(due.iter().map(|change| plan(step, change)).collect::<Result<Vec<_>>>()?)
        };
        let mut planned = workspace.inspect(plan_all).await?;
        let mut failures = BTreeMap::new();
        if planned.iter().any(|(_, is_borrowed)| *is_borrowed) {
            for (index, (task, _)) in
                planned.iter().enumerate().filter(|(_, (_, is_borrowed))| *is_borrowed)
            {
                if let Some(victim) = task.as_ref().ok().and_then(|task| task.victim.as_ref()) {
                    failures
                        .extend(workspace.preserve(victim).await.err().map(|error| (index, error)));
                }
            }
            // What referred to those files is now put, not copied.
            planned = workspace.inspect(plan_all).await?;
        }
        let (mut sent, mut batch, mut settled) = (Vec::new(), Vec::new(), Vec::new());
        for (index, (change, (task, _))) in due.iter().copied().zip(planned).enumerate() {
            match failures.remove(&index).map_or(task, Err) {
                Err(error) => {
                    drop(self.problems.insert(change.path.clone(), SyncOutcome::Failed(error)))
                }
                Ok(mut task) => {
                    if task.loses_attributes {
                        self.note_loss(mount);
                    }
                    match task.publication.take() {
                        Some(publication) => {
                            batch.push(Publication {
                                repeated: self.repeated.binary_search(&change.path).is_ok(),
                                ..publication
                            });
                            sent.push((change, task));
                        }
                        None => settled.push((change, task)),
                    }
                }
            }
        }
        let unchanged =
            |change: &Staged| Outcome::Done(change.entry.base.version().map(str::to_owned));
        self.settle(
            mount,
            phase,
            settled.iter().map(|(change, task)| (*change, task, unchanged(change))).collect(),
        )
        .await?;
        let mut outcomes = mount.backend.publish(batch).ready_chunks(BATCH);
        while let Some(outcomes) = outcomes.next().await {
            let with_task = |(index, outcome): (usize, Outcome)| {
                sent.get(index).map(|(change, task)| (*change, task, outcome))
            };
            self.settle(mount, phase, outcomes.into_iter().filter_map(with_task).collect()).await?;
        }
        Ok(())
    }

    pub(super) async fn settle(
        &mut self,
        mount: &Mount,
        phase: Phase,
        outcomes: Vec<(&Staged, &Task, Outcome)>,
    ) -> Result<()> {
        let (mut done, mut conflicts) = (Vec::new(), Vec::new());
        for (change, task, outcome) in outcomes {
            match (outcome, &task.lender) {
                (Outcome::Done(version), _) => done.push((change, task, version)),
                (Outcome::Conflict(theirs), _) => {
                    conflicts.push((
                        change,
                        Conflict { base: change.entry.base.version().map(str::to_owned), theirs },
                    ));
                }
                // The file that it was moved from has changed.
                (Outcome::Failed(error), Some(lender)) if error.errno() == Errno::Stale => {
                    let theirs = match mount.backend.lookup(&lender.key).await {
                        Ok(Found::At(stat)) => stat.version,
                        _ => None,
                    };
                    conflicts
                        .push((change, Conflict { base: Some(lender.version.clone()), theirs }));
                }
                (Outcome::Failed(error), _) => {
                    drop(self.problems.insert(change.path.clone(), SyncOutcome::Failed(error)))
                }
            }
        }
        if done.is_empty() && conflicts.is_empty() {
            return Ok(());
        }
        self.record(|step| {
            done.iter().try_for_each(|(change, task, version)| {
                landed(step, mount, change, task, phase.removes(), version.clone())
            })?;
            conflicts.iter().try_for_each(|(change, conflict)| step.note_conflict(change, conflict))
        })
        .await?;
        let conflict = |(change, versions): (&Staged, Conflict)| {
            (change.path.clone(), SyncOutcome::Conflict { versions, unmerged: None })
        };
        self.problems.extend(conflicts.into_iter().map(conflict));
        let finished = done
            .iter()
            .map(|(change, ..)| change)
            .filter(|change| change.inode.is_none() || !phase.removes());
        let result = |change: &&Staged| SyncResult {
            path: change.path.clone(),
            outcome: if self.merged.binary_search(&change.path).is_ok() {
                SyncOutcome::Merged
            } else {
                SyncOutcome::Published
            },
        };
        let results = finished.map(result).collect();
        self.tell(results);
        Ok(())
    }
}

/// Records that a task has been carried out, and has left this version.
pub(super) fn landed(
    step: &mut Step<'_>,
    mount: &Mount,
    change: &Staged,
    task: &Task,
    removed: bool,
    version: Option<String>,
) -> Result<()> {
    // What referred to the old name of a moved file can have the same bytes from its new one.
    if let (Some(lender), Some(version)) = (&task.lender, &version) {
        content::redirect(step.sql, lender, &mount.file(&change.path, version))?;
    }
    if !removed || change.inode.is_none() {
        step.drop_attempt(&change.path)?;
    }
    let kind = change.kind().filter(|_| !removed);
    step.settle(
        change,
        kind.map_or(Base::Absent, |kind| Base::new(kind, version.unwrap_or_default())),
    )
}

pub(super) fn by_mount<'a, 'b>(
    workspace: &'a Workspace,
    changes: impl Iterator<Item = &'b Staged>,
) -> Vec<(&'a Mount, Vec<&'b Staged>)> {
    let mut groups = BTreeMap::<&str, (&Mount, Vec<_>)>::new();
    for (mount, change) in
        changes.filter_map(|change| Some((workspace.table.mount(&change.path)?, change)))
    {
        groups.entry(&mount.prefix).or_insert((mount, Vec::new())).1.push(change);
    }
    groups.into_values().collect()
}

impl Workspace {
    /// Copies the bytes of a source's file for all that refers to it, before it is replaced or deleted.
    pub(super) async fn preserve(&self, file: &SourceFile) -> Result<()> {
        match self.copy_of(file, None).await {
            Ok(body) => {
                self.plane.store.write_in(&self.table.id, |sql| content::preserve(sql, file, &body))
            }
            // Someone else has replaced it already, which the publication will find too.
            Err(error) if error.errno() == Errno::Stale => Ok(()),
            Err(error) => Err(error),
        }
    }
}
