//! Entries as rows. A workspace's rows are in the order in which its calls ended.

use mirage_types::{EntryState, Identity, JournalEntry, Result};

use crate::store::{Json, Sql, json, now, params};

/// Each class has its own bound, so that a flood of one does not push out the others.
pub(super) const SCRIPT: &str = "script";
pub(super) const CALL: &str = "call";
pub(super) const REFUSAL: &str = "refusal";

/// The action of a script's entry.
pub(super) const EXEC: &str = "Exec";

/// Stores an entry at a position that this transaction has drawn, which is never below its id.
pub(super) fn insert(sql: &dyn Sql, position: i64, entry: &JournalEntry) -> Result<()> {
    let class = match entry.state {
        EntryState::Refused => REFUSAL,
        _ if entry.action == EXEC => SCRIPT,
        _ => CALL,
    };
    let statement = "INSERT INTO journal VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
    sql.execute(statement, params![entry.workspace, position, entry.id, now(), class, json(entry)?])
        .map(drop)
}

/// Stores a new entry, and gives its id.
pub(super) fn append(sql: &dyn Sql, entry: &mut JournalEntry) -> Result<i64> {
    entry.id = sql.next_id()?;
    insert(sql, entry.id, entry).map(|()| entry.id)
}

/// An entry and its position, unless retention has taken it.
pub(super) fn find(sql: &dyn Sql, workspace: &str, id: i64) -> Result<Option<(i64, JournalEntry)>> {
    let statement =
        "SELECT position, record FROM journal WHERE workspace = ?1 AND position >= ?2 AND id = ?2
                     ORDER BY position LIMIT 1";
    Ok(sql.row(statement, params![workspace, id])?.map(|(position, Json(entry))| (position, entry)))
}

/// Changes an entry where it is.
pub(super) fn amend(
    sql: &dyn Sql,
    workspace: &str,
    id: i64,
    change: impl FnOnce(&mut JournalEntry),
) -> Result<()> {
    let Some((position, mut entry)) = find(sql, workspace, id)? else { return Ok(()) };
    change(&mut entry);
    let statement = "UPDATE journal SET record = ?3 WHERE workspace = ?1 AND position = ?2";
    sql.execute(statement, params![workspace, position, json(&entry)?]).map(drop)
}

/// Moves an entry to the end, where those who follow the journal will see it again.
pub(super) fn conclude(sql: &dyn Sql, position: i64, entry: &JournalEntry) -> Result<()> {
    let statement = "DELETE FROM journal WHERE workspace = ?1 AND position = ?2";
    sql.execute(statement, params![entry.workspace, position])?;
    insert(sql, sql.next_id()?, entry)
}

/// An entry with only its caller.
pub(super) fn made_by(caller: &Identity) -> JournalEntry {
    JournalEntry {
        tenant: caller.tenant.clone(),
        agent: caller.agent.clone(),
        token_id: caller.id.clone(),
        ..JournalEntry::default()
    }
}

/// The microseconds from an entry's start to `time`.
pub(super) fn age(entry: &JournalEntry, time: i64) -> u64 {
    (time - entry.time.as_microsecond()).try_into().unwrap_or(0)
}

/// At most `bytes` of a caller's text.
pub(super) fn clip(text: &str, bytes: usize) -> String {
    text[..text.floor_char_boundary(bytes)].to_owned()
}
