//! What a replica keeps for the journal: its settings, costs not yet stored, and a count of refusals.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use mirage_transport::parse_seconds;
use mirage_types::{EntryState, Error, Identity, JournalEntry, Usage};
use parking_lot::Mutex;
use tokio::{runtime::Handle, task::block_in_place};

use super::rows;
use crate::DataPlane;

/// How long costs may wait to be stored. A write for each would double the time of a cached read.
const DELAY: Duration = Duration::from_millis(250);

/// How many refusals of one tenant in one workspace a replica stores in each period.
const REFUSALS: u64 = 20;
const PERIOD: Duration = Duration::from_secs(60);

const MAX_ERROR: usize = 1024;
const MAX_ACTION: usize = 32;

/// The flags of the journal.
#[derive(Clone, Debug, clap::Args)]
pub struct JournalOptions {
    /// Seconds for which the journal keeps an entry. 0 turns the journal off
    #[arg(long, env = "MIRAGE_JOURNAL_RETENTION", value_name = "SECONDS", value_parser = parse_seconds, default_value = "604800")]
    pub journal_retention: Duration,
    /// Scripts that the journal keeps for one workspace, and as many other calls
    #[arg(long, env = "MIRAGE_JOURNAL_ENTRIES", value_name = "N", default_value = "100000")]
    pub journal_entries: u32,
}

struct Refusals {
    since: Instant,
    stored: u64,
    omitted: u64,
}

pub(crate) struct Journal {
    pub(super) options: JournalOptions,
    /// By workspace and entry.
    waiting: Mutex<HashMap<(String, i64), Usage>>,
    /// Whether a timer is set to store them. A script takes its own when it ends, and leaves the timer.
    is_timed: AtomicBool,
    /// Held while costs are on their way from `waiting` to the store.
    storing: Mutex<()>,
    /// By tenant and workspace.
    refusals: quick_cache::sync::Cache<(String, String), Arc<Mutex<Refusals>>>,
}

pub(super) fn add_usage(total: &mut Usage, more: &Usage) {
    for (kind, count) in &more.requests {
        *total.requests.entry(kind.clone()).or_default() += count;
    }
    total.bytes_read += more.bytes_read;
    total.bytes_written += more.bytes_written;
    total.cache_hits += more.cache_hits;
    total.cache_misses += more.cache_misses;
}

pub(super) fn set_error(entry: &mut JournalEntry, state: EntryState, error: &Error) {
    (entry.state, entry.error) = (state, rows::clip(&error.to_string(), MAX_ERROR));
}

impl Journal {
    pub(crate) fn new(options: JournalOptions) -> Self {
        let (waiting, is_timed, storing) = Default::default();
        Self { options, waiting, is_timed, storing, refusals: quick_cache::sync::Cache::new(1024) }
    }

    pub(super) fn is_on(&self) -> bool {
        !self.options.journal_retention.is_zero()
    }

    /// The costs of an entry that this replica has yet to store.
    pub(super) fn take_waiting(&self, workspace: &str, id: i64) -> Usage {
        self.waiting.lock().remove(&(workspace.to_owned(), id)).unwrap_or_default()
    }

    /// How many refusals were left out before this one, unless it is to be left out too.
    fn admit_refusal(&self, entry: &JournalEntry) -> Option<u64> {
        let fresh = Refusals { since: Instant::now(), stored: 0, omitted: 0 };
        let key = (entry.tenant.clone(), entry.workspace.clone());
        let shared = self.refusals.get_or_insert_with(&key, || Ok::<_, ()>(Arc::new(fresh.into())));
        let shared = shared.ok()?;
        let mut recent = shared.lock();
        if recent.since.elapsed() > PERIOD {
            (recent.since, recent.stored) = (Instant::now(), 0);
        }
        if recent.stored == REFUSALS {
            recent.omitted += 1;
            return None;
        }
        recent.stored += 1;
        Some(std::mem::take(&mut recent.omitted))
    }
}

impl DataPlane {
    /// Adds costs to an entry soon.
    pub(super) fn defer_costs(&self, workspace: String, id: i64, usage: &Usage) {
        add_usage(self.journal.waiting.lock().entry((workspace, id)).or_default(), usage);
        if let Ok(runtime) = Handle::try_current()
            && !self.journal.is_timed.swap(true, SeqCst)
        {
            let plane = self.downgrade();
            runtime.spawn(async move {
                tokio::time::sleep(DELAY).await;
                if let Some(plane) = plane() {
                    plane.journal.is_timed.store(false, SeqCst);
                    plane.store_costs();
                }
            });
        }
    }

    /// Stores the costs that wait.
    pub(super) fn store_costs(&self) {
        let _storing = block_in_place(|| self.journal.storing.lock());
        let waiting = std::mem::take(&mut *self.journal.waiting.lock());
        for ((workspace, id), usage) in waiting {
            let add = |entry: &mut JournalEntry| add_usage(&mut entry.usage, &usage);
            if let Err(error) =
                self.store.write_in(&workspace, |sql| rows::amend(sql, &workspace, id, add))
            {
                tracing::warn!(workspace, %error, "costs were not journalled");
            }
        }
    }

    /// Journals the refusal of a call that got no further than the gate, and gives the error back.
    pub(crate) fn turn_away(&self, caller: Option<&Identity>, method: &str, error: Error) -> Error {
        let action = rows::clip(method.rsplit('/').next().unwrap_or_default(), MAX_ACTION);
        let mut entry = caller.map_or_else(JournalEntry::default, rows::made_by);
        (entry.time, entry.action) = (jiff::Timestamp::now(), action);
        set_error(&mut entry, EntryState::Refused, &error);
        self.store_refusal(entry, None);
        error
    }

    /// Stores a refusal, unless there have been too many. `script` is the entry of the one refused.
    pub(super) fn store_refusal(&self, mut entry: JournalEntry, script: Option<i64>) {
        let admitted = self.journal.is_on().then(|| self.journal.admit_refusal(&entry));
        let Some(omitted) = admitted.flatten() else { return };
        let workspace = entry.workspace.clone();
        entry.omitted = omitted;
        let stored = self.store.write_in(&workspace, |sql| {
            if let Some((_, script)) =
                script.map_or(Ok(None), |id| rows::find(sql, &workspace, id))?
            {
                (entry.label, entry.session) = (script.label, script.session);
            }
            rows::append(sql, &mut entry)
        });
        if let Err(error) = stored {
            tracing::warn!(workspace, %error, "a refusal was not journalled");
        }
    }
}
