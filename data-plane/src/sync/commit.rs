//! Publishing to a source that takes a whole sync as one commit.
//!
//! Such a source refuses a batch as a whole. So the paths that it names are set aside, with what
//! depends on them, and the rest is offered again. Only the last offer makes a commit.

use futures::StreamExt;
use mirage_backend::Outcome;
use mirage_types::{Errno, Kind, Result, SyncOutcome};

use super::{
    batch::unchanged,
    run::Run,
    task::{Phase, Task},
};
use crate::{
    sources::Mount,
    store::{Base, Staged},
};

fn is_called_off(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Failed(error) if error.errno() == Errno::Cancelled)
}

/// The phases of each change, with what is below a directory before it.
fn parts_of<'a>(due: &[&'a Staged]) -> Vec<(&'a Staged, Phase)> {
    let mut parts = Vec::new();
    for &change in due.iter().rev() {
        if change.removes_base() {
            parts.push((change, Phase::Remove));
        }
        match change.kind() {
            Some(Kind::Directory) => parts.push((change, Phase::FinishDirectory)),
            Some(_) => parts.push((change, Phase::Write)),
            None => {}
        }
    }
    parts
}

impl Run<'_> {
    /// Publishes all of a mount's changes.
    pub(super) async fn commit(&mut self, mount: &Mount, mut due: Vec<&Staged>) -> Result<()> {
        loop {
            due.retain(|change| !self.problems.contains_key(&change.path));
            let known = self.problems.len();
            let tasks = self.prepare(mount, &parts_of(&due), &due).await?;
            if self.problems.len() > known {
                continue;
            }
            let outcomes = self.offer(mount, &tasks).await;
            let is_refused = outcomes.iter().any(is_called_off);
            let has_conflict = outcomes.iter().any(|it| matches!(it, Outcome::Conflict(_)));
            let stands = |(_, outcome): &(&Task, Outcome)| {
                let is_void = is_refused && matches!(outcome, Outcome::Done(_));
                !is_void && !is_called_off(outcome)
            };
            self.settle(mount, tasks.iter().zip(outcomes).filter(stands).collect()).await?;
            if !is_refused {
                if tasks.iter().any(|task| self.loses_something(&task.change)) {
                    self.note_loss(mount);
                }
                return Ok(());
            }
            // What a resolution mends belongs in the same commit as the rest.
            if self.problems.len() == known || (self.will_resolve && has_conflict) {
                for change in due {
                    let called_off = SyncOutcome::Failed(Errno::Cancelled.into());
                    self.problems.entry(change.path.clone()).or_insert(called_off);
                }
                return Ok(());
            }
        }
    }

    /// The outcome of each task.
    async fn offer(&mut self, mount: &Mount, tasks: &[Task]) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        let mut sent = Vec::new();
        let mut batch = Vec::new();
        for (index, task) in tasks.iter().enumerate() {
            let Some(publication) = &task.publication else {
                outcomes.push(unchanged(task));
                continue;
            };
            outcomes.push(Outcome::Failed(Errno::Io.because("the source gave no outcome")));
            sent.push(index);
            batch.push(publication.clone());
            self.sent.insert(task.change.path.clone());
        }
        let mut replies = self.workspace.sources.publish(mount, batch);
        while let Some((index, outcome)) = replies.next().await {
            if let Some(slot) = sent.get(index).and_then(|&index| outcomes.get_mut(index)) {
                *slot = outcome;
            }
        }
        outcomes
    }

    /// Whether a change has a time, a mode or an empty directory that a commit cannot keep.
    fn loses_something(&self, change: &Staged) -> bool {
        let Staged { path, entry, inode, .. } = change;
        inode.as_ref().is_some_and(|inode| match inode.kind {
            _ if inode.dated => true,
            Kind::Directory => entry.base != Base::Directory && !self.filled.contains(path),
            Kind::File => !matches!(inode.mode, 0o644 | 0o755),
            _ => false,
        })
    }
}
