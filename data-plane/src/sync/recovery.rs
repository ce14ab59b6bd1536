//! Finding out what became of the writes of a sync that was cut off.
//!
//! Asking also has the source clear away what such a write has left: a temporary file, or an upload.

use std::collections::BTreeMap;

use futures::StreamExt;
use mirage_backend::{Action, Expect, Outcome, Publication};
use mirage_types::{Errno, Error, Result, SyncOutcome};

use super::{
    round::by_mount,
    run::Run,
    settle,
    task::{self, Phase},
};
use crate::{
    files::{Operation, Workspace, content::ContentBatch},
    sources::Mount,
    store::{Lock, Staged},
};

/// A version that no source has. A write that expects it changes nothing, but says whether an earlier
/// attempt at that write arrived.
const NO_VERSION: &str = "none";

/// Waits for the workspace's lock, and settles what a sync that was cut off has left in doubt.
pub(crate) async fn lock_and_recover(workspace: &Workspace) -> Result<Lock> {
    let unscripted = workspace.for_script(None);
    let (mut run, _) = Run::lock(&unscripted, Box::new(drop)).await?;
    Box::pin(run.recover()).await?;
    Ok(run.lock)
}

impl Run<'_> {
    /// Settles the attempts that arrived, and forgets those that did not.
    pub(super) async fn recover(&mut self) -> Result<()> {
        let attempts = self.workspace.read(|op| Ok(op.tx.attempts()?)).await?;
        for (mount, attempts) in by_mount(self.workspace, &attempts) {
            let (mut landed, doubtful): (Vec<_>, Vec<_>) =
                attempts.into_iter().partition(|attempt| attempt.has_landed);
            landed.extend(self.probe(mount, doubtful).await?);
            self.forget_receipts(mount, &landed).await?;
        }
        Ok(())
    }

    /// Asks a source about some attempts, and returns the appends that it has.
    async fn probe<'s>(
        &mut self,
        mount: &Mount,
        attempts: Vec<&'s Staged>,
    ) -> Result<Vec<&'s Staged>> {
        let workspace = self.workspace;
        self.repeated.extend(attempts.iter().map(|attempt| attempt.path.clone()));
        let plan = |op: &mut Operation<'_>| {
            let contents = ContentBatch::new(workspace);
            op.tx.load_lenders(
                attempts.iter().flat_map(|it| &it.inode).map(|inode| &inode.content),
            )?;
            let mut tasks = Vec::new();
            for &attempt in &attempts {
                let phase = if attempt.inode.is_some() { Phase::Write } else { Phase::Remove };
                let task = task::plan(op, &contents, mount, attempt.clone(), phase)?;
                if task.publication.is_some() {
                    tasks.push((attempt, task));
                }
            }
            Ok(tasks)
        };
        let tasks = workspace.read(plan).await?;
        let barred = workspace.read(|op| Ok(barred_among(op, &attempts)?)).await?;
        let probe = |publication: Publication| Publication {
            expect: Expect::Version(NO_VERSION.to_owned()),
            repeated: true,
            ..publication
        };
        let batch = tasks.iter().filter_map(|(_, task)| task.publication.clone()).map(probe);
        let outcomes: Vec<_> = workspace.sources.publish(mount, batch.collect()).collect().await;

        let mut done = Vec::new();
        let mut unknown = BTreeMap::new();
        for (index, outcome) in outcomes {
            let Some((attempt, task)) = tasks.get(index) else { continue };
            match outcome {
                Outcome::Done(version) => done.push((*attempt, task, version)),
                // Any other failure is the source's answer, and it would have refused the write too.
                // But a mount that is no longer allowed has not asked the source.
                Outcome::Failed(error) if is_silence(&error) || barred.contains(&attempt.path) => {
                    unknown.insert(attempt.path.clone(), SyncOutcome::Failed(error));
                }
                Outcome::Conflict(_) | Outcome::Failed(_) | Outcome::NotMade(_) => {}
            }
        }
        self.record(|op| {
            for attempt in attempts.iter().filter(|it| !unknown.contains_key(&it.path)) {
                op.tx.drop_attempt(&attempt.path);
            }
            done.iter().try_for_each(|(_, task, version)| {
                settle::landed(op, mount, task, version.as_ref())
            })
        })?;
        self.problems.extend(unknown);
        let appends = done.into_iter().filter(|(_, task, _)| task.is_append());
        Ok(appends.map(|(attempt, ..)| attempt).collect())
    }

    /// Has a source remove its receipts for appends that are settled, and ends their attempts.
    pub(super) async fn forget_receipts(
        &mut self,
        mount: &Mount,
        appends: &[&Staged],
    ) -> Result<()> {
        if appends.is_empty() {
            return Ok(());
        }
        let forget =
            |change: &&Staged| task::publication(self.workspace, mount, change, Action::Forget);
        let outcomes: Vec<_> = self
            .workspace
            .sources
            .publish(mount, appends.iter().map(forget).collect())
            .collect()
            .await;
        let forgotten = outcomes.iter().filter(|(_, outcome)| matches!(outcome, Outcome::Done(_)));
        let forgotten: Vec<_> = forgotten.filter_map(|(index, _)| appends.get(*index)).collect();
        self.record(|op| {
            forgotten.iter().for_each(|it| op.tx.drop_attempt(&it.path));
            Ok(())
        })
    }
}

/// The paths of those attempts that are still staged, and that may no longer be changed.
fn barred_among(op: &Operation<'_>, attempts: &[&Staged]) -> Result<Vec<String>> {
    let mut barred = Vec::new();
    for Staged { path, .. } in attempts {
        if op.mounts.writable(path).is_err() && op.overlay.entry(path)?.is_some() {
            barred.push(path.clone());
        }
    }
    Ok(barred)
}

/// Whether a failure leaves it unknown what the source holds.
fn is_silence(error: &Error) -> bool {
    matches!(
        error.errno(),
        Errno::Unreachable | Errno::TimedOut | Errno::Io | Errno::Again | Errno::Busy
    )
}
