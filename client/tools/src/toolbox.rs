//! The tools of one workspace, for one caller.

use std::time::Duration;

use futures::try_join;
use mirage_sdk::{Client, Errno, Result, Right, SyncPolicy, Workspace, WorkspaceInfo};
use serde_json::Value;

use crate::{
    Answer, Description, Memory, instructions,
    reply::Reply,
    tools::{Call, TOOLS},
};

/// The usual budget of a reply, in bytes.
pub const DEFAULT_BUDGET: usize = 30_000;
/// The least budget that leaves room for output beside the notes about it.
pub const MIN_BUDGET: usize = 2000;
/// The largest budget, which is the most that a unary `Exec` returns.
pub const MAX_BUDGET: usize = 1 << 20;

/// How the tools behave.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The workspace's id.
    pub workspace: String,
    /// The shell's session.
    pub session: String,
    /// Names the agent in the journal. Its `undo` reverts only what was done under this id.
    pub agent_id: Option<String>,
    /// The most bytes of text in a reply.
    pub budget: usize,
    /// The longest that a script may run, if the model is not to choose.
    pub timeout: Option<Duration>,
    /// Whether the model may publish, with the tool `sync` or from its shell.
    pub allow_sync: bool,
}

/// The tools of one workspace.
pub struct Toolbox {
    workspace: Workspace,
    settings: Settings,
}

/// A workspace as it is now, and what the caller may do with it.
struct State {
    info: WorkspaceInfo,
    may_sync: bool,
}

impl Toolbox {
    /// Tools that call the planes through `client`.
    pub fn new(client: &Client, settings: Settings) -> Result<Self> {
        if !(MIN_BUDGET..=MAX_BUDGET).contains(&settings.budget) {
            return Err(Errno::Invalid
                .because(format_args!("a budget is from {MIN_BUDGET} to {MAX_BUDGET} bytes")));
        }
        let mut client =
            if settings.allow_sync { client.as_tool_allowing_sync() } else { client.as_tool() };
        if let Some(id) = &settings.agent_id {
            client = client.as_agent(id)?;
        }
        Ok(Self { workspace: client.workspace(&settings.workspace), settings })
    }

    async fn state(&self) -> Result<State> {
        let caller = self.workspace.client().check_access(&[], None);
        let (info, caller) = try_join!(self.workspace.info(), caller)?;
        let may_sync = self.settings.allow_sync
            && info.sync_policy != SyncPolicy::Manual
            && caller.may(Right::Publish);
        Ok(State { info, may_sync })
    }

    /// What to tell the model of the workspace.
    pub async fn instructions(&self) -> Result<String> {
        let State { info, may_sync } = self.state().await?;
        let commands = match self.workspace.commands().await {
            Err(error) if error.errno() == Errno::AccessDenied => Vec::new(),
            commands => commands?,
        };
        let views = self.workspace.custom_views().await?;
        Ok(instructions::compose(&info, &commands, &views, may_sync, self.settings.budget))
    }

    /// The tools to offer.
    pub async fn tools(&self) -> Result<Vec<Description>> {
        let State { info, may_sync } = self.state().await?;
        let offered = TOOLS.iter().filter(|tool| may_sync || tool.name != "sync");
        Ok(offered.map(|tool| tool.describe(&info)).collect())
    }

    /// Runs a tool. It fails only if there is none of that name: any other failure is an answer for the model.
    pub async fn run(&self, name: &str, arguments: Value, memory: &dyn Memory) -> Result<Answer> {
        let Some(tool) = TOOLS.iter().find(|tool| tool.name == name) else {
            return Err(Errno::Invalid.because(format_args!("no such tool: {name:.100}")));
        };
        let call = Call { workspace: &self.workspace, settings: &self.settings, memory };
        let reply = (tool.run)(&call, arguments).await;
        let reply = reply.unwrap_or_else(|error| Reply::Failure(error.to_string().into()));
        Ok(reply.fit(&self.workspace, self.settings.budget).await)
    }
}
