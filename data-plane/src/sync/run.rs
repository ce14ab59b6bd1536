//! One sync, from the lock to the flush.

use std::collections::BTreeMap;

use mirage_types::{Errno, Kind, Resolution, Result, SyncOutcome, SyncPolicy, SyncResult};

use super::Scope;
use crate::{
    journal::Visit,
    store::{Base, Lock, PUBLICATION},
    workspace::{Mount, Step, Workspace},
};

/// What a sync has done since it last said.
#[derive(Default)]
pub(crate) struct Progress {
    pub(crate) results: Vec<SyncResult>,
    pub(crate) warnings: Vec<String>,
    pub(crate) total: u64,
}

pub(super) struct Run<'a> {
    pub(super) workspace: &'a Workspace,
    lock: Lock,
    report: &'a mut (dyn FnMut(Progress) + Send + Sync),
    pub(super) total: u64,
    /// The paths that are still staged, and why. They are reported last, as a resolution may mend them.
    pub(super) problems: BTreeMap<String, SyncOutcome>,
    /// The paths whose content a merge has made, in order.
    pub(super) merged: Vec<String>,
    /// The paths at which an earlier sync was cut off, in order.
    pub(super) repeated: Vec<String>,
    /// Whether conflicts are to be resolved after this round, and another then run.
    pub(super) will_resolve: bool,
    /// What mounts could not keep.
    warnings: Vec<String>,
}

impl Workspace {
    /// Publishes the changes at or below `paths`, or all of them.
    pub(crate) async fn sync(
        &self,
        paths: &[String],
        resolution: Resolution,
        report: &mut (dyn FnMut(Progress) + Send + Sync),
    ) -> Result<()> {
        let scope = self
            .inspect(|step| {
                let why = match step.policy {
                    SyncPolicy::Manual if self.exec.is_some() => {
                        "under the policy manual, a script may not sync"
                    }
                    SyncPolicy::Manual if self.is_tool => {
                        "under the policy manual, a tool may not sync"
                    }
                    _ if step.isolated => "an atomic or dry-run script may not sync",
                    _ => return step.scope(paths),
                };
                Err(Errno::NotPermitted.because(why).into())
            })
            .await?;
        self.publish(scope, resolution, report).await
    }

    /// Publishes what a mutation has touched, for the policy `immediate`. An open file waits for its close.
    pub(crate) async fn write_through(&self, paths: Vec<String>) -> Result<()> {
        let ready = self
            .inspect(|step| {
                let mut ready = Vec::new();
                for change in step.changes(&Scope::Paths(paths.clone()))? {
                    // A commit cannot hold an empty directory, which would be gone before it is filled.
                    if change.kind() == Some(Kind::Directory)
                        && change.entry.base == Base::Absent
                        && step.table.mount(&change.path).is_some_and(|mount| mount.can.commits)
                    {
                        continue;
                    }
                    let inodes =
                        [change.entry.inode(), change.entry.moved_to].into_iter().flatten();
                    if !inodes
                        .map(|id| step.is_being_written(id))
                        .collect::<Result<Vec<_>>>()?
                        .contains(&true)
                    {
                        ready.push(change.path);
                    }
                }
                Ok(ready)
            })
            .await?;
        let mut failure = None;
        if !ready.is_empty() {
            let mut keep_first = |progress: Progress| {
                let problem = progress.results.into_iter().find_map(|result| {
                    let errno = if let SyncOutcome::Failed(error) = &result.outcome {
                        error.errno()
                    } else {
                        Errno::Stale
                    };
                    result
                        .problem()
                        .map(|line| errno.because(format_args!("staged but not published: {line}")))
                });
                failure = failure.take().or(problem);
            };
            self.publish(Scope::Paths(ready), Resolution::Report, &mut keep_first).await?;
        }
        failure.map_or(Ok(()), Err)
    }

    async fn publish(
        &self,
        scope: Scope,
        resolution: Resolution,
        report: &mut (dyn FnMut(Progress) + Send + Sync),
    ) -> Result<()> {
        let lock = self.plane.store.lock(&self.table.id).await?;
        Visit::begin_publishing()?;
        // What has been published must be settled even if the script runs out of time.
        let workspace = &Self { exec: None, ..self.clone() };
        let (problems, merged, repeated, warnings) = Default::default();
        let will_resolve = resolution != Resolution::Report;
        let mut run = Run {
            workspace,
            lock,
            report,
            total: 0,
            problems,
            merged,
            repeated,
            will_resolve,
            warnings,
        };
        run.recover().await?;
        run.total = run.round(&scope).await?;
        if will_resolve && run.resolve(resolution).await? {
            run.will_resolve = false;
            // What waited for a path in conflict can now go too.
            let is_mended =
                |outcome: &SyncOutcome| !matches!(outcome, SyncOutcome::Conflict { .. });
            let again = run
                .problems
                .extract_if(.., |_, outcome| is_mended(outcome))
                .map(|(path, _)| path)
                .collect();
            run.recover().await?;
            run.round(&Scope::Paths(again)).await?;
        }
        if run.total > 0 {
            self.plane.store.flush()?;
        }
        let warnings = std::mem::take(&mut run.warnings);
        let problems = std::mem::take(&mut run.problems)
            .into_iter()
            .map(|(path, outcome)| SyncResult { path, outcome });
        let results: Vec<_> = problems.collect();
        Visit::publish(&results);
        (run.report)(Progress { results, warnings, total: run.total });
        Ok(())
    }
}

impl Run<'_> {
    /// Warns, once for each mount, of what its source could not keep.
    pub(super) fn note_loss(&mut self, mount: &Mount) {
        let what = match mount.can.commits {
            true => "git keeps no times, no empty directories and no modes but 644 and 755",
            false => "the source keeps no modes or times",
        };
        let warning = format!("{}: {what}, so they were not published", mount.prefix);
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub(super) fn tell(&mut self, results: Vec<SyncResult>) {
        Visit::publish(&results);
        (self.report)(Progress { results, warnings: Vec::new(), total: self.total });
    }

    /// Runs a transaction whose rows are the sync's own.
    pub(super) async fn record<T>(
        &mut self,
        mut work: impl FnMut(&mut Step<'_>) -> Result<T>,
    ) -> Result<T> {
        let with_epoch = |step: &mut Step<'_>| {
            self.lock.confirm(step.sql)?;
            step.call = Some(PUBLICATION);
            let answer = work(step)?;
            if step.branch.revision().is_some() {
                step.next_epoch()?;
            }
            Ok(answer)
        };
        self.workspace.update(with_epoch).await
    }
}
