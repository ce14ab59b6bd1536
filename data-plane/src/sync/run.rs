//! One sync, from the lock to the flush.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use mirage_types::{
    Errno, Error, Resolution, Result, SyncOptions, SyncOutcome, SyncPolicy, SyncResult,
};

use super::{
    gate::{self, Approved},
    keeping::Ledger,
};
use crate::{
    files::{Flow, Operation, Workspace, changes::Scope, knowledge, scratch},
    sources::Mount,
    store::{Cause, ExecId, InodeId, Lock, Revision, Staged},
};

/// A publication of more bytes makes older ones give way at once, and not at the next collection.
const PROMPT_EVICTION: u64 = 4 << 20;

/// What a sync has done since it last said.
#[derive(Default)]
pub(crate) struct Progress {
    pub(crate) results: Vec<SyncResult>,
    pub(crate) warnings: Vec<String>,
    pub(crate) total: u64,
    pub(crate) publication: Option<u64>,
    /// The checks that have yet to pass, and the id of the changes in its scope.
    pub(crate) pending_checks: Vec<String>,
    pub(crate) changes_id: String,
}

type Report<'a> = Box<dyn FnMut(Progress) + Send + Sync + 'a>;

pub(super) struct Run<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) lock: Lock,
    pub(super) report: Report<'a>,
    /// The id of the script that asked for the sync.
    pub(super) own_script: Option<ExecId>,
    /// Whether the policy `immediate` asked for it.
    pub(super) is_write_through: bool,
    pub(super) resolution: Resolution,
    /// Whether conflicts are to be resolved after this round, and another then run.
    pub(super) will_resolve: bool,
    /// Whether two mounts may show one file.
    pub(super) has_aliases: bool,
    pub(super) total: u64,
    pub(super) is_dry: bool,
    pub(super) is_all_or_nothing: bool,
    /// If set, it publishes no other changes.
    pub(super) approved: Option<Approved>,
    /// Its publication, unless none are kept.
    pub(super) ledger: Option<Ledger>,
    /// How many rounds it has begun.
    pub(super) rounds: u32,
    /// Whether a change has reached its source.
    has_published: bool,
    /// The calls to services that it is to send after the files, in order.
    pub(super) calls: Vec<Staged>,
    /// The paths that its caller has named one by one, or has approved alone.
    pub(super) named_paths: HashSet<String>,
    /// What mounts could not keep.
    warnings: Vec<String>,

    /// The paths that are still staged, and why. They are reported last, as a resolution may mend them.
    pub(super) problems: BTreeMap<String, SyncOutcome>,
    /// Those of them that only wait for a file to be closed, or a script to end.
    pub(super) held: BTreeSet<String>,
    /// The other scripts that they wait for.
    pub(super) holders: BTreeSet<ExecId>,
    /// Those of them that only the caller's own script has open.
    pub(super) own_open_files: HashSet<String>,
    /// Those of them that are in conflict because of the file that they were moved from.
    pub(super) changed_origins: HashSet<String>,
    /// Those of them that are in conflict with their whole unit.
    pub(super) unmergeable: HashSet<String>,

    /// The paths at which an earlier sync was cut off.
    pub(super) repeated: HashSet<String>,
    /// The paths whose conflict was settled by a merge, and by ours.
    pub(super) merged: HashSet<String>,
    pub(super) overruled: HashSet<String>,
    /// The moves that must be published as copies.
    pub(super) unrenamable: HashSet<String>,
    /// The inodes that have been written.
    pub(super) arrived_inodes: HashSet<InodeId>,

    /// The paths of this round: all, those that it has sent, those that it has written, those whose
    /// file it has renamed, and the directories that hold something staged.
    pub(super) admitted: HashSet<String>,
    pub(super) sent: HashSet<String>,
    pub(super) arrived: HashSet<String>,
    pub(super) vacated: HashSet<String>,
    pub(super) filled: HashSet<String>,
}

/// The scope of a sync, if the caller may make one.
fn allowed_scope(op: &Operation<'_>, paths: &[String]) -> Flow<Scope> {
    let why = match op.tx.policy() {
        SyncPolicy::Manual if op.script.is_some() => {
            "under the policy manual, a script may not sync"
        }
        SyncPolicy::Manual if op.workspace.call.is_tool => {
            "under the policy manual, a tool may not sync"
        }
        _ if op.is_isolated() => "an atomic or dry-run script may not sync",
        _ => return Scope::of_existing(op, paths),
    };
    Err(Errno::NotPermitted.because(why).into())
}

/// Publishes the changes that `options` choose.
pub(crate) async fn sync(
    workspace: &Workspace,
    options: &SyncOptions,
    report: &mut (dyn FnMut(Progress) + Send + Sync),
) -> Result<()> {
    gate::check_options(options)?;
    let resolution = options.resolution;
    let scope = workspace.read(|op| allowed_scope(op, &options.choice.paths)).await?;
    // A delete waits for its script's writes, which may lie outside the scope.
    let workspace = &scratch::with_ignores(workspace, &[]).await?;
    // What has been published must be settled even if the script runs out of time.
    let unscripted = workspace.for_script(None);
    let mut run =
        Run::begin(&unscripted, workspace.exec.clone(), &options.message, Box::new(report)).await?;
    run.resolution = resolution;
    run.will_resolve = resolution != Resolution::Report;
    run.is_dry = options.dry_run;
    run.is_all_or_nothing = options.all_or_nothing;
    run.recover().await?;
    let tops = scope.tops().to_vec();
    run.named_paths.extend(tops.iter().cloned());
    if let [only] = &options.choice.approvals[..] {
        run.named_paths.insert(only.path.clone());
    }
    // Hunks are of the base that was shown. If that has moved on, their approval must turn out stale.
    let has_hunks = options.choice.approvals.iter().any(|approval| !approval.hunks.is_empty());
    if has_hunks {
        run.catch_up().await?;
    }
    let scope = run.pass_gate(scope, options).await?;
    if !has_hunks {
        run.catch_up().await?;
    }
    if !run.is_dry {
        run.record(|op| tops.iter().try_for_each(|top| knowledge::forget_listings(op, top)))?;
    }
    run.round(&scope).await?;
    if !run.is_dry && !run.is_all_or_nothing {
        run.outwait_holders().await?;
    }
    if resolution != Resolution::Report {
        run.resolve_all(resolution).await?;
    }
    Box::pin(run.send_calls()).await;
    run.finish().await.map(drop)
}

impl<'a> Run<'a> {
    /// Waits for the workspace's lock, in order to publish.
    pub(super) async fn begin(
        workspace: &'a Workspace,
        own_script: Option<ExecId>,
        message: &str,
        report: Report<'a>,
    ) -> Result<Self> {
        let (run, id) = Self::lock(workspace, report).await?;
        workspace.shared.journal.begin_publishing(&workspace.call.record)?;
        let ledger =
            workspace.shared.retention.is_on().then(|| Ledger::new(id.into(), workspace, message));
        Ok(Self { own_script, ledger, ..run })
    }

    /// Waits for the workspace's lock. It also gives an id that nothing has.
    pub(super) async fn lock(
        workspace: &'a Workspace,
        report: Report<'a>,
    ) -> Result<(Self, Revision)> {
        let mounts = workspace.mounts();
        let lock = workspace.store().lock(workspace.id()).await?;
        // From here on, an earlier holder that was taken for dead can commit nothing.
        let id = workspace.write_now(|op| {
            op.tx.move_head();
            op.tx.next_id()
        })?;
        let run = Self {
            workspace,
            lock,
            report,
            own_script: None,
            is_write_through: false,
            resolution: Resolution::Report,
            will_resolve: false,
            has_aliases: mounts.iter().any(|mount| !mounts.aliases(&mount.prefix).is_empty()),
            total: 0,
            is_dry: false,
            is_all_or_nothing: false,
            approved: None,
            ledger: None,
            rounds: 0,
            has_published: false,
            calls: Vec::new(),
            named_paths: HashSet::new(),
            warnings: Vec::new(),
            problems: BTreeMap::new(),
            held: BTreeSet::new(),
            holders: BTreeSet::new(),
            own_open_files: HashSet::new(),
            changed_origins: HashSet::new(),
            unmergeable: HashSet::new(),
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
        };
        Ok((run, id))
    }

    /// Makes what was settled outlast a loss of power, and reports and returns what is still staged.
    pub(super) async fn finish(mut self) -> Result<Vec<SyncResult>> {
        Box::pin(self.describe_conflicts()).await?;
        let publication = self.close_ledger().await?;
        if self.total > 0 {
            self.workspace.store().flush()?;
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
        if !self.is_dry {
            self.workspace.call.record.note_results(&results);
        }
        (self.report)(Progress {
            results: results.clone(),
            warnings: self.warnings,
            total: self.total,
            publication,
            ..Progress::default()
        });
        Ok(results)
    }

    /// Takes from its publication what has not been published, and gives the number if anything has.
    async fn close_ledger(&mut self) -> Result<Option<u64>> {
        let Some(Ledger { id, number: Some(number), bytes, .. }) = self.ledger else {
            return Ok(None);
        };
        let store = self.workspace.store();
        if !self.problems.is_empty() || !self.has_published || self.resolution != Resolution::Report
        {
            store.forget_unsent(id, self.workspace.id())?;
        }
        if bytes > PROMPT_EVICTION {
            self.workspace.shared.retention.enforce(store).await?;
        }
        Ok(self.has_published.then_some(number))
    }

    /// Tells the caller now.
    pub(super) fn warn(&mut self, warnings: Vec<String>) {
        if !warnings.is_empty() {
            (self.report)(Progress { warnings, total: self.total, ..Progress::default() });
        }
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
        if !self.is_dry {
            self.has_published |=
                results.iter().any(|result| result.outcome != SyncOutcome::Dropped);
            self.workspace.call.record.note_results(&results);
        }
        (self.report)(Progress { results, total: self.total, ..Progress::default() });
    }

    /// Runs an operation whose rows are the sync's own.
    pub(super) fn record<T>(
        &self,
        mut work: impl FnMut(&mut Operation<'_>) -> Result<T>,
    ) -> Result<T> {
        self.workspace.write_now(|op| {
            op.tx.confirm(&self.lock)?;
            op.cause = Some(Cause::Publication);
            let answer = work(op)?;
            if op.overlay.is_changed()? {
                op.tx.next_epoch()?;
            }
            Ok(answer)
        })
    }
}
