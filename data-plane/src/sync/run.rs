//! One sync, from the lock to the flush.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use mirage_types::{Errno, Error, Resolution, Result, SyncOutcome, SyncPolicy, SyncResult};

use crate::{
    journal::Visit,
    store::{Lock, PUBLICATION},
    workspace::{Mount, Step, Workspace},
};

/// What a sync has done since it last said.
#[derive(Default)]
pub(crate) struct Progress {
    pub(crate) results: Vec<SyncResult>,
    pub(crate) warnings: Vec<String>,
    pub(crate) total: u64,
}

type Report<'a> = Box<dyn FnMut(Progress) + Send + Sync + 'a>;

pub(super) struct Run<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) lock: Lock,
    report: Report<'a>,
    /// The id of the script that asked for the sync.
    pub(super) own_script: Option<String>,
    /// Whether the policy `immediate` asked for it.
    pub(super) is_write_through: bool,
    /// Whether conflicts are to be resolved after this round, and another then run.
    pub(super) will_resolve: bool,
    /// Whether two mounts may show one file.
    pub(super) has_aliases: bool,
    pub(super) total: u64,
    /// What mounts could not keep.
    warnings: Vec<String>,

    /// The paths that are still staged, and why. They are reported last, as a resolution may mend them.
    pub(super) problems: BTreeMap<String, SyncOutcome>,
    /// Those of them that only wait for a file to be closed, or a script to end.
    pub(super) held: BTreeSet<String>,
    /// The other scripts that they wait for.
    pub(super) holders: BTreeSet<String>,
    /// Those of them that only the caller's own script has open.
    pub(super) own_open_files: HashSet<String>,
    /// Those of them that are in conflict because of the file that they were moved from.
    pub(super) changed_origins: HashSet<String>,

    /// The paths at which an earlier sync was cut off.
    pub(super) repeated: HashSet<String>,
    /// The paths whose conflict was settled by a merge, and by ours.
    pub(super) merged: HashSet<String>,
    pub(super) overruled: HashSet<String>,
    /// The moves that must be published as copies.
    pub(super) unrenamable: HashSet<String>,
    /// The inodes that have been written.
    pub(super) arrived_inodes: HashSet<i64>,

    /// The paths of this round: all, those that it has sent, those that it has written, those whose
    /// file it has renamed, and the directories that hold something staged.
    pub(super) admitted: HashSet<String>,
    pub(super) sent: HashSet<String>,
    pub(super) arrived: HashSet<String>,
    pub(super) vacated: HashSet<String>,
    pub(super) filled: HashSet<String>,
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
                    _ => return step.existing_scope(paths),
                };
                Err(Errno::NotPermitted.because(why).into())
            })
            .await?;
        let unscripted = self.unscripted();
        let mut run = Run::begin(&unscripted, self.exec.clone(), Box::new(report)).await?;
        run.will_resolve = resolution != Resolution::Report;
        run.record(|step| scope.tops().iter().try_for_each(|top| step.forget_listings(top)))
            .await?;
        run.recover().await?;
        run.round(&scope).await?;
        run.outwait_holders().await?;
        if resolution != Resolution::Report {
            run.resolve_all(resolution).await?;
        }
        run.finish().map(drop)
    }

    /// The workspace without its script. What has been published must be settled even if the script
    /// runs out of time.
    pub(super) fn unscripted(&self) -> Self {
        Self { exec: None, ..self.clone() }
    }
}

impl<'a> Run<'a> {
    /// Waits for the workspace's lock, in order to publish.
    pub(super) async fn begin(
        workspace: &'a Workspace,
        own_script: Option<String>,
        report: Report<'a>,
    ) -> Result<Self> {
        let run = Self::lock(workspace, report).await?;
        Visit::begin_publishing()?;
        Ok(Self { own_script, ..run })
    }

    /// Waits for the workspace's lock.
    pub(super) async fn lock(workspace: &'a Workspace, report: Report<'a>) -> Result<Self> {
        let table = &workspace.table;
        Ok(Self {
            workspace,
            lock: workspace.plane.store.lock(&table.id).await?,
            report,
            own_script: None,
            is_write_through: false,
            will_resolve: false,
            has_aliases: table.mounts.iter().any(|mount| !table.aliases(&mount.prefix).is_empty()),
            total: 0,
            warnings: Vec::new(),
            problems: BTreeMap::new(),
            held: BTreeSet::new(),
            holders: BTreeSet::new(),
            own_open_files: HashSet::new(),
            changed_origins: HashSet::new(),
            repeated: HashSet::new(),
            merged: HashSet::new(),
            overruled: HashSet::new(),
            unrenamable: HashSet::new(),
            arrived_inodes: HashSet::new(),
            admitted: HashSet::new(),
            sent: HashSet::new(),
            arrived: HashSet::new(),
            vacated: HashSet::new(),
            filled: HashSet::new(),
        })
    }

    /// Makes what was settled outlast a loss of power, and reports and returns what is still staged.
    pub(super) fn finish(mut self) -> Result<Vec<SyncResult>> {
        if self.total > 0 {
            self.workspace.plane.store.flush()?;
        }
        let mut results = Vec::new();
        for (path, outcome) in self.problems {
            let result = SyncResult { path, outcome };
            // A script that sends its output to a file may still sync the rest of its work.
            if self.own_open_files.contains(&result.path) {
                self.warnings.extend(result.problem());
            } else {
                results.push(result);
            }
        }
        Visit::publish(&results);
        (self.report)(Progress {
            results: results.clone(),
            warnings: self.warnings,
            total: self.total,
        });
        Ok(results)
    }

    pub(super) fn fail(&mut self, path: &str, error: Error) {
        self.problems.insert(path.to_owned(), SyncOutcome::Failed(error));
    }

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
        &self,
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
