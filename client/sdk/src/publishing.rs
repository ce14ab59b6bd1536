//! Syncs, and the checks that come before them.

use async_stream::try_stream;
use futures::{TryStreamExt, stream::BoxStream};
use mirage_proto::{
    converted,
    v1::{
        self, change_service_client::ChangeServiceClient,
        extension_service_client::ExtensionServiceClient,
    },
};
use mirage_types::{Check, Choice, Errno, Resolution, Result, SyncOptions, SyncResult};

use crate::{
    Output, Workspace,
    link::{call, messages, request_id},
};

/// The most bytes of each output of a check that a sync reports.
const CHECK_OUTPUT: u64 = 64 << 10;

/// What a sync has done since its last report.
#[derive(Clone, Debug, Default)]
pub struct SyncProgress {
    /// The paths that it has settled.
    pub results: Vec<SyncResult>,
    /// What a source could not keep, and what could not be reverted.
    pub warnings: Vec<String>,
    /// How many paths it covers in all.
    pub total: u64,
    /// At its end, if it has published anything: the number of its publication.
    pub publication: Option<u64>,
    /// A check that has begun or ended.
    pub check: Option<CheckProgress>,
}

/// A check that a sync runs.
#[derive(Clone, Debug)]
pub struct CheckProgress {
    /// Its name.
    pub name: String,
    /// What it gave, once it has ended.
    pub output: Option<Output>,
}

fn of_check(name: &str, output: Option<Output>) -> SyncProgress {
    let check = CheckProgress { name: name.to_owned(), output };
    SyncProgress { check: Some(check), ..SyncProgress::default() }
}

fn of_reply(reply: v1::SyncResponse) -> SyncProgress {
    SyncProgress {
        results: converted(reply.results),
        warnings: reply.warnings,
        total: reply.total,
        publication: (reply.publication > 0).then_some(reply.publication),
        check: None,
    }
}

impl Workspace {
    /// Publishes changes. It stops if the stream is dropped, and is safe to repeat.
    pub async fn sync(
        &self,
        paths: Vec<String>,
        resolution: Resolution,
    ) -> Result<BoxStream<'static, Result<SyncProgress>>> {
        self.sync_with(SyncOptions::new(paths, resolution)).await
    }

    /// The same, with more choices. If the workspace has checks, it runs them first.
    pub async fn sync_with(
        &self,
        mut options: SyncOptions,
    ) -> Result<BoxStream<'static, Result<SyncProgress>>> {
        let mut replies = self.send_sync(&options).await?;
        let workspace = self.clone();
        let mut may_check = self.client.command.is_some();
        Ok(Box::pin(try_stream! {
            while let Some(reply) = replies.try_next().await? {
                if reply.pending_checks.is_empty() || !may_check {
                    yield of_reply(reply);
                    continue;
                }
                may_check = false;
                if options.choice.approvals.is_empty() {
                    options.choice.expect = Some(reply.changes_id);
                }
                for name in reply.pending_checks {
                    yield of_check(&name, None);
                    let output = workspace.run_check(&name, options.choice.clone()).await?;
                    let exit_code = output.exit_code;
                    yield of_check(&name, Some(output));
                    if exit_code != 0 {
                        let why = format!("the check {name} exited with {exit_code}, so nothing is published");
                        Err(Errno::NotPermitted.because(why))?;
                    }
                }
                replies = workspace.send_sync(&options).await?;
            }
        }))
    }

    async fn send_sync(
        &self,
        options: &SyncOptions,
    ) -> Result<BoxStream<'static, Result<v1::SyncResponse>>> {
        let request = v1::SyncRequest::new(self.name.clone(), options.clone());
        Ok(messages(call!(self.client.data, ChangeServiceClient::sync, request)?))
    }

    /// Runs a check on some changes. If it exits with 0, it has passed for them for an hour.
    pub async fn run_check(&self, name: &str, choice: Choice) -> Result<Output> {
        self.send_exec(v1::ExecRequest {
            workspace: self.name.clone(),
            check: Some(v1::CheckRun::new(name.to_owned(), choice)),
            output_budget: Some(CHECK_OUTPUT),
            ..v1::ExecRequest::default()
        })
        .await
    }

    /// Adds a script that must pass before any sync. Only the operator may.
    pub async fn add_check(&self, check: Check) -> Result<()> {
        let request = v1::AddCheckRequest {
            workspace: self.name.clone(),
            check: Some(check.into()),
            request_id: request_id(),
        };
        call!(self.client.data, ExtensionServiceClient::add_check, request).map(drop)
    }

    /// Its checks, by name.
    pub async fn checks(&self) -> Result<Vec<Check>> {
        let request = v1::ListChecksRequest { workspace: self.name.clone() };
        Ok(converted(call!(self.client.data, ExtensionServiceClient::list_checks, request)?.checks))
    }

    /// Removes a check. Only the operator may.
    pub async fn remove_check(&self, name: &str) -> Result<()> {
        let request = v1::RemoveCheckRequest {
            workspace: self.name.clone(),
            name: name.to_owned(),
            request_id: request_id(),
        };
        call!(self.client.data, ExtensionServiceClient::remove_check, request).map(drop)
    }
}
