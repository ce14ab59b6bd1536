//! What is going on in a workspace now, and what FUSE clients say of their work.

use std::{collections::BTreeMap, time::Duration};

use mirage_types::{EntryState, Errno, JournalEntry, Result, WorkspaceInfo, WorkspaceOverview};

use super::{
    Visit, rows,
    running::{MAX_LABEL, catch_up},
};
use crate::{
    DataPlane,
    store::{Sql, params},
    sync::Scope,
    workspace::Workspace,
};

/// How much of a running script an overview shows.
const EXCERPT: usize = 256;

const MAX_KINDS: usize = 64;
const MAX_KIND: usize = 32;

fn running(sql: &dyn Sql, workspace: &str) -> Result<Vec<JournalEntry>> {
    let (statement, mut all) =
        ("SELECT call FROM execs WHERE workspace = ?1 ORDER BY call", vec![]);
    for id in sql.rows(statement, params![workspace])? {
        // With the journal off, the id is all that is known, and all that cancelling needs.
        let bare = || JournalEntry { id, workspace: workspace.to_owned(), ..Default::default() };
        let mut entry = rows::find(sql, workspace, id)?.map_or_else(bare, |found| found.1);
        catch_up(sql, &mut entry, false)?;
        if entry.action.is_empty() {
            (entry.action, entry.duration_us) = (rows::EXEC.to_owned(), 0);
        }
        (entry.script, entry.paths) = (rows::clip(&entry.script, EXCERPT), Vec::new());
        all.extend((entry.state == EntryState::Running).then_some(entry));
    }
    Ok(all)
}

impl DataPlane {
    pub(crate) async fn overview(&self, info: WorkspaceInfo) -> Result<WorkspaceOverview> {
        let count = async {
            let workspace = self.workspace(&info.id).await?;
            workspace.inspect(|step| Ok(step.changes(&Scope::all())?.len() as u64)).await
        };
        let unsynced = count.await.ok();
        Ok(WorkspaceOverview {
            unsynced,
            running: self.store.read(|sql| running(sql, &info.id))?,
            info,
        })
    }
}

impl Workspace {
    /// Leaves an entry with a FUSE client's counts.
    pub(crate) async fn report_activity(
        &self,
        operations: BTreeMap<String, u64>,
        period: Duration,
        label: &str,
        request: &str,
    ) -> Result<()> {
        if operations.len() > MAX_KINDS || operations.keys().any(|kind| kind.len() > MAX_KIND) {
            return Err(Errno::Invalid.because(format_args!(
                "a report has at most {MAX_KINDS} kinds of operation, of {MAX_KIND} bytes each"
            )));
        }
        let Some(entry) = Visit::current().map(|visit| visit.entry()) else { return Ok(()) };
        let too_long = |_| Errno::Invalid.because("the period is too long");
        let mut entry = JournalEntry {
            action: "Fuse".to_owned(),
            time: entry.time.checked_sub(period).map_err(too_long)?,
            duration_us: period.as_micros().try_into().unwrap_or(u64::MAX),
            label: rows::clip(label, MAX_LABEL),
            operations,
            ..entry
        };
        self.mutate(request, |step| Ok(rows::append(step.sql, &mut entry).map(drop)?)).await
    }
}
