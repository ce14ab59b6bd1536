//! `JournalService`.

use std::sync::Arc;

use futures::TryStreamExt;
use mirage_proto::{
    given, time,
    v1::{self, journal_service_server::JournalService},
};
use mirage_types::{
    Errno, JournalEntry, JournalFilter, Result, Right, WorkspaceInfo, WorkspaceOverview,
};
use tonic::Request;

use super::{
    Service,
    call::Call,
    pages::{next_token, page_size},
    rpcs,
    server::{Replies, Reply},
};
use crate::{
    access::reach,
    catalog::lifecycle,
    files::{
        Operation, Workspaces,
        changes::{self, Scope},
        scratch,
    },
    journal::{self, Cursor},
    scripts::watching,
    store::CallId,
};

/// Each workspace of an overview has its changes counted, so its pages are short.
const OVERVIEWS: u64 = 50;

fn messages(entries: Vec<JournalEntry>) -> Vec<v1::JournalEntry> {
    entries.into_iter().map(Into::into).collect()
}

impl Call {
    /// The start of the journal that a filter names, if the caller may read it.
    fn open_journal(&self, filter: Option<v1::JournalFilter>) -> Result<Cursor> {
        let filter: JournalFilter = filter.unwrap_or_default().try_into()?;
        self.caller.require(if filter.workspace.is_some() { Right::Read } else { Right::Admin })?;
        let find =
            |name: &String| reach::find_or_former(&self.workspaces.store, &self.caller, name);
        let owner = filter.workspace.as_ref().map(find).transpose()?;
        Cursor::open(&self.workspaces.journal, owner.map(|owner| owner.id), filter)
    }
}

/// What is going on in a workspace. Its changes can be counted only if its sources can be opened.
async fn overview(workspaces: &Arc<Workspaces>, info: WorkspaceInfo) -> Result<WorkspaceOverview> {
    let count = async {
        let workspace = workspaces.find_internal(&info.id).await?;
        let workspace = scratch::with_ignores(&workspace, &[]).await?;
        workspace.read(|op| Ok(changes::changes(op, &Scope::all())?.len() as u64)).await
    };
    let unsynced = count.await.ok();
    let running = match workspaces.store.read(&info.id.clone().into(), journal::running_scripts) {
        Err(error) if error.is_absent() => Vec::new(),
        running => running?,
    };
    Ok(WorkspaceOverview { unsynced, running, info })
}

#[tonic::async_trait]
impl JournalService for Service {
    type FollowJournalStream = Replies<v1::FollowJournalResponse>;

    async fn list_journal(
        &self,
        request: Request<v1::ListJournalRequest>,
    ) -> Reply<v1::ListJournalResponse> {
        self.handle(rpcs::LIST_JOURNAL, request, async |call, it| {
            let mut cursor = call.open_journal(it.filter)?;
            if !it.page_token.is_empty() {
                let invalid = |_| Errno::Invalid.because("the page token is not the journal's");
                cursor.after = it.page_token.parse().map_err(invalid)?;
            }
            let (entries, has_more) = cursor.page(page_size(it.page_size))?;
            let next_page_token = if has_more { cursor.after.to_string() } else { String::new() };
            Ok(v1::ListJournalResponse { entries: messages(entries), next_page_token })
        })
        .await
    }

    async fn follow_journal(
        &self,
        request: Request<v1::FollowJournalRequest>,
    ) -> Reply<Self::FollowJournalStream> {
        self.handle(rpcs::FOLLOW_JOURNAL, request, async |call, it| {
            let pages = call.open_journal(it.filter)?.follow(call.caller.identity.clone());
            Ok(call.replies(
                pages.map_ok(|page| v1::FollowJournalResponse { entries: messages(page) }),
            ))
        })
        .await
    }

    async fn get_overview(
        &self,
        request: Request<v1::GetOverviewRequest>,
    ) -> Reply<v1::GetOverviewResponse> {
        self.handle(rpcs::GET_OVERVIEW, request, async |call, it| {
            let page = lifecycle::list(
                &self.workspaces,
                &call.caller,
                given(it.tenant),
                &it.page_token,
                OVERVIEWS,
            )?;
            let next_page_token = next_token(&page, OVERVIEWS, |info| &info.id);
            let mut workspaces = Vec::new();
            for info in page {
                workspaces.push(overview(&self.workspaces, info).await?.into());
            }
            // Without authentication there are no other tenants whose reads the figures could tell of.
            let sees_cache = call.caller.is_operator() || call.caller.is_guest();
            let cache = sees_cache.then(|| self.workspaces.cache.overview().into());
            Ok(v1::GetOverviewResponse { workspaces, cache, next_page_token })
        })
        .await
    }

    async fn cancel_exec(
        &self,
        request: Request<v1::CancelExecRequest>,
    ) -> Reply<v1::CancelExecResponse> {
        self.handle(rpcs::CANCEL_EXEC, request, async |call, it| {
            watching::cancel(call.workspace(&it.workspace).await?, CallId(it.id))?;
            Ok(v1::CancelExecResponse {})
        })
        .await
    }

    async fn report_activity(
        &self,
        request: Request<v1::ReportActivityRequest>,
    ) -> Reply<v1::ReportActivityResponse> {
        self.handle(rpcs::REPORT_ACTIVITY, request, async |call, it| {
            let workspace = call.workspace(&it.workspace).await?;
            let period = time::duration(it.period)?.unwrap_or_default();
            let journal = &self.workspaces.journal;
            let note = |op: &mut Operation<'_>| {
                Ok(journal.note_activity(
                    op.tx,
                    &call.context.record,
                    &it.operations,
                    period,
                    &it.label,
                )?)
            };
            workspace.write_idempotent(&it.request_id, note).await?;
            Ok(v1::ReportActivityResponse {})
        })
        .await
    }
}
