//! One phase for some changes: planning it, sending it to their sources, and settling the outcomes.

use futures::StreamExt;
use mirage_backend::{Expect, Outcome, Publication};
use mirage_types::{Conflict, Errno, Result, SyncOutcome, SyncResult};

use super::{
    Staged,
    obstacles::{Obstacle, Obstacles},
    round::by_mount,
    run::Run,
    task::{Phase, Task},
};
use crate::{
    store::{Base, SourceFile, content},
    workspace::{Mount, Step, Workspace},
};

/// The most outcomes that are settled in one transaction.
const SETTLED_AT_ONCE: usize = 512;

/// The tasks that can go now, and what keeps the others.
#[derive(Default)]
struct Plan {
    tasks: Vec<Task>,
    obstacles: Vec<(String, Obstacle)>,
    /// Files that a task destroys while something else still refers to their bytes, by its path.
    borrowed: Vec<(String, SourceFile)>,
    /// Deletes that a rename has made already.
    gone: Vec<String>,
}

impl Run<'_> {
    /// Runs a phase for those of `due` that have had no problem. They do not wait for `together`.
    pub(super) async fn run_phase(
        &mut self,
        phase: Phase,
        mut due: Vec<&Staged>,
        together: &[&Staged],
    ) -> Result<()> {
        due.retain(|change| !self.problems.contains_key(&change.path));
        for (mount, due) in by_mount(self.workspace, due) {
            let parts: Vec<_> = due.into_iter().map(|change| (change, phase)).collect();
            let tasks = self.prepare(mount, &parts, together).await?;
            self.send(mount, tasks).await?;
        }
        Ok(())
    }

    /// Plans the parts of a mount's changes, and notes a problem for each that cannot go now.
    pub(super) async fn prepare(
        &mut self,
        mount: &Mount,
        parts: &[(&Staged, Phase)],
        together: &[&Staged],
    ) -> Result<Vec<Task>> {
        let mut plan = self.record(|step| self.plan(step, mount, parts, together)).await?;
        if !plan.borrowed.is_empty() {
            for (path, victim) in &plan.borrowed {
                if let Err(error) = self.workspace.preserve(victim).await {
                    self.fail(path, error);
                }
            }
            // What referred to those files is now put, not copied.
            plan = self.record(|step| self.plan(step, mount, parts, together)).await?;
        }
        for (path, obstacle) in plan.obstacles {
            self.hold(path, obstacle);
        }
        let published = |path| SyncResult { path, outcome: SyncOutcome::Published };
        if !plan.gone.is_empty() {
            self.tell(plan.gone.into_iter().map(published).collect());
        }
        Ok(plan.tasks)
    }

    fn plan(
        &self,
        step: &Step<'_>,
        mount: &Mount,
        parts: &[(&Staged, Phase)],
        together: &[&Staged],
    ) -> Result<Plan> {
        let mut plan = Plan::default();
        let mut obstacles = Obstacles::new(self, step, together);
        for &(admitted, phase) in parts {
            if self.problems.contains_key(&admitted.path) {
                continue;
            }
            let Some(mut change) = self.with_current_base(step, admitted, phase)? else {
                plan.gone.push(admitted.path.clone());
                continue;
            };
            if let Some(obstacle) = obstacles.find(&change, phase)? {
                plan.obstacles.push((change.path, obstacle));
                continue;
            }
            change.is_rename = phase == Phase::Write && self.can_rename(step, mount, &change)?;
            if change.is_file() && (change.is_rename || change.entry.base != admitted.entry.base) {
                step.note_attempt(&change)?;
            }
            let mut task = self.workspace.task(step, mount, change, phase)?;
            self.amend(mount, &mut task);
            if let Some(victim) = &task.victim
                && step.is_borrowed(victim)?
            {
                plan.borrowed.push((task.change.path.clone(), victim.clone()));
            }
            plan.tasks.push(task);
        }
        Ok(plan)
    }

    /// A change with the base that the phases before this one have left. `None` is a delete that is done.
    fn with_current_base(
        &self,
        step: &Step<'_>,
        admitted: &Staged,
        phase: Phase,
    ) -> Result<Option<Staged>> {
        let mut change = admitted.clone();
        if self.vacated.contains(&change.path) && change.inode.is_none() {
            step.drop_attempt(&change.path)?;
            return Ok(None);
        }
        if self.vacated.contains(&change.path) || (phase != Phase::Remove && change.changes_kind())
        {
            change.entry.rebase(Base::Absent);
            change.entry.source_mode = None;
        } else if change.inode.is_none() && self.has_aliases {
            // A write through another mount may have made this delete a conflict.
            change.entry = step.branch.entry(&change.path)?.unwrap_or(change.entry);
        }
        Ok(Some(change))
    }

    /// Whether a change is a move within a mount that can be published as a rename. That takes the
    /// old name away, so the change at that name must be part of this round too.
    fn can_rename(&self, step: &Step<'_>, mount: &Mount, change: &Staged) -> Result<bool> {
        let Some(inode) = change.inode.as_ref().filter(|_| mount.can.in_place) else {
            return Ok(false);
        };
        let Some((origin, left)) = step.left_behind(inode)? else { return Ok(false) };
        Ok(inode.paths.len() == 1
            && left.base.version() == Some(&inode.version)
            && step.table.mount(&origin).is_some_and(|it| it.prefix == mount.prefix)
            && (self.admitted.contains(&origin) || self.held.contains(&origin))
            && !self.unrenamable.contains(&change.path))
    }

    /// Adds to a task what this sync knows of its path.
    fn amend(&self, mount: &Mount, task: &mut Task) {
        let path = &task.change.path;
        // On an object store, only an empty directory needs a marker.
        if task.phase == Phase::FinishDirectory
            && !mount.can.attributes
            && self.filled.contains(path)
        {
            task.publication = None;
        }
        let is_append = task.is_append();
        let Some(publication) = &mut task.publication else { return };
        publication.repeated = self.repeated.contains(path);
        publication.known.is_overruled = self.overruled.contains(path);
        if is_append && self.merged.contains(path) {
            publication.expect = Expect::Anything;
        }
    }

    async fn send(&mut self, mount: &Mount, tasks: Vec<Task>) -> Result<()> {
        if tasks.iter().any(|task| task.loses_attributes) {
            self.note_loss(mount);
        }
        let (sent, needless): (Vec<_>, Vec<_>) =
            tasks.iter().partition(|task| task.publication.is_some());
        self.settle(mount, needless.into_iter().map(|task| (task, unchanged(task))).collect())
            .await?;
        if sent.is_empty() {
            return Ok(());
        }
        self.sent.extend(sent.iter().map(|task| task.change.path.clone()));
        let batch: Vec<Publication> = sent.iter().filter_map(|it| it.publication.clone()).collect();
        let mut outcomes = mount.backend.publish(batch).ready_chunks(SETTLED_AT_ONCE);
        let mut appends = Vec::new();
        while let Some(outcomes) = outcomes.next().await {
            let mut settled = Vec::new();
            for (index, outcome) in outcomes {
                let Some(&task) = sent.get(index) else { continue };
                if task.is_append() && matches!(outcome, Outcome::Done(_)) {
                    appends.push(&task.change);
                }
                settled.push((task, outcome));
            }
            self.settle(mount, settled).await?;
        }
        self.forget_receipts(mount, &appends).await
    }

    pub(super) async fn settle(
        &mut self,
        mount: &Mount,
        outcomes: Vec<(&Task, Outcome)>,
    ) -> Result<()> {
        let mut done = Vec::new();
        let mut conflicts = Vec::new();
        let mut not_made = Vec::new();
        for (task, outcome) in outcomes {
            let change = &task.change;
            if matches!(outcome, Outcome::NotMade(_)) {
                not_made.push(&change.path);
            }
            match outcome {
                Outcome::Done(_) if task.phase == Phase::OpenDirectory => {}
                Outcome::Done(version) => done.push((task, version)),
                Outcome::Conflict(theirs) => {
                    let base = change.entry.base.version().map(str::to_owned);
                    conflicts.push((change, Conflict { base, theirs }));
                }
                Outcome::Failed(error)
                    if change.is_rename && error.errno() == Errno::CrossDevice =>
                {
                    self.unrenamable.insert(change.path.clone());
                    let copied = Staged { is_rename: false, ..change.clone() };
                    self.record(|step| step.note_attempt(&copied)).await?;
                }
                Outcome::Failed(error) | Outcome::NotMade(error) => {
                    match self.lost_bytes(mount, task, &error).await {
                        Some(conflict) => conflicts.push((change, conflict)),
                        None => self.fail(&change.path, error),
                    }
                }
            }
        }
        if done.is_empty() && conflicts.is_empty() && not_made.is_empty() {
            return Ok(());
        }
        self.record(|step| {
            for (task, version) in &done {
                step.landed(mount, task, version.clone())?;
            }
            not_made.iter().try_for_each(|path| step.drop_attempt(path))?;
            conflicts.iter().try_for_each(|(change, conflict)| step.note_conflict(change, conflict))
        })
        .await?;
        for (change, versions) in conflicts {
            let conflict = SyncOutcome::Conflict { versions, unmerged: None };
            self.problems.insert(change.path.clone(), conflict);
        }
        let results = done.into_iter().filter_map(|(task, _)| self.note_done(task)).collect();
        self.tell(results);
        Ok(())
    }

    /// The conflict, if a task failed because the file that it takes its bytes from has changed.
    async fn lost_bytes(
        &mut self,
        mount: &Mount,
        task: &Task,
        error: &mirage_types::Error,
    ) -> Option<Conflict> {
        let inode = task.change.inode.as_ref().filter(|_| error.errno() == Errno::Stale)?;
        let (path, version) = match (&inode.origin, &task.lender) {
            (Some(origin), _) if task.change.is_rename => (origin.clone(), &inode.version),
            (_, Some(lender)) => {
                (mirage_types::path::join(&mount.prefix, &lender.key), &lender.version)
            }
            _ => return None,
        };
        let theirs = self.workspace.source_version(&path).await.unwrap_or_default();
        self.changed_origins.insert(task.change.path.clone());
        Some(Conflict { base: Some(version.clone()), theirs })
    }

    /// Remembers what a task has done, and gives the result if that was the last of its change.
    fn note_done(&mut self, task: &Task) -> Option<SyncResult> {
        let Staged { path, inode, is_rename, .. } = &task.change;
        if let Some(inode) = inode {
            if task.phase == Phase::Remove {
                return None;
            }
            self.arrived.insert(path.clone());
            self.arrived_inodes.insert(inode.id);
            self.vacated.extend(inode.origin.clone().filter(|_| *is_rename));
        }
        let is_merged = self.merged.contains(path);
        let outcome = if is_merged { SyncOutcome::Merged } else { SyncOutcome::Published };
        Some(SyncResult { path: path.clone(), outcome })
    }
}

/// The outcome of a task that asks nothing of its source.
pub(super) fn unchanged(task: &Task) -> Outcome {
    Outcome::Done(task.change.entry.base.version().map(str::to_owned))
}

impl Workspace {
    /// Copies the bytes of a source's file for all that refers to it, before it is replaced or deleted.
    async fn preserve(&self, file: &SourceFile) -> Result<()> {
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
