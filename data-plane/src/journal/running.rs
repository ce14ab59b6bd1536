//! A script's entry, from its beginning to its end; whether the script is alive; and cancelling it.
//!
//! All of it goes through the store, since the command plane and the operator may each be talking to
//! any replica.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use mirage_types::{EntryState, Errno, Error, JournalEntry, Result, Usage};

use super::{
    Visit,
    book::{add_usage, set_error},
    mask::mask,
    paths, rows,
};
use crate::{
    DataPlane,
    store::{Branch, Sql, now, params},
    workspace::Workspace,
};

/// How many microseconds pass before a sign of life is worth a write.
const PULSE: i64 = 4_000_000;

/// After how many microseconds without one a script counts as lost.
pub(crate) const SILENCE: i64 = 15_000_000;

/// Past this many keys, a file that a script has made is known by its path's key alone.
const FEW_KEYS: usize = 4096;

pub(super) const MAX_LABEL: usize = 128;

/// A caller's label, as it is stored.
pub(crate) fn clip_label(label: &str) -> String {
    rows::clip(label, MAX_LABEL).replace('\0', "")
}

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
    pub(crate) report: &'a Report,
    /// The branch that has its changes, if it made any.
    pub(crate) changed: Option<&'a Branch<'a>>,
    pub(crate) canceller: Option<String>,
    /// Why its changes were dropped.
    pub(crate) failure: Option<&'a Error>,
}

/// The paths that a call has changed on a branch.
fn changed_by(sql: &dyn Sql, branch: &Branch<'_>, call: i64) -> Result<BTreeSet<String>> {
    let statement = "SELECT DISTINCT key FROM overlay WHERE branch = ?1 AND call = ?2";
    let keys: Vec<String> = sql.rows(statement, params![branch.id, call])?;
    let (are_few, mut paths) = (keys.len() <= FEW_KEYS, BTreeSet::new());
    for key in keys {
        match key.strip_prefix('#').and_then(|inode| inode.parse().ok()) {
            None => drop(paths.insert(key)),
            Some(inode) if are_few || inode < call => {
                paths.extend(branch.find_inode(inode)?.into_iter().flat_map(|inode| inode.paths));
            }
            Some(_) => {}
        }
    }
    Ok(paths)
}

/// Brings the entry of a script that has not ended up to date, and its paths too if asked.
pub(super) fn catch_up(sql: &dyn Sql, entry: &mut JournalEntry, with_paths: bool) -> Result<()> {
    let statement =
        "SELECT seen, workspaces.branch FROM execs JOIN workspaces ON workspaces.id = workspace
                     WHERE workspace = ?1 AND call = ?2";
    let Some((seen, branch)) = sql.row(statement, params![entry.workspace, entry.id])? else {
        entry.state = EntryState::Lost;
        return Ok(());
    };
    let is_lost = now() - seen > SILENCE;
    entry.state = if is_lost { EntryState::Lost } else { EntryState::Running };
    entry.duration_us = rows::age(entry, if is_lost { seen } else { now() });
    if with_paths {
        let changed = changed_by(sql, &Branch::load(sql, branch)?, entry.id)?;
        paths::add(entry, changed);
    }
    Ok(())
}

impl Opening {
    /// Writes the entry of the script whose call is `id`.
    pub(crate) fn record(&self, sql: &dyn Sql, id: i64) -> Result<()> {
        let Some(visit) = Visit::current() else { return Ok(()) };
        let script = &self.script[..self.script.len().min(JournalEntry::MAX_SCRIPT)];
        let entry = JournalEntry {
            id,
            action: rows::EXEC.to_owned(),
            state: EntryState::Running,
            script: mask(&String::from_utf8_lossy(script)),
            script_size: self.script_size,
            session: self.session.clone(),
            label: rows::clip(&self.label, MAX_LABEL),
            ..visit.entry()
        };
        rows::insert(sql, id, &entry)
    }
}

impl Workspace {
    /// Completes the entry of the script whose call is `id`. `waiting` keeps the costs that this
    /// takes over, since the transaction may be run again.
    pub(crate) fn close_entry(
        &self,
        sql: &dyn Sql,
        id: i64,
        closing: Closing<'_>,
        waiting: &mut Usage,
    ) -> Result<()> {
        let (journal, workspace) = (&self.plane.journal, &self.table.id);
        let found = if journal.is_on() { rows::find(sql, workspace, id)? } else { None };
        let Some((position, mut entry)) = found else { return Ok(()) };
        add_usage(waiting, &journal.take_waiting(workspace, id));
        add_usage(&mut entry.usage, waiting);
        if let Some(branch) = closing.changed {
            paths::add(&mut entry, changed_by(sql, branch, id)?);
        }
        let Report { exit_code, commands, output_size, cancelled } = closing.report;
        (entry.exit_code, entry.output_size) = (Some(*exit_code), *output_size);
        (entry.operations, entry.duration_us) = (commands.clone(), rows::age(&entry, now()));
        entry.state = EntryState::Done;
        if let Some(error) = closing.failure {
            entry.exit_code = Some(1.max(*exit_code));
            set_error(&mut entry, EntryState::Failed, error);
        } else if let Some(canceller) = closing.canceller.filter(|_| *cancelled) {
            (entry.state, entry.error) =
                (EntryState::Cancelled, format!("cancelled by {canceller}"));
        }
        rows::conclude(sql, position, &entry)
    }

    /// Marks a script for its command plane to stop.
    pub(crate) fn cancel(&self, script: i64) -> Result<()> {
        let id = &self.table.id;
        let statement = "UPDATE execs SET canceller = ?3 WHERE workspace = ?1 AND call = ?2";
        let mark = |sql: &dyn Sql| sql.execute(statement, params![id, script, self.caller.agent]);
        match self.plane.store.write_in(id, mark)? {
            0 => Err(Errno::NotFound.because(format_args!("no script {script} is running there"))),
            _ => Ok(()),
        }
    }
}

impl DataPlane {
    /// Notes that a script in the workspace with this id is alive, and says whether it has been cancelled.
    pub(crate) fn pulse(&self, id: &str, exec: &str) -> Result<bool> {
        let statement = "SELECT seen, asked, canceller FROM execs WHERE id = ?1 AND workspace = ?2";
        let (seen, asked, canceller): (i64, i64, Option<String>) = self
            .store
            .read(|sql| sql.row(statement, params![exec, id]))?
            .ok_or_else(|| Errno::Cancelled.because("the script has ended"))?;
        if asked == 1 || now() - seen > PULSE {
            let statement =
                "UPDATE execs SET seen = ?3, asked = 0 WHERE id = ?1 AND workspace = ?2";
            self.store.write_in(id, |sql| sql.execute(statement, params![exec, id, now()]))?;
        }
        Ok(canceller.is_some())
    }
}
