//! Writing the entries of calls, from their start to their end.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use mirage_transport::parse_seconds;
use mirage_types::{EntryState, Errno, Error, JournalEntry, Result, Usage};

use super::{
    CallRecord, Journalled, clip_label,
    costs::Costs,
    entries::{add_usage, age, set_error},
    paths,
    record::Notes,
    refusals::Refusals,
};
use crate::store::{CallId, Store, Transaction, WorkspaceId, now};

const MAX_KINDS: usize = 64;
const MAX_KIND: usize = 32;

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

pub(crate) struct Journal {
    pub(super) store: Store,
    pub(super) options: JournalOptions,
    pub(super) costs: Costs,
    pub(super) refusals: Refusals,
}

impl Journal {
    pub(crate) fn new(store: Store, options: JournalOptions) -> Arc<Self> {
        Arc::new(Self { store, options, costs: Costs::default(), refusals: Refusals::default() })
    }

    pub(crate) fn is_on(&self) -> bool {
        !self.options.journal_retention.is_zero()
    }

    /// Stores a new entry in a commit of its own, and gives its id.
    pub(super) fn append(&self, entry: &mut JournalEntry) -> Result<CallId> {
        if !entry.workspace.is_empty() {
            let workspace = WorkspaceId::from(entry.workspace.clone());
            match self.store.write(&workspace, |tx| add_entry(tx, entry)) {
                Err(error) if error.errno() == Errno::NotFound => {}
                added => return added,
            }
        }
        self.store.add_unowned_entry(entry)?;
        Ok(CallId(entry.id))
    }

    /// Writes a raw call's entry, in the commit that changes these paths. If it is a step of undo,
    /// the entry has that step's id.
    pub(crate) fn note_change(
        &self,
        tx: &Transaction<'_>,
        call: &CallRecord,
        step: Option<CallId>,
        label: &str,
        changed: BTreeSet<String>,
    ) -> Result<()> {
        if !self.is_on() || call.is_for_script || call.journalled == Journalled::Never {
            return Ok(());
        }
        let mut entry = call.entry();
        paths::add(&mut entry, changed);
        let id = match step.filter(|step| step.0 > tx.seen().0) {
            Some(step) => step,
            None => tx.next_id()?,
        };
        entry.id = id.0;
        entry.label = clip_label(label);
        tx.add_entry(&entry)?;
        call.notes.lock().entry = Some(id);
        Ok(())
    }

    /// Writes an entry with a FUSE client's counts.
    pub(crate) fn note_activity(
        &self,
        tx: &Transaction<'_>,
        call: &CallRecord,
        operations: &BTreeMap<String, u64>,
        period: Duration,
        label: &str,
    ) -> Result<()> {
        if operations.len() > MAX_KINDS || operations.keys().any(|kind| kind.len() > MAX_KIND) {
            return Err(Errno::Invalid.because(format_args!(
                "a report has at most {MAX_KINDS} kinds of operation, of {MAX_KIND} bytes each"
            )));
        }
        if !self.is_on() {
            return Ok(());
        }
        let entry = call.entry();
        let too_long = |_| Errno::Invalid.because("the period is too long");
        let mut entry = JournalEntry {
            action: "Fuse".to_owned(),
            time: entry.time.checked_sub(period).map_err(too_long)?,
            duration_us: period.as_micros().try_into().unwrap_or(u64::MAX),
            label: clip_label(label),
            operations: operations.clone(),
            ..entry
        };
        add_entry(tx, &mut entry).map(drop)
    }

    /// Writes the call's entry now, unless it has one.
    pub(crate) fn require_entry(&self, call: &CallRecord) -> Result<()> {
        let named = {
            let notes = call.notes.lock();
            if !self.is_on() || notes.entry.is_some() {
                return Ok(());
            }
            notes.named.clone()
        };
        let mut entry = call.entry();
        paths::add(&mut entry, named);
        let id = self.append(&mut entry)?;
        call.notes.lock().entry = Some(id);
        Ok(())
    }

    /// Makes sure of an entry before a source is changed. It is completed when the call ends.
    pub(crate) fn begin_publishing(&self, call: &CallRecord) -> Result<()> {
        call.notes.lock().is_open = !call.is_for_script;
        self.require_entry(call)
    }

    /// Notes how a call's handler has ended. Its reply may still have to be streamed.
    pub(crate) fn note_outcome(&self, call: &CallRecord, failure: Option<&Error>) -> Result<()> {
        match failure {
            None if call.journalled == Journalled::Always => self.require_entry(call)?,
            None => {}
            Some(error) if call.notes.lock().is_open => {
                call.notes.lock().failure = Some(error.clone())
            }
            Some(error) => self.note_refusal(call, None, error),
        }
        Ok(())
    }

    /// Stores what a call has gathered since this was last called for it.
    pub(crate) fn finish(self: &Arc<Self>, call: &CallRecord) {
        let notes = {
            let mut notes = call.notes.lock();
            let rest = Notes {
                workspace: notes.workspace.clone(),
                entry: notes.entry,
                ..Notes::default()
            };
            std::mem::replace(&mut *notes, rest)
        };
        let (Some(workspace), Some(id), true) = (&notes.workspace, notes.entry, self.is_on())
        else {
            return;
        };
        let has_synced = notes.is_open || !notes.published.is_empty() || notes.conflicts > 0;
        // A script's end takes over the costs that wait.
        if !has_synced && (notes.will_end_here || !notes.is_costly) {
            if notes.usage != Usage::default() {
                self.defer_costs(workspace, id, &notes.usage);
            }
            return;
        }
        let completed = self.store.write(workspace, |tx| complete(tx, id, &notes));
        if let Err(error) = completed {
            tracing::warn!(%workspace, %error, "the end of a call was not journalled");
        }
    }
}

fn add_entry(tx: &Transaction<'_>, entry: &mut JournalEntry) -> Result<CallId> {
    let id: CallId = tx.next_id()?;
    entry.id = id.0;
    tx.add_entry(entry)?;
    Ok(id)
}

fn complete(tx: &Transaction<'_>, id: CallId, notes: &Notes) -> Result<()> {
    let Some((position, mut entry)) = tx.find_entry(id)? else { return Ok(()) };
    add_usage(&mut entry.usage, &notes.usage);
    paths::add(&mut entry, notes.published.clone());
    entry.published += notes.published.len() as u64;
    entry.conflicts += notes.conflicts;
    if !notes.is_open {
        return tx.replace_entry(position, &entry);
    }
    entry.duration_us = age(&entry, now());
    if let Some(error) = &notes.failure {
        set_error(&mut entry, EntryState::Failed, error);
    }
    tx.conclude_entry(position, &entry)
}
