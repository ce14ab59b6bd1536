//! A script's entry, from its beginning to its end.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use mirage_types::{EntryState, Error, JournalEntry, Result, Usage};

use super::{
    CallRecord, Journal, clip_label,
    entries::{add_usage, age, clip, set_error},
    mask::mask,
    paths,
};
use crate::store::{CallId, Exec, Key, Overlay, SCRIPT_ACTION, Transaction, now};

/// After how many microseconds without a sign of life a script counts as lost.
pub(crate) const SILENCE: i64 = 15_000_000;

/// Past this many keys, a file that a script has made is known by its path's key alone.
const FEW_KEYS: usize = 1024;

/// How much of a running script an overview shows.
const EXCERPT: usize = 256;

/// What a command plane says of a script that begins.
pub(crate) struct Opening {
    pub(crate) script: Bytes,
    pub(crate) script_size: u64,
    pub(crate) session: String,
    pub(crate) label: String,
}

/// What it says of one that has ended.
pub(crate) struct Report {
    pub(crate) exit_code: u32,
    pub(crate) commands: BTreeMap<String, u64>,
    pub(crate) output_size: u64,
    pub(crate) cancelled: bool,
}

/// A script that ends, as the transaction that ends it knows it.
pub(crate) struct Closing<'a> {
    pub(crate) exec: &'a Exec,
    pub(crate) report: &'a Report,
    /// Its costs that have not been stored.
    pub(crate) costs: &'a Usage,
    /// The branch that has its changes, if it made any.
    pub(crate) changed: Option<&'a Overlay<'a>>,
    /// Why its changes were dropped.
    pub(crate) failure: Option<&'a Error>,
}

/// The paths that a call has changed on a branch.
fn changed_by(overlay: &Overlay<'_>, call: CallId) -> Result<BTreeSet<String>> {
    let keys = overlay.keys_of(call)?;
    let are_few = keys.len() <= FEW_KEYS;
    let mut paths = BTreeSet::new();
    for key in keys {
        match key {
            Key::Path(path) => drop(paths.insert(path)),
            Key::Inode(inode) if are_few || inode.0 < call.0 => {
                paths.extend(overlay.find_inode(inode)?.into_iter().flat_map(|inode| inode.paths));
            }
            Key::Inode(_) | Key::Merged(..) => {}
        }
    }
    Ok(paths)
}

/// Writes the entry of a script that begins.
pub(crate) fn open_script(
    journal: &Journal,
    tx: &Transaction<'_>,
    call: &CallRecord,
    id: CallId,
    opening: &Opening,
) -> Result<()> {
    if !journal.is_on() {
        return Ok(());
    }
    let script = &opening.script[..opening.script.len().min(JournalEntry::MAX_SCRIPT)];
    tx.add_entry(&JournalEntry {
        id: id.0,
        action: SCRIPT_ACTION.to_owned(),
        state: EntryState::Running,
        script: mask(&String::from_utf8_lossy(script)),
        script_size: opening.script_size,
        session: opening.session.clone(),
        label: clip_label(&opening.label),
        ..call.entry()
    })
}

/// Completes the entry of a script that ends.
pub(crate) fn close_script(
    journal: &Journal,
    tx: &Transaction<'_>,
    closing: &Closing<'_>,
) -> Result<()> {
    let Closing { exec, report, costs, changed, failure } = *closing;
    let found = if journal.is_on() { tx.find_entry(exec.call)? } else { None };
    let Some((position, mut entry)) = found else { return Ok(()) };
    add_usage(&mut entry.usage, costs);
    if let Some(overlay) = changed {
        paths::add(&mut entry, changed_by(overlay, exec.call)?);
    }
    entry.state = EntryState::Done;
    entry.exit_code = Some(report.exit_code);
    entry.output_size = report.output_size;
    entry.operations.clone_from(&report.commands);
    entry.duration_us = age(&entry, now());
    if let Some(error) = failure {
        entry.exit_code = Some(report.exit_code.max(1));
        set_error(&mut entry, EntryState::Failed, error);
    } else if let Some(canceller) = exec.canceller.as_ref().filter(|_| report.cancelled) {
        entry.state = EntryState::Cancelled;
        entry.error = format!("cancelled by {canceller}");
    }
    tx.conclude_entry(position, &entry)
}

/// Brings the entry of a script that has not ended up to date, and its paths too if asked.
pub(super) fn catch_up(
    tx: &Transaction<'_>,
    entry: &mut JournalEntry,
    with_paths: bool,
) -> Result<()> {
    let Some(exec) = tx.execs()?.into_iter().find(|exec| exec.call.0 == entry.id) else {
        entry.state = EntryState::Lost;
        return Ok(());
    };
    let is_lost = now() - exec.seen > SILENCE;
    entry.state = if is_lost { EntryState::Lost } else { EntryState::Running };
    entry.duration_us = age(entry, if is_lost { exec.seen } else { now() });
    if with_paths {
        paths::add(entry, changed_by(&Overlay::open(tx, tx.main_branch())?, exec.call)?);
    }
    Ok(())
}

/// The entries of the scripts that run in a workspace, each with the start of its text.
pub(crate) fn running_scripts(tx: &Transaction<'_>) -> Result<Vec<JournalEntry>> {
    let mut running = Vec::new();
    for exec in tx.execs()? {
        let mut entry = match tx.find_entry(exec.call)? {
            Some((_, entry)) => entry,
            // With the journal off, the id is all that is known, and all that cancelling needs.
            None => JournalEntry {
                id: exec.call.0,
                workspace: tx.workspace().to_string(),
                ..Default::default()
            },
        };
        catch_up(tx, &mut entry, false)?;
        if entry.action.is_empty() {
            entry.action = SCRIPT_ACTION.to_owned();
            entry.duration_us = 0;
        }
        entry.script = clip(&entry.script, EXCERPT);
        entry.paths.clear();
        if entry.state == EntryState::Running {
            running.push(entry);
        }
    }
    Ok(running)
}
