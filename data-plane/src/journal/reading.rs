//! Listing and following a workspace's entries.

use std::{sync::Arc, time::Duration};

use async_stream::try_stream;
use futures::Stream;
use mirage_types::{EntryState, Errno, Identity, JournalEntry, JournalFilter, Result, path};

use super::{Journal, paths, scripts::catch_up};
use crate::store::{CallId, WorkspaceId};

/// How many rows one query looks at.
const SCAN: u64 = 1000;

/// A page ends once its paths and scripts have this many bytes, to fit a message.
const PAGE_BYTES: usize = 1 << 20;

/// How often a follower looks for new entries, which any replica may have written.
const POLL: Duration = Duration::from_millis(200);

/// A place in one workspace's journal, or in that of the calls which reached none.
pub(crate) struct Cursor {
    journal: Arc<Journal>,
    workspace: Option<WorkspaceId>,
    filter: JournalFilter,
    /// The position of the last row that has been looked at.
    pub(crate) after: i64,
}

impl Cursor {
    pub(crate) fn open(
        journal: &Arc<Journal>,
        workspace: Option<WorkspaceId>,
        mut filter: JournalFilter,
    ) -> Result<Self> {
        if !journal.is_on() {
            return Err(Errno::Unsupported.because("the journal is off: --journal-retention is 0"));
        }
        filter.path = filter.path.map(|given| path::normalize(&path::join("/", &given)));
        Ok(Self { journal: journal.clone(), workspace, filter, after: 0 })
    }

    fn passes(&self, entry: &JournalEntry) -> bool {
        let JournalFilter { agent, path, since, .. } = &self.filter;
        let end = entry.time.as_microsecond().saturating_add_unsigned(entry.duration_us);
        agent.as_ref().is_none_or(|agent| *agent == entry.agent || *agent == entry.label)
            && path.as_ref().is_none_or(|path| paths::touches(entry, path))
            && since.is_none_or(|since| end >= since.as_microsecond())
    }

    /// A script's entry as it is now. `None` if the script has just ended, so that its entry comes later.
    fn current(&self, position: i64, mut entry: JournalEntry) -> Result<Option<JournalEntry>> {
        let Some(workspace) =
            self.workspace.as_ref().filter(|_| entry.state == EntryState::Running)
        else {
            return Ok(Some(entry));
        };
        let caught_up = self.journal.store.read(workspace, |tx| -> Result<_> {
            let found = tx.find_entry(CallId(entry.id))?.filter(|(now_at, _)| now_at.0 == position);
            let Some((_, mut entry)) = found else { return Ok(None) };
            catch_up(tx, &mut entry, true)?;
            Ok(Some(entry))
        });
        if caught_up.as_ref().is_err_and(|error| error.is_absent()) {
            entry.state = EntryState::Lost;
            return Ok(Some(entry));
        }
        caught_up
    }

    /// The next entries, up to `limit`, and whether there may be more.
    pub(crate) fn page(&mut self, limit: u64) -> Result<(Vec<JournalEntry>, bool)> {
        self.journal.store_costs();
        let rows = self.journal.store.entries_after(
            self.workspace.as_deref().unwrap_or_default(),
            self.after,
            SCAN,
        )?;
        let mut has_more = rows.len() as u64 == SCAN;
        let mut entries = Vec::new();
        let mut bytes = 0;
        for (position, entry) in rows {
            if entries.len() as u64 == limit || bytes > PAGE_BYTES {
                return Ok((entries, true));
            }
            match self.current(position, entry)? {
                Some(entry) if self.passes(&entry) => {
                    bytes +=
                        entry.script.len() + entry.paths.iter().map(String::len).sum::<usize>();
                    entries.push(entry);
                }
                Some(_) => {}
                None => has_more = true,
            }
            self.after = position;
        }
        Ok((entries, has_more))
    }

    /// Every page from here on, for as long as the caller's credential works.
    pub(crate) fn follow(
        mut self,
        caller: Arc<Identity>,
    ) -> impl Stream<Item = Result<Vec<JournalEntry>>> {
        try_stream! {
            loop {
                self.journal.store.require_credential(&caller)?;
                let (entries, has_more) = self.page(SCAN)?;
                if !entries.is_empty() {
                    yield entries;
                }
                tokio::time::sleep(if has_more { Duration::ZERO } else { POLL }).await;
            }
        }
    }
}
