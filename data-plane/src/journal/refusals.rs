//! The entries of calls that were refused. A flood of them leaves only a few, and a count.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use mirage_types::{EntryState, Errno, Error, Identity, JournalEntry, Result};
use parking_lot::Mutex;
use quick_cache::sync::Cache;

use super::{
    CallRecord, Journal,
    entries::{clip, made_by, set_error},
    paths,
};
use crate::store::{CallId, WorkspaceId};

/// How many refusals of one tenant in one workspace a replica stores in each period.
const REFUSALS: u64 = 20;
const PERIOD: Duration = Duration::from_secs(60);

const MAX_ACTION: usize = 32;

struct Recent {
    since: Instant,
    stored: u64,
    omitted: u64,
}

/// By tenant and workspace.
pub(super) struct Refusals(Cache<(String, String), Arc<Mutex<Recent>>>);

impl Default for Refusals {
    fn default() -> Self {
        Self(Cache::new(1024))
    }
}

impl Refusals {
    /// How many refusals were left out before this one, unless it is to be left out too.
    fn admit(&self, entry: &JournalEntry) -> Option<u64> {
        let fresh = Recent { since: Instant::now(), stored: 0, omitted: 0 };
        let key = (entry.tenant.clone(), entry.workspace.clone());
        let shared =
            self.0.get_or_insert_with(&key, || Ok::<_, ()>(Arc::new(fresh.into()))).ok()?;
        let mut recent = shared.lock();
        if recent.since.elapsed() > PERIOD {
            recent.since = Instant::now();
            recent.stored = 0;
        }
        if recent.stored == REFUSALS {
            recent.omitted += 1;
            return None;
        }
        recent.stored += 1;
        Some(std::mem::take(&mut recent.omitted))
    }
}

fn is_refusal(error: &Error) -> bool {
    use Errno::{AccessDenied, Again, KeyRejected, NotPermitted, Quota, ReadOnly};
    matches!(error.errno(), AccessDenied | Again | KeyRejected | NotPermitted | Quota | ReadOnly)
}

impl Journal {
    /// Journals a call that got no further than the gate.
    pub(crate) fn note_turned_away(&self, caller: Option<&Identity>, method: &str, error: &Error) {
        let mut entry = caller.map(made_by).unwrap_or_default();
        entry.time = Timestamp::now();
        entry.action = clip(method.rsplit('/').next().unwrap_or_default(), MAX_ACTION);
        self.store_refusal(entry, None, error);
    }

    /// Journals a failure if it is a refusal. `action` names the part of the call that it was for.
    pub(crate) fn note_refusal(&self, call: &CallRecord, action: Option<&str>, error: &Error) {
        if !is_refusal(error) {
            return;
        }
        let mut entry = call.entry();
        if let Some(action) = action {
            action.clone_into(&mut entry.action);
        }
        let notes = call.notes.lock();
        paths::add(&mut entry, notes.named.clone());
        let script = notes.entry.filter(|_| call.is_for_script);
        drop(notes);
        self.store_refusal(entry, script, error);
    }

    fn store_refusal(&self, mut entry: JournalEntry, script: Option<CallId>, error: &Error) {
        let Some(omitted) = self.is_on().then(|| self.refusals.admit(&entry)).flatten() else {
            return;
        };
        entry.omitted = omitted;
        set_error(&mut entry, EntryState::Refused, error);
        let mut store = || -> Result<CallId> {
            if let Some(script) = script {
                let workspace = WorkspaceId::from(entry.workspace.clone());
                if let Some((_, script)) =
                    self.store.read(&workspace, |tx| tx.find_entry(script))?
                {
                    entry.label = script.label;
                    entry.session = script.session;
                }
            }
            self.append(&mut entry)
        };
        if let Err(error) = store() {
            tracing::warn!(workspace = entry.workspace, %error, "a refusal was not journalled");
        }
    }
}
