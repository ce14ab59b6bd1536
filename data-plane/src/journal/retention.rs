//! How long entries are kept, which is past the end of their workspace.

use mirage_types::{EntryState, Result};

use super::{Journal, SILENCE, scripts::catch_up};
use crate::store::{CallId, EntryClass, Transaction, micros, now};

/// How many refusals a workspace keeps.
const MAX_REFUSALS: u64 = 1000;

impl Journal {
    /// The time before which entries are dropped.
    fn horizon(&self) -> i64 {
        now().saturating_sub(micros(self.options.journal_retention))
    }

    /// Drops the entries of the workspaces that were deleted before the horizon.
    pub(crate) fn forget_former_workspaces(&self) -> Result<()> {
        if self.is_on() { self.store.forget_former_workspaces(self.horizon()) } else { Ok(()) }
    }
}

/// Drops a workspace's entries that are too old or too many.
pub(crate) fn trim(journal: &Journal, workspace: &str) -> Result<()> {
    if !journal.is_on() {
        return Ok(());
    }
    let most = u64::from(journal.options.journal_entries);
    for (class, most) in
        [(EntryClass::Script, most), (EntryClass::Call, most), (EntryClass::Refusal, MAX_REFUSALS)]
    {
        journal.store.trim_journal(workspace, class, journal.horizon(), most)?;
    }
    Ok(())
}

/// Stores what a lost script had done, before collection takes the rows that tell it.
fn settle_lost(tx: &Transaction<'_>, script: CallId) -> Result<()> {
    let Some((position, mut entry)) = tx.find_entry(script)? else { return Ok(()) };
    if entry.state != EntryState::Running {
        return Ok(());
    }
    catch_up(tx, &mut entry, true)?;
    if entry.state == EntryState::Lost { tx.conclude_entry(position, &entry) } else { Ok(()) }
}

/// Closes the entries of lost scripts, and drops the entries that have grown too old.
pub(crate) fn tend(journal: &Journal) -> Result<()> {
    if !journal.is_on() {
        return Ok(());
    }
    let store = &journal.store;
    for (workspace, script) in store.silent_scripts(now() - SILENCE)? {
        match store.write(&workspace, |tx| settle_lost(tx, script)) {
            Err(error) if error.is_absent() => {}
            settled => settled?,
        }
    }
    journal.forget_former_workspaces()?;
    for workspace in store.with_entries_before(journal.horizon())? {
        trim(journal, &workspace)?;
    }
    trim(journal, "")
}
