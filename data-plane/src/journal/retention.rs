//! How long entries are kept, which is past the end of their workspace.

use mirage_types::{EntryState, Identity, Result};

use super::{
    Journal, rows,
    running::{SILENCE, catch_up},
};
use crate::{
    DataPlane,
    store::{Json, Sql, micros, now, params},
    workspace::Owner,
};

/// How many refusals a workspace keeps.
const MAX_REFUSALS: u64 = 1000;

/// How many deleted workspaces one transaction forgets.
const BATCH: u64 = 64;

/// The id of the latest deleted workspace with this id or name that the caller could reach.
pub(super) fn find_former(sql: &dyn Sql, caller: &Identity, name: &str) -> Result<Option<String>> {
    let statement =
        "SELECT id, name, tenant, makers FROM former_workspaces WHERE id = ?1 OR name = ?1
                     ORDER BY deleted DESC";
    let rows = sql.rows(statement, params![name])?.into_iter();
    let mut owners =
        rows.map(|(id, name, tenant, Json(makers))| Owner { id, name, tenant, makers });
    Ok(owners.find(|owner| owner.admits(caller)).map(|owner| owner.id))
}

impl Journal {
    /// The time before which entries are dropped.
    fn horizon(&self) -> i64 {
        now().saturating_sub(micros(self.options.journal_retention))
    }

    /// Remembers who may read the entries of a workspace that is about to be deleted.
    pub(crate) fn outlive(&self, sql: &dyn Sql, workspace: &str) -> Result<()> {
        let statement = "INSERT INTO former_workspaces
                         SELECT id, name, tenant, makers, CAST(?2 AS BIGINT) FROM workspaces WHERE id = ?1
                         AND EXISTS (SELECT 1 FROM journal WHERE workspace = ?1)";
        sql.execute(statement, params![workspace, now()])?;
        // Someone who only ever uses `mirage run` has no server to do this. Now and then is enough.
        if workspace.ends_with('0') && self.is_on() {
            self.forget_former(sql)?;
        }
        Ok(())
    }

    /// Drops some of the workspaces that were deleted before the horizon, and says whether there are more.
    fn forget_former(&self, sql: &dyn Sql) -> Result<bool> {
        let statement = "SELECT id FROM former_workspaces WHERE deleted < ?1 LIMIT ?2";
        let old: Vec<String> = sql.rows(statement, params![self.horizon(), BATCH])?;
        for id in &old {
            sql.execute("DELETE FROM journal WHERE workspace = ?1", params![id])?;
            sql.execute("DELETE FROM former_workspaces WHERE id = ?1", params![id])?;
        }
        Ok(old.len() as u64 == BATCH)
    }

    /// Drops a workspace's entries that are too old or too many, but for those of running scripts.
    fn trim(&self, sql: &dyn Sql, workspace: &str) -> Result<()> {
        let drop_before =
            "DELETE FROM journal WHERE workspace = ?1 AND class = ?2 AND position < ?3
                           AND id NOT IN (SELECT call FROM execs WHERE workspace = ?1)";
        let first_young = "SELECT position FROM journal WHERE workspace = ?1 AND written >= ?2 ORDER BY position LIMIT 1";
        let last_surplus = "SELECT position FROM journal WHERE workspace = ?1 AND class = ?2
                            ORDER BY position DESC LIMIT 1 OFFSET ?3";
        let young = sql.row(first_young, params![workspace, self.horizon()])?.unwrap_or(i64::MAX);
        let most = u64::from(self.options.journal_entries);
        for (class, most) in
            [(rows::SCRIPT, most), (rows::CALL, most), (rows::REFUSAL, MAX_REFUSALS)]
        {
            let surplus: i64 = sql.row(last_surplus, params![workspace, class, most])?.unwrap_or(0);
            sql.execute(drop_before, params![workspace, class, young.max(surplus + 1)])?;
        }
        Ok(())
    }
}

/// Stores what a lost script had done, before collection takes the rows that tell it.
fn settle_lost(sql: &dyn Sql, workspace: &str, id: i64) -> Result<()> {
    let found =
        rows::find(sql, workspace, id)?.filter(|found| found.1.state == EntryState::Running);
    let Some((position, mut entry)) = found else { return Ok(()) };
    catch_up(sql, &mut entry, true)?;
    if entry.state == EntryState::Lost { rows::conclude(sql, position, &entry) } else { Ok(()) }
}

impl DataPlane {
    /// Closes the entries of lost scripts, and drops those that retention no longer covers.
    pub(crate) fn tend_journal(&self) -> Result<()> {
        let (store, journal) = (&self.store, &self.journal);
        if !journal.is_on() {
            return Ok(());
        }
        let silent = "SELECT workspace, call FROM execs WHERE seen < ?1";
        for (workspace, id) in
            store.read(|sql| sql.rows::<(String, i64)>(silent, params![now() - SILENCE]))?
        {
            store.write_in(&workspace, |sql| settle_lost(sql, &workspace, id))?;
        }
        while store.write(|sql| journal.forget_former(sql))? {}
        let live = "SELECT id FROM workspaces UNION ALL SELECT ''";
        for workspace in store.read(|sql| sql.rows::<String>(live, &[]))? {
            store.write_in(&workspace, |sql| journal.trim(sql, &workspace))?;
        }
        Ok(())
    }
}
