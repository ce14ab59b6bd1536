//! One call, as the journal sees it.
//!
//! A visit is the meter of the call's tasks, so code at any depth finds it with [`Visit::current`].
//! What it has gathered is stored when the last of them lets go, which is before the reply ends.

use std::{any::Any, collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use mirage_backend::meter::{self, Cost, Meter};
use mirage_transport::telemetry::trace_id;
use mirage_types::{
    EntryState, Errno, Error, Identity, JournalEntry, Result, SyncOutcome, SyncResult, Usage,
};
use parking_lot::Mutex;

use super::{
    book::{add_usage, set_error},
    metrics, paths, rows,
    trail::Trail,
};
use crate::{
    DataPlane,
    store::{Sql, now},
};

/// Calls that leave an entry although they stage nothing.
const NOTABLE: [&str; 13] = [
    "AddCustomCommand",
    "AddCustomView",
    "CancelExec",
    "CreateToken",
    "CreateWorkspace",
    "Export",
    "Import",
    "Presign",
    "Refresh",
    "RemoveCustomCommand",
    "RemoveCustomView",
    "RevokeToken",
    "SetSyncPolicy",
];

/// Calls whose changes an entry tells of already.
const SILENT: [&str; 3] = ["Close", "EndExec", "ReportActivity"];

/// A call names at most a source and a target.
const MAX_NAMED: usize = 2;

pub(crate) struct Visit {
    plane: DataPlane,
    identity: Arc<Identity>,
    action: &'static str,
    is_for_script: bool,
    start: Timestamp,
    notes: Mutex<Notes>,
    pub(super) trail: Mutex<Trail>,
}

#[derive(Default)]
struct Notes {
    workspace: String,
    /// The entry that the rest is added to: the call's own, or its script's.
    entry: Option<i64>,
    usage: Usage,
    /// Whether a request has gone over the network. Beside that, a write to the store costs little.
    is_costly: bool,
    is_mutation: bool,
    /// The paths that the caller has named.
    named: BTreeSet<String>,
    published: BTreeSet<String>,
    conflicts: u64,
    /// Whether the call's own entry was written before its work was done.
    is_open: bool,
    failure: Option<Error>,
}

fn is_refusal(error: &Error) -> bool {
    use Errno::{AccessDenied, Again, KeyRejected, NotPermitted, Quota, ReadOnly};
    matches!(error.errno(), AccessDenied | Again | KeyRejected | NotPermitted | Quota | ReadOnly)
}

impl Visit {
    /// For a call of the RPC `action`.
    pub(crate) fn new(
        plane: &DataPlane,
        identity: Arc<Identity>,
        action: &'static str,
        is_for_script: bool,
    ) -> Arc<Self> {
        let (plane, start, notes) = (plane.clone(), Timestamp::now(), Mutex::default());
        Arc::new(Self {
            plane,
            identity,
            action,
            is_for_script,
            start,
            notes,
            trail: Mutex::default(),
        })
    }

    /// The call that this task works for, if the journal is on.
    pub(crate) fn current() -> Option<Arc<Self>> {
        let meter: Arc<dyn Any + Send + Sync> = meter::current()?;
        meter.downcast::<Self>().ok().filter(|visit| visit.plane.journal.is_on())
    }

    /// Does the call's work, and journals how it has ended.
    pub(crate) async fn run<T>(
        self: Arc<Self>,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let result = meter::scope(self.clone(), work).await;
        match &result {
            _ if !self.plane.journal.is_on() => {}
            Err(error) => self.fail(error),
            Ok(_) if NOTABLE.contains(&self.action) => self.open()?,
            Ok(_) => {}
        }
        result
    }

    /// The rest of the current call's work, for another task to do.
    pub(crate) fn carry(
        work: impl Future<Output = Result<()>>,
    ) -> impl Future<Output = Result<()>> {
        meter::carry(async {
            work.await.inspect_err(|error| Self::current().iter().for_each(|it| it.fail(error)))
        })
    }

    /// Notes the workspace that the call has reached.
    pub(crate) fn reach(workspace: &str) {
        Self::current().inspect(|visit| workspace.clone_into(&mut visit.notes.lock().workspace));
    }

    /// Notes the id of the script that the call is made for.
    pub(crate) fn serve(script: i64) {
        Self::current().inspect(|visit| visit.notes.lock().entry = Some(script));
    }

    /// Notes that the call means to change the paths that it names.
    pub(crate) fn intend() {
        Self::current().inspect(|visit| visit.notes.lock().is_mutation = true);
    }

    /// Notes a path that the call names, for an entry that has no change to tell of.
    pub(crate) fn name(path: &str) {
        let Some(visit) = Self::current() else { return };
        let mut notes = visit.notes.lock();
        if (notes.is_mutation || visit.action == "Presign") && notes.named.len() < MAX_NAMED {
            notes.named.insert(mirage_types::path::normalize(path));
        }
    }

    /// An entry for the call as it stands.
    pub(super) fn entry(&self) -> JournalEntry {
        let mut entry = JournalEntry {
            time: self.start,
            workspace: self.notes.lock().workspace.clone(),
            action: self.action.to_owned(),
            trace_id: trace_id().unwrap_or_default(),
            ..rows::made_by(&self.identity)
        };
        entry.duration_us = rows::age(&entry, now());
        entry
    }

    /// Writes a raw call's entry, in the transaction that has changed these paths.
    pub(crate) fn record(sql: &dyn Sql, changed: BTreeSet<String>) -> Result<()> {
        let is_raw = |visit: &Arc<Self>| !visit.is_for_script && !SILENT.contains(&visit.action);
        Self::current().filter(is_raw).map_or(Ok(()), |visit| visit.write(sql, changed))
    }

    fn write(&self, sql: &dyn Sql, changed: BTreeSet<String>) -> Result<()> {
        let mut entry = self.entry();
        paths::add(&mut entry, changed);
        self.notes.lock().entry = Some(rows::append(sql, &mut entry)?);
        Ok(())
    }

    /// Writes the call's entry now, unless it has one.
    fn open(&self) -> Result<()> {
        let notes = self.notes.lock();
        let (has_entry, workspace, named) =
            (notes.entry.is_some(), notes.workspace.clone(), notes.named.clone());
        drop(notes);
        if has_entry {
            return Ok(());
        }
        self.plane.store.write_in(&workspace, |sql| self.write(sql, named.clone()))
    }

    /// Makes sure of an entry before a source is changed.
    pub(crate) fn begin_publishing() -> Result<()> {
        let Some(visit) = Self::current() else { return Ok(()) };
        visit.notes.lock().is_open = !visit.is_for_script;
        visit.open()
    }

    /// Notes what has become of changes at a sync.
    pub(crate) fn publish(results: &[SyncResult]) {
        let visit = Self::current();
        let mut notes = visit.as_ref().map(|visit| visit.notes.lock());
        for SyncResult { path, outcome } in results {
            metrics::count_change(match outcome {
                SyncOutcome::Published | SyncOutcome::Merged => "published",
                SyncOutcome::Dropped => "dropped",
                SyncOutcome::Conflict { .. } => "conflict",
                SyncOutcome::Failed(_) => "failed",
            });
            let Some(notes) = &mut notes else { continue };
            match outcome {
                SyncOutcome::Published | SyncOutcome::Merged => {
                    notes.published.insert(path.clone());
                }
                SyncOutcome::Dropped => {}
                SyncOutcome::Conflict { .. } => notes.conflicts += 1,
                SyncOutcome::Failed(error) => notes.failure = Some(error.clone().about(path)),
            }
        }
    }

    /// Notes that the call has failed. A refusal gets an entry of its own.
    fn fail(&self, error: &Error) {
        let mut notes = self.notes.lock();
        if notes.is_open {
            notes.failure = Some(error.clone());
        } else if is_refusal(error) {
            let (named, script) = (notes.named.clone(), notes.entry);
            drop(notes);
            let mut entry = self.entry();
            set_error(&mut entry, EntryState::Refused, error);
            paths::add(&mut entry, named);
            self.plane.store_refusal(entry, script);
        }
    }
}

impl Meter for Visit {
    fn via(&self) -> String {
        self.trail.lock().header()
    }

    fn add(&self, cost: Cost<'_>) {
        metrics::count_cost(cost);
        let notes = &mut *self.notes.lock();
        match cost {
            Cost::Request(source, operation) => {
                *notes.usage.requests.entry([source, ".", operation].concat()).or_default() += 1;
                notes.is_costly |= source != "local";
            }
            Cost::Read(size) => notes.usage.bytes_read += size,
            Cost::Written(size) => notes.usage.bytes_written += size,
            Cost::Hit => notes.usage.cache_hits += 1,
            Cost::Miss => notes.usage.cache_misses += 1,
        }
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        let notes = std::mem::take(self.notes.get_mut());
        let Some(id) = notes.entry else { return };
        if !notes.is_costly && !notes.is_open && notes.published.is_empty() && notes.conflicts == 0
        {
            if notes.usage != Usage::default() {
                self.plane.defer_costs(notes.workspace, id, &notes.usage);
            }
            return;
        }
        let complete = |entry: &mut JournalEntry| {
            add_usage(&mut entry.usage, &notes.usage);
            paths::add(entry, notes.published.clone());
            entry.published += notes.published.len() as u64;
            entry.conflicts += notes.conflicts;
            if notes.is_open {
                entry.duration_us = rows::age(entry, now());
                notes.failure.iter().for_each(|error| set_error(entry, EntryState::Failed, error));
            }
        };
        let workspace = &notes.workspace;
        let stored = self.plane.store.write_in(workspace, |sql| match notes.is_open {
            false => rows::amend(sql, workspace, id, complete),
            true => rows::find(sql, workspace, id)?.map_or(Ok(()), |(position, mut entry)| {
                complete(&mut entry);
                rows::conclude(sql, position, &entry)
            }),
        });
        if let Err(error) = stored {
            tracing::warn!(workspace, %error, "the end of a call was not journalled");
        }
    }
}
