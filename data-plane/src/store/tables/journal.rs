//! The rows of the journal. Those of a workspace are in the order in which its calls ended.

use mirage_types::{EntryState, JournalEntry, Result};

use super::Owner;
use crate::store::{
    CallId, Revision, Store, Transaction, WorkspaceId,
    database::{Isolation, Json, Param, params},
    json, now,
    rows::Value,
};

const INSERT: &str = "INSERT INTO journal VALUES (?1, ?2, ?3, ?4, ?5, ?6)";

const ROWS: (&str, &str, &str) = ("journal", "workspace, position", "0");

/// The action of a script's entry.
pub(crate) const SCRIPT_ACTION: &str = "Exec";

/// Each class has its own bound, so that a flood of one does not push out the others.
#[derive(Clone, Copy)]
pub(crate) enum EntryClass {
    Script,
    Call,
    Refusal,
}

impl EntryClass {
    fn of(entry: &JournalEntry) -> Self {
        match entry.state {
            EntryState::Refused => Self::Refusal,
            _ if entry.action == SCRIPT_ACTION => Self::Script,
            _ => Self::Call,
        }
    }

    fn stored(self) -> &'static str {
        match self {
            Self::Script => "script",
            Self::Call => "call",
            Self::Refusal => "refusal",
        }
    }
}

/// The entry of a running script, and its position.
#[derive(Clone)]
pub(in crate::store) struct RunningEntry(Revision, Box<JournalEntry>);

impl Value for RunningEntry {
    fn heap_bytes(&self) -> usize {
        size_of::<JournalEntry>() + self.1.script.len()
    }
}

fn row(position: Revision, entry: &JournalEntry) -> Result<Vec<Param>> {
    Ok(params![
        entry.workspace,
        position,
        entry.id,
        now(),
        EntryClass::of(entry).stored(),
        json(entry)?
    ])
}

impl Transaction<'_> {
    /// Whether this replica knows that it has begun a call that still runs.
    pub(crate) fn has_begun_here(&self, id: CallId) -> bool {
        self.state().entries.peek(&id.0.to_string()).is_some()
    }

    fn remember_entry(&self, position: Revision, entry: &JournalEntry) {
        let key = entry.id.to_string();
        let is_running = entry.state == EntryState::Running;
        let id = CallId(entry.id);
        if self.has_begun_here(id) || (is_running && self.is_new(id)) {
            let kept = is_running.then(|| RunningEntry(position, Box::new(entry.clone())));
            self.state().entries.set(&key, kept, self.next_mark());
        }
    }

    /// Stores a new entry, whose id this transaction has drawn.
    pub(crate) fn add_entry(&self, entry: &JournalEntry) -> Result<()> {
        self.write(INSERT, row(Revision(entry.id), entry)?);
        self.remember_entry(Revision(entry.id), entry);
        Ok(())
    }

    /// An entry and its position, unless retention has taken it.
    pub(crate) fn find_entry(&self, id: CallId) -> Result<Option<(Revision, JournalEntry)>> {
        if let Some(RunningEntry(position, entry)) = self.state().entries.peek(&id.0.to_string()) {
            return Ok(Some((*position, (**entry).clone())));
        }
        // A position is never below its entry's id.
        let statement = "SELECT position, record FROM journal WHERE workspace = ?1 AND position >= ?2 AND id = ?2
            ORDER BY position LIMIT 1";
        let row = self.sql.row(statement, params![self.workspace, id])?;
        Ok(row.map(|(position, Json(entry))| (position, entry)))
    }

    /// Changes an entry where it is.
    pub(crate) fn replace_entry(&self, position: Revision, entry: &JournalEntry) -> Result<()> {
        let statement = "UPDATE journal SET record = ?3 WHERE workspace = ?1 AND position = ?2";
        self.write(statement, params![self.workspace, position, json(entry)?]);
        self.remember_entry(position, entry);
        Ok(())
    }

    /// Changes an entry and moves it to the end, where those who follow the journal will see it again.
    pub(crate) fn conclude_entry(&self, position: Revision, entry: &JournalEntry) -> Result<()> {
        self.write(
            "DELETE FROM journal WHERE workspace = ?1 AND position = ?2",
            params![self.workspace, position],
        );
        let position = self.next_id()?;
        self.write(INSERT, row(position, entry)?);
        self.remember_entry(position, entry);
        Ok(())
    }
}

impl Store {
    /// Stores a new entry of a call that has reached no workspace, or one that is deleted. It is given its id.
    pub(crate) fn add_unowned_entry(&self, entry: &mut JournalEntry) -> Result<()> {
        let lowest = self.new_id()?;
        let last =
            "SELECT position FROM journal WHERE workspace = ?1 ORDER BY position DESC LIMIT 1";
        self.transaction(Isolation::Named("journal"), |sql| {
            let last: i64 = sql.row(last, params![entry.workspace])?.unwrap_or(0);
            entry.id = lowest.0.max(last + 1);
            sql.execute(INSERT, row(Revision(entry.id), entry)?).map(drop)
        })
    }

    /// Up to `limit` entries after a position, each with its own.
    pub(crate) fn entries_after(
        &self,
        workspace: &str,
        after: i64,
        limit: u64,
    ) -> Result<Vec<(i64, JournalEntry)>> {
        let statement =
            "SELECT position, record FROM journal WHERE workspace = ?1 AND position > ?2
            ORDER BY position LIMIT ?3";
        let rows = self.sql(|sql| sql.scan(statement, params![workspace, after, limit]))?;
        Ok(rows.into_iter().map(|(position, Json(entry))| (position, entry)).collect())
    }

    /// The deleted workspaces with this id or name that still have entries, from the latest back.
    pub(crate) fn former_owners(&self, name: &str) -> Result<Vec<Owner>> {
        let statement =
            "SELECT id, name, tenant, makers FROM former_workspaces WHERE id = ?1 OR name = ?1
            ORDER BY deleted DESC";
        Ok(self
            .sql(|sql| sql.scan(statement, params![name]))?
            .into_iter()
            .map(Owner::from_row)
            .collect())
    }

    /// Drops the entries of the workspaces that were deleted before a time.
    pub(crate) fn forget_former_workspaces(&self, time: i64) -> Result<()> {
        let statement = "SELECT id FROM former_workspaces WHERE deleted < ?1";
        for id in self.sql(|sql| sql.scan::<WorkspaceId>(statement, params![time]))? {
            self.delete_where(ROWS, "workspace = ?1", params![id])?;
            self.sql(|sql| {
                sql.execute("DELETE FROM former_workspaces WHERE id = ?1", params![id])
            })?;
        }
        Ok(())
    }

    /// The workspaces whose first entry was written before a time.
    pub(crate) fn with_entries_before(&self, time: i64) -> Result<Vec<WorkspaceId>> {
        let statement = "SELECT id FROM workspaces WHERE ?1 > (
            SELECT written FROM journal WHERE workspace = workspaces.id ORDER BY position LIMIT 1)";
        self.sql(|sql| sql.scan(statement, params![time]))
    }

    /// Drops a workspace's entries of a class that were written before a time, or are not among the last
    /// `most`. Those of running scripts stay. It writes only if there are such entries.
    pub(crate) fn trim_journal(
        &self,
        workspace: &str,
        class: EntryClass,
        time: i64,
        most: u64,
    ) -> Result<()> {
        type Position = Option<i64>;

        let bounds = "SELECT
            (SELECT position FROM journal WHERE workspace = ?1 AND class = ?2 ORDER BY position LIMIT 1),
            (SELECT position FROM journal WHERE workspace = ?1 AND written >= ?3 ORDER BY position LIMIT 1),
            (SELECT position FROM journal WHERE workspace = ?1 AND class = ?2 ORDER BY position DESC LIMIT 1 OFFSET ?4),
            (SELECT max(position) FROM journal WHERE workspace = ?1)";
        let row: Option<(Position, Position, Position, Position)> =
            self.sql(|sql| sql.scan(bounds, params![workspace, class.stored(), time, most]))?.pop();
        let Some((Some(first), first_young, last_surplus, Some(last))) = row else { return Ok(()) };
        let first_kept = first_young.unwrap_or(last + 1).max(last_surplus.unwrap_or(0) + 1);
        if first < first_kept {
            let condition = "workspace = ?1 AND class = ?2 AND position < ?3
                AND id NOT IN (SELECT call FROM execs WHERE workspace = ?1)";
            self.delete_where(ROWS, condition, params![workspace, class.stored(), first_kept])?;
        }
        Ok(())
    }
}
