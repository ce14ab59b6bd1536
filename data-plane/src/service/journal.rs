//! `JournalService`.

use futures::TryStreamExt;
use mirage_proto::{
    given, time,
    v1::{self, journal_service_server::JournalService},
};
use mirage_types::{Errno, JournalEntry, Right};
use tonic::Request;

use super::{
    call::{Replies, Reply, next_token, page_size},
    streams::replies,
};
use crate::DataPlane;

/// Each workspace of an overview has its changes counted, so its pages are short.
const OVERVIEWS: u64 = 50;

fn messages(entries: Vec<JournalEntry>) -> Vec<v1::JournalEntry> {
    entries.into_iter().map(Into::into).collect()
}

#[tonic::async_trait]
impl JournalService for DataPlane {
    type FollowJournalStream = Replies<v1::FollowJournalResponse>;

    async fn list_journal(
        &self,
        request: Request<v1::ListJournalRequest>,
    ) -> Reply<v1::ListJournalResponse> {
        self.handle(request, async |call, it| {
            let filter = it.filter.unwrap_or_default().try_into()?;
            let mut cursor = call.unscripted()?.open_journal(&call.caller, filter)?;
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
        self.handle(request, async |call, it| {
            let (plane, filter) = (call.unscripted()?, it.filter.unwrap_or_default());
            let cursor = plane.open_journal(&call.caller, filter.try_into()?)?;
            let pages = cursor.follow(call.caller.identity.clone());
            Ok(replies(pages.map_ok(|page| v1::FollowJournalResponse { entries: messages(page) })))
        })
        .await
    }

    async fn get_overview(
        &self,
        request: Request<v1::GetOverviewRequest>,
    ) -> Reply<v1::GetOverviewResponse> {
        self.handle(request, async |call, it| {
            let plane = call.unscripted()?;
            call.caller.require(Right::Read)?;
            let page =
                plane.describe_page(&call.caller, given(it.tenant), &it.page_token, OVERVIEWS)?;
            let next_page_token = next_token(&page, OVERVIEWS, |info| &info.id);
            let mut workspaces = Vec::new();
            for info in page {
                workspaces.push(plane.overview(info).await?.into());
            }
            // Without authentication there are no other tenants whose reads the figures could tell of.
            let sees_cache = call.caller.is_operator() || call.caller.is_guest();
            let cache = sees_cache.then(|| plane.cache.overview().into());
            Ok(v1::GetOverviewResponse { workspaces, cache, next_page_token })
        })
        .await
    }

    async fn cancel_exec(
        &self,
        request: Request<v1::CancelExecRequest>,
    ) -> Reply<v1::CancelExecResponse> {
        self.handle(request, async |call, it| {
            call.unmarked()?;
            call.manage(&it.workspace, Right::Exec).await?.cancel(it.id)?;
            Ok(v1::CancelExecResponse {})
        })
        .await
    }

    async fn report_activity(
        &self,
        request: Request<v1::ReportActivityRequest>,
    ) -> Reply<v1::ReportActivityResponse> {
        self.handle(request, async |call, it| {
            let workspace = call.manage(&it.workspace, Right::Read).await?;
            let period = time::duration(it.period)?.unwrap_or_default();
            workspace.report_activity(it.operations, period, &it.label, &it.request_id).await?;
            Ok(v1::ReportActivityResponse {})
        })
        .await
    }
}
