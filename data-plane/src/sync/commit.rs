//! Publishing to a source that takes a whole sync as one commit.
//!
//! Such a source refuses a batch as a whole. So the paths that it names are set aside, with what
//! depends on them, and the rest is offered again. Only the last offer makes a commit.

use std::collections::HashSet;

use futures::StreamExt;
use mirage_backend::{Outcome, Publication};
use mirage_types::{Errno, Kind, Result, SyncOutcome};

use super::{
    Staged,
    phases::{Phase, Task},
    run::Run,
};
use crate::{
    store::Base,
    workspace::{Mount, Step},
};

/// One phase of one change, with the base that the phases before it leave.
struct Part {
    phase: Phase,
    change: Staged,
    task: Task,
}

fn is_called_off(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Failed(error) if error.errno() == Errno::Cancelled)
}

impl Run<'_> {
    /// Publishes all of a mount's changes. `filled` has the directories that hold a staged file.
    pub(super) async fn commit(
        &mut self,
        mount: &Mount,
        mut due: Vec<&Staged>,
        filled: &[String],
    ) -> Result<()> {
        loop {
            due.retain(|change| !self.problems.contains_key(&change.path));
            let known = self.problems.len();
            let parts = self.prepare(mount, &due).await?;
            if self.problems.len() > known {
                continue;
            }
            let outcomes = self.offer(mount, &parts).await;
            let is_refused = outcomes.iter().any(is_called_off);
            for phase in Phase::ALL {
                let settled = parts.iter().zip(&outcomes).filter(|(part, outcome)| {
                    let is_done = matches!(outcome, Outcome::Done(_));
                    part.phase == phase && !is_called_off(outcome) && !(is_refused && is_done)
                });
                let settled = settled.map(|(it, outcome)| (&it.change, &it.task, outcome.clone()));
                self.settle(mount, phase, settled.collect()).await?;
            }
            if !is_refused {
                if parts.iter().any(|part| part.loses_something(filled)) {
                    self.note_loss(mount);
                }
                return Ok(());
            }
            let is_conflict = |outcome| matches!(outcome, &Outcome::Conflict(_));
            // What a resolution mends belongs in the same commit as the rest.
            if self.problems.len() == known
                || (self.will_resolve && outcomes.iter().any(is_conflict))
            {
                for change in due {
                    let called_off = SyncOutcome::Failed(Errno::Cancelled.into());
                    self.problems.entry(change.path.clone()).or_insert(called_off);
                }
                return Ok(());
            }
        }
    }

    /// Plans the changes, and notes a problem for each that cannot go now.
    async fn prepare(&mut self, mount: &Mount, due: &[&Staged]) -> Result<Vec<Part>> {
        let workspace = self.workspace;
        let together: HashSet<&str> = due.iter().map(|change| change.path.as_str()).collect();
        let mut preserved = HashSet::new();
        loop {
            let plan = |step: &mut Step<'_>| {
                let (mut parts, mut waiting, mut borrowed) = (Vec::new(), Vec::new(), Vec::new());
                for &change in due {
                    let mut change = change.clone();
                    for &phase in Phase::of(&change) {
                        if let Some(error) = self.obstacle(step, phase, &change, &together)? {
                            waiting.push((change.path.clone(), SyncOutcome::Failed(error)));
                        }
                        let task = workspace.task(step, mount, &change, phase.removes())?;
                        if let Some(victim) =
                            task.victim.as_ref().filter(|it| !preserved.contains(*it))
                            && step.is_borrowed(victim)?
                        {
                            borrowed.push((change.path.clone(), victim.clone()));
                        }
                        parts.push(Part { phase, change: change.clone(), task });
                        change.entry.base = Base::Absent;
                    }
                }
                Ok((parts, waiting, borrowed))
            };
            let (parts, waiting, borrowed) = workspace.inspect(plan).await?;
            if borrowed.is_empty() || !waiting.is_empty() {
                self.problems.extend(waiting);
                return Ok(parts);
            }
            for (path, victim) in borrowed {
                if let Err(error) = workspace.preserve(&victim).await {
                    self.problems.insert(path, SyncOutcome::Failed(error));
                }
                preserved.insert(victim);
            }
        }
    }

    /// The outcome of each part.
    async fn offer(&self, mount: &Mount, parts: &[Part]) -> Vec<Outcome> {
        let publication = |(index, part): (usize, &Part)| {
            let repeated = self.repeated.binary_search(&part.change.path).is_ok();
            Some((index, Publication { repeated, ..part.task.publication.clone()? }))
        };
        let (sent, batch): (Vec<_>, Vec<_>) =
            parts.iter().enumerate().filter_map(publication).unzip();
        let unchanged = |part: &Part| match part.task.publication {
            Some(_) => Outcome::Failed(Errno::Io.because("the source gave no outcome")),
            None => Outcome::Done(part.change.entry.base.version().map(str::to_owned)),
        };
        let mut outcomes: Vec<_> = parts.iter().map(unchanged).collect();
        let mut replies = mount.backend.publish(batch);
        while let Some((index, outcome)) = replies.next().await {
            if let Some(slot) = sent.get(index).and_then(|&index| outcomes.get_mut(index)) {
                *slot = outcome;
            }
        }
        outcomes
    }
}

impl Part {
    /// Whether it has a time, a mode or an empty directory that a commit cannot keep.
    fn loses_something(&self, filled: &[String]) -> bool {
        let Staged { path, entry, inode } = &self.change;
        inode.as_ref().is_some_and(|inode| match inode.kind {
            _ if inode.dated => true,
            Kind::Directory => entry.base != Base::Directory && filled.binary_search(path).is_err(),
            Kind::File => !matches!(inode.mode, 0o644 | 0o755),
            _ => false,
        })
    }
}
