//! One phase for some changes: planning it, sending it to their sources, and settling the outcomes.

use std::time::Duration;

use futures::{Stream, StreamExt};
use mirage_backend::{Expect, Outcome, Publication};
use mirage_types::{Conflict, Errno, Result, SyncOutcome, SyncResult};
use tokio::time::{Instant, timeout_at};

use super::{
    obstacles::{Obstacle, Obstacles},
    round::by_mount,
    run::Run,
    settle,
    task::{self, Phase, Task},
};
use crate::{
    files::{
        Operation, Workspace,
        content::{self, ContentBatch},
        staging,
    },
    sources::Mount,
    store::{Base, SourceFile, Staged},
};

/// The most outcomes that are settled in one commit, and how long the first of them waits for more.
const SETTLED_AT_ONCE: usize = 512;
const GATHERING: Duration = Duration::from_millis(200);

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
        let mut plan = self.record(|op| self.plan(op, mount, parts, together))?;
        if !plan.borrowed.is_empty() {
            for (path, victim) in &plan.borrowed {
                if let Err(error) = preserve(self.workspace, victim).await {
                    self.fail(path, error);
                }
            }
            // What referred to those files is now put, not copied.
            plan = self.record(|op| self.plan(op, mount, parts, together))?;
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
        op: &Operation<'_>,
        mount: &Mount,
        parts: &[(&Staged, Phase)],
        together: &[&Staged],
    ) -> Result<Plan> {
        let mut plan = Plan::default();
        let mut obstacles = Obstacles::new(self, op, together);
        let contents = ContentBatch::new(self.workspace);
        op.tx
            .load_lenders(parts.iter().flat_map(|(it, _)| &it.inode).map(|inode| &inode.content))?;
        for &(admitted, phase) in parts {
            if self.problems.contains_key(&admitted.path) {
                continue;
            }
            let Some(mut change) = self.with_current_base(op, admitted, phase)? else {
                plan.gone.push(admitted.path.clone());
                continue;
            };
            if let Some(obstacle) = obstacles.find(&change, phase)? {
                plan.obstacles.push((change.path, obstacle));
                continue;
            }
            change.is_rename = phase == Phase::Write && self.can_rename(op, mount, &change)?;
            if change.is_file() && (change.is_rename || change.entry.base != admitted.entry.base) {
                op.tx.note_attempt(&change)?;
            }
            let mut task = task::plan(op, &contents, mount, change, phase)?;
            self.amend(mount, &mut task);
            plan.tasks.push(task);
        }
        let borrowed =
            settle::still_borrowed(op, plan.tasks.iter().filter_map(|task| task.victim.as_ref()))?;
        for task in &plan.tasks {
            if let Some(victim) = task.victim.as_ref().filter(|victim| borrowed.contains(victim)) {
                plan.borrowed.push((task.change.path.clone(), victim.clone()));
            }
        }
        Ok(plan)
    }

    /// A change with the base that the phases before this one have left. `None` is a delete that is done.
    fn with_current_base(
        &self,
        op: &Operation<'_>,
        admitted: &Staged,
        phase: Phase,
    ) -> Result<Option<Staged>> {
        let mut change = admitted.clone();
        if self.vacated.contains(&change.path) && change.inode.is_none() {
            op.tx.drop_attempt(&change.path);
            return Ok(None);
        }
        if self.vacated.contains(&change.path) || (phase != Phase::Remove && change.changes_kind())
        {
            change.entry.rebase(Base::Absent);
            change.entry.source_mode = None;
        } else if change.inode.is_none() && self.has_aliases {
            // A write through another mount may have made this delete a conflict.
            change.entry = op.overlay.entry(&change.path)?.unwrap_or(change.entry);
        }
        Ok(Some(change))
    }

    /// Whether a change is a move within a mount that can be published as a rename. That takes the
    /// old name away, so the change at that name must be part of this round too.
    fn can_rename(&self, op: &Operation<'_>, mount: &Mount, change: &Staged) -> Result<bool> {
        let Some(inode) = change.inode.as_ref().filter(|_| mount.can.in_place) else {
            return Ok(false);
        };
        let Some((origin, left)) = staging::left_behind(op, inode)? else { return Ok(false) };
        Ok(inode.paths.len() == 1
            && left.base.version() == Some(&inode.version)
            && op.mounts.is_in(mount, &origin)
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
        let mut outcomes = self.workspace.sources.publish(mount, batch).fuse();
        let mut appends = Vec::new();
        while !outcomes.is_done() {
            let mut settled = Vec::new();
            for (index, outcome) in next_outcomes(&mut outcomes).await {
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
                    conflicts.push((change, Conflict::new(base, theirs)));
                }
                Outcome::Failed(error)
                    if change.is_rename && error.errno() == Errno::CrossDevice =>
                {
                    self.unrenamable.insert(change.path.clone());
                    let copied = Staged { is_rename: false, ..change.clone() };
                    self.record(|op| op.tx.note_attempt(&copied))?;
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
        self.record(|op| {
            for (task, version) in &done {
                settle::landed(op, mount, task, version.as_ref())?;
            }
            not_made.iter().for_each(|path| op.tx.drop_attempt(path));
            conflicts
                .iter()
                .try_for_each(|(change, conflict)| settle::note_conflict(op, change, conflict))
        })?;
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
        let theirs = self.workspace.sources.version_live(&path).await.unwrap_or_default();
        self.changed_origins.insert(task.change.path.clone());
        Some(Conflict::new(Some(version.clone()), theirs))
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

/// Copies the bytes of a source's file for all that refers to it, before it is replaced or deleted.
async fn preserve(workspace: &Workspace, file: &SourceFile) -> Result<()> {
    match content::copy_of(workspace, file, None).await {
        Ok(body) => workspace.write_now(|op| op.tx.preserve_content(file, &body)),
        // Someone else has replaced it already, which the publication will find too.
        Err(error) if error.errno() == Errno::Stale => Ok(()),
        Err(error) => Err(error),
    }
}

/// The next outcomes: as many as come within a moment of the first, up to what is settled at once.
async fn next_outcomes(
    outcomes: &mut (impl Stream<Item = (usize, Outcome)> + Unpin),
) -> Vec<(usize, Outcome)> {
    let mut gathered = Vec::from_iter(outcomes.next().await);
    let deadline = Instant::now() + GATHERING;
    while gathered.len() < SETTLED_AT_ONCE
        && let Ok(Some(next)) = timeout_at(deadline, outcomes.next()).await
    {
        gathered.push(next);
    }
    gathered
}
