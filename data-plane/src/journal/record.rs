//! What the journal gathers of one call while it runs.

use std::collections::BTreeSet;

use jiff::Timestamp;
use mirage_backend::meter::{Cost, Meter};
use mirage_transport::telemetry::trace_id;
use mirage_types::{Error, Identity, JournalEntry, Result, SyncOutcome, SyncResult, Usage, path};
use parking_lot::Mutex;

use super::{entries, metrics, trail::Trail};
use crate::store::{CallId, WorkspaceId, now};

/// When a kind of call has an entry of its own. Any call that is refused has one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Journalled {
    /// If it changes something, unless it is a script's.
    WithChanges,
    /// Whenever it succeeds.
    Always,
    /// Another entry tells of what it changes.
    Never,
}

pub(crate) struct CallRecord {
    pub(super) journalled: Journalled,
    pub(super) is_for_script: bool,
    /// Its caller, its action and its start.
    start: JournalEntry,
    pub(super) notes: Mutex<Notes>,
    trail: Mutex<Trail>,
}

#[derive(Default)]
pub(super) struct Notes {
    pub(super) workspace: Option<WorkspaceId>,
    /// The entry that the rest is added to: the call's own, or its script's.
    pub(super) entry: Option<CallId>,
    /// Its script is likely to end on this replica.
    pub(super) will_end_here: bool,
    pub(super) usage: Usage,
    /// Whether a request has gone over the network. Beside that, a write to the store costs little.
    pub(super) is_costly: bool,
    /// The paths that the caller has named.
    pub(super) named: BTreeSet<String>,
    pub(super) published: BTreeSet<String>,
    pub(super) conflicts: u64,
    /// Whether the call's own entry was written before its work was done.
    pub(super) is_open: bool,
    pub(super) failure: Option<Error>,
}

impl CallRecord {
    /// For a call of the RPC `action`. `via` is what its header says of its way here.
    pub(crate) fn new(
        caller: &Identity,
        action: &str,
        journalled: Journalled,
        is_for_script: bool,
        via: Option<&str>,
    ) -> Self {
        let start = JournalEntry {
            time: Timestamp::now(),
            action: action.to_owned(),
            trace_id: trace_id().unwrap_or_default(),
            ..entries::made_by(caller)
        };
        Self {
            journalled,
            is_for_script,
            start,
            notes: Mutex::default(),
            trail: Mutex::new(Trail::from_header(via)),
        }
    }

    /// For the plane's own work, which has no entry.
    pub(crate) fn internal() -> Self {
        Self::new(&Identity::operator(), "", Journalled::Never, false, None)
    }

    /// Lets the call into a workspace, unless it has passed through that on its way here.
    pub(crate) fn enter(&self, workspace: &WorkspaceId) -> Result<()> {
        self.trail.lock().enter(workspace)?;
        self.reach(workspace);
        Ok(())
    }

    /// Notes the workspace in whose journal the call belongs.
    pub(crate) fn reach(&self, workspace: &WorkspaceId) {
        self.notes.lock().workspace = Some(workspace.clone());
    }

    /// Notes the script that the call is made for.
    pub(crate) fn serve(&self, script: CallId, has_begun_here: bool) {
        let mut notes = self.notes.lock();
        notes.entry = Some(script);
        notes.will_end_here = has_begun_here;
    }

    /// Notes the paths that the call names, for an entry that has no change to tell of.
    pub(crate) fn name<'a>(&self, paths: impl IntoIterator<Item = &'a str>) {
        let paths = paths.into_iter().filter(|path| path::check(path).is_ok());
        self.notes.lock().named = paths.map(path::normalize).collect();
    }

    /// Notes what has become of changes at a sync.
    pub(crate) fn note_results(&self, results: &[SyncResult]) {
        let mut notes = self.notes.lock();
        for SyncResult { path, outcome } in results {
            let counted_as = match outcome {
                SyncOutcome::Published | SyncOutcome::Merged => {
                    notes.published.insert(path.clone());
                    "published"
                }
                SyncOutcome::Dropped => "dropped",
                SyncOutcome::Conflict { .. } => {
                    notes.conflicts += 1;
                    "conflict"
                }
                SyncOutcome::Failed(error) => {
                    notes.failure = Some(error.about(path));
                    "failed"
                }
            };
            metrics::count_change(counted_as);
        }
    }

    /// An entry for the call as it stands.
    pub(super) fn entry(&self) -> JournalEntry {
        let workspace = self.notes.lock().workspace.clone().map(String::from).unwrap_or_default();
        JournalEntry {
            workspace,
            duration_us: entries::age(&self.start, now()),
            ..self.start.clone()
        }
    }
}

impl Meter for CallRecord {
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
