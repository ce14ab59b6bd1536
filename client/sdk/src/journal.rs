//! The journal, and the overview of what is going on.

use std::{collections::BTreeMap, time::Duration};

use async_stream::try_stream;
use futures::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use mirage_proto::{
    time,
    v1::{self, journal_service_client::JournalServiceClient},
};
use mirage_types::{JournalEntry, JournalFilter, Overview, Result};

use crate::{
    Client, Workspace,
    link::{call, messages, request_id},
};

/// Entries of the journal, oldest first.
pub type Entries = BoxStream<'static, Result<JournalEntry>>;

impl Client {
    /// The entries that pass a filter.
    pub fn journal(&self, filter: JournalFilter) -> Entries {
        let link = self.data.clone();
        let mut request = v1::ListJournalRequest {
            filter: Some(filter.into()),
            page_size: 1000,
            page_token: String::new(),
        };
        Box::pin(try_stream! {
            loop {
                let page = call!(link, JournalServiceClient::list_journal, request.clone())?;
                for entry in page.entries {
                    yield entry.into();
                }
                if page.next_page_token.is_empty() {
                    break;
                }
                request.page_token = page.next_page_token;
            }
        })
    }

    /// The entries that pass a filter, and then each new one. A script that is seen running comes
    /// again when it ends.
    pub async fn follow_journal(&self, filter: JournalFilter) -> Result<Entries> {
        let request = v1::FollowJournalRequest { filter: Some(filter.into()) };
        let pages = messages(call!(self.data, JournalServiceClient::follow_journal, request)?);
        let entries = |page: v1::FollowJournalResponse| {
            stream::iter(page.entries.into_iter().map(|entry| Ok(entry.into())))
        };
        Ok(pages.map_ok(entries).try_flatten().boxed())
    }

    /// The workspaces and running scripts that the caller may see, and one replica's cache.
    pub async fn overview(&self) -> Result<Overview> {
        let mut overview = Overview::default();
        let mut page_token = String::new();
        loop {
            let request = v1::GetOverviewRequest { page_token, ..Default::default() };
            let page = call!(self.data, JournalServiceClient::get_overview, request)?;
            overview.workspaces.extend(page.workspaces.into_iter().map(Into::into));
            overview.cache = page.cache.map(Into::into);
            if page.next_page_token.is_empty() {
                return Ok(overview);
            }
            page_token = page.next_page_token;
        }
    }
}

impl Workspace {
    /// Tells the running script whose entry has this id to stop.
    pub async fn cancel(&self, id: i64) -> Result<()> {
        let request = v1::CancelExecRequest { workspace: self.name.clone(), id };
        call!(self.client.data, JournalServiceClient::cancel_exec, request).map(drop)
    }

    /// Leaves an entry with a FUSE client's operations over the last `period`, counted by kind.
    pub async fn report_activity(
        &self,
        operations: BTreeMap<String, u64>,
        period: Duration,
        label: Option<String>,
    ) -> Result<()> {
        let request = v1::ReportActivityRequest {
            workspace: self.name.clone(),
            operations,
            period: Some(time::span(period)),
            label: label.unwrap_or_default(),
            request_id: request_id(),
        };
        call!(self.client.data, JournalServiceClient::report_activity, request).map(drop)
    }
}
