//! Listing and following a workspace's entries.

use std::{sync::Arc, time::Duration};

use async_stream::try_stream;
use futures::Stream;
use mirage_types::{EntryState, Errno, Identity, JournalEntry, JournalFilter, Result, Right, path};

use super::{paths, retention::find_former, running::catch_up};
use crate::{
    DataPlane,
    store::{Json, now, params},
    workspace::find_for,
};

/// How many rows one transaction looks at.
const SCAN: u64 = 1000;

/// A page ends once its paths and scripts have this many bytes, to fit a message.
const PAGE_BYTES: usize = 1 << 20;

/// How often a follower looks for new entries, which any replica may have written.
const POLL: Duration = Duration::from_millis(200);

/// A place in one workspace's journal.
pub(crate) struct Cursor {
    plane: DataPlane,
    workspace: String,
    filter: JournalFilter,
    /// The position of the last row that has been looked at.
    pub(crate) after: i64,
}

impl DataPlane {
    /// The start of the journal that a filter names, if the caller may read it.
    pub(crate) fn open_journal(
        &self,
        caller: &Identity,
        mut filter: JournalFilter,
    ) -> Result<Cursor> {
        caller.require(if filter.workspace.is_some() { Right::Read } else { Right::Admin })?;
        let workspace = filter.workspace.as_deref().map_or(Ok(String::new()), |name| {
            self.store.read(|sql| match find_for(sql, caller, name) {
                Err(error) if error.errno() == Errno::NotFound => {
                    find_former(sql, caller, name)?.ok_or(error)
                }
                found => found.map(|owner| owner.id),
            })
        })?;
        if !self.journal.is_on() {
            return Err(Errno::Unsupported.because("the journal is off: --journal-retention is 0"));
        }
        filter.path = filter.path.map(|given| path::normalize(&path::join("/", &given)));
        Ok(Cursor { plane: self.clone(), workspace, filter, after: 0 })
    }
}

impl Cursor {
    fn passes(&self, entry: &JournalEntry) -> bool {
        let JournalFilter { agent, path, since, .. } = &self.filter;
        let end = entry.time.as_microsecond().saturating_add_unsigned(entry.duration_us);
        agent.as_ref().is_none_or(|agent| *agent == entry.agent || *agent == entry.label)
            && path.as_ref().is_none_or(|path| paths::touches(entry, path))
            && since.is_none_or(|since| end >= since.as_microsecond())
    }

    /// The next entries, up to `limit`, and whether there may be more.
    pub(crate) fn page(&mut self, limit: u64) -> Result<(Vec<JournalEntry>, bool)> {
        self.plane.store_costs();
        let statement =
            "SELECT position, record FROM journal WHERE workspace = ?1 AND position > ?2
                         ORDER BY position LIMIT ?3";
        let (entries, after, has_more) = self.plane.store.read(|sql| {
            let rows: Vec<(i64, Json<JournalEntry>)> =
                sql.rows(statement, params![self.workspace, self.after, SCAN])?;
            let is_full = rows.len() as u64 == SCAN;
            let (mut entries, mut after, mut bytes) = (Vec::new(), self.after, 0);
            for (position, Json(mut entry)) in rows {
                if entries.len() as u64 == limit || bytes > PAGE_BYTES {
                    return Ok((entries, after, true));
                }
                after = position;
                if entry.state == EntryState::Running {
                    catch_up(sql, &mut entry, true)?;
                }
                if self.passes(&entry) {
                    bytes +=
                        entry.script.len() + entry.paths.iter().map(String::len).sum::<usize>();
                    entries.push(entry);
                }
            }
            Ok((entries, after, is_full))
        })?;
        self.after = after;
        Ok((entries, has_more))
    }

    /// Every page from here on, for as long as the caller's credential works.
    pub(crate) fn follow(
        mut self,
        caller: Arc<Identity>,
    ) -> impl Stream<Item = Result<Vec<JournalEntry>>> {
        try_stream! {
            loop {
                let revoked = "SELECT 1 FROM tokens WHERE id = ?1 AND revoked <> 0";
                if caller.expires.is_some_and(|end| end.as_microsecond() <= now())
                    || self.plane.store.read(|sql| sql.any(revoked, params![caller.id]))?
                {
                    Err(Errno::KeyRejected.because("the token has expired, or has been revoked"))?;
                }
                let (entries, has_more) = self.page(SCAN)?;
                if !entries.is_empty() {
                    yield entries;
                }
                tokio::time::sleep(if has_more { Duration::ZERO } else { POLL }).await;
            }
        }
    }
}
