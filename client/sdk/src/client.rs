//! The two planes, and the workspaces in them.

use mirage_proto::{
    Link,
    v1::{
        self, exec_service_client::ExecServiceClient,
        workspace_service_client::WorkspaceServiceClient,
    },
};
use mirage_types::{Errno, Finding, MountSpec, Result, SyncPolicy, WorkspaceInfo, WorkspaceSpec};

use crate::{
    balance::{connect, with_affinity},
    link::{all_pages, call, request_id},
};

/// A data plane and a command plane. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    pub(crate) data: Link,
    pub(crate) command: Option<Link>,
}

/// One workspace. Paths in it are absolute.
#[derive(Clone)]
pub struct Workspace {
    pub(crate) client: Client,
    pub(crate) name: String,
    pub(crate) seen_absent: bool,
}

/// A command that scripts can run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommandInfo {
    /// What scripts call it.
    pub name: String,
    /// What it does.
    pub summary: String,
    /// `cheap`, `partial`, `expensive` or `network`.
    pub cost: String,
    /// Whether the operator has added it to the workspace.
    pub custom: bool,
    /// Whether it gets copies of files, and does not see the workspace itself.
    pub gets_copies: bool,
}

pub(crate) fn info(workspace: Option<v1::Workspace>) -> WorkspaceInfo {
    workspace.unwrap_or_default().into()
}

impl Client {
    /// A client of the planes at these URLs: see [`connect`].
    pub fn connect(data_url: &str, command_url: &str) -> Result<Self> {
        Ok(Self::new(connect(data_url)?, Some(connect(command_url)?)))
    }

    /// A client over these links. Without a command plane it cannot run scripts.
    pub fn new(data: Link, command: Option<Link>) -> Self {
        Self { data, command }
    }

    /// Its first link, with its credential, for calling a service that the SDK does not wrap.
    pub fn into_link(self) -> Link {
        self.data
    }

    pub(crate) fn command(&self) -> Result<&Link> {
        self.command
            .as_ref()
            .ok_or_else(|| Errno::Unsupported.because("this client has no command plane"))
    }

    /// The workspace with this id or name. If there is none, the first call on it fails.
    pub fn workspace(&self, name: impl Into<String>) -> Workspace {
        let mut client = self.clone();
        let name = name.into();
        client.data = with_affinity(client.data, &name);
        Workspace { client, name, seen_absent: false }
    }

    /// Creates a workspace, once each source has answered.
    pub async fn create_workspace(&self, spec: WorkspaceSpec) -> Result<WorkspaceInfo> {
        let request =
            v1::CreateWorkspaceRequest { workspace: Some(spec.into()), request_id: request_id() };
        Ok(info(call!(self.data, WorkspaceServiceClient::create_workspace, request)?.workspace))
    }

    /// Tries a mount out. If it is writable and the caller may publish, that makes a file in the
    /// source, and removes it.
    pub async fn probe_mount(
        &self,
        mount: MountSpec,
        tenant: Option<String>,
    ) -> Result<Vec<Finding>> {
        let request =
            v1::ProbeMountRequest { mount: Some(mount.into()), tenant: tenant.unwrap_or_default() };
        let reply = call!(self.data, WorkspaceServiceClient::probe_mount, request)?;
        Ok(reply.findings.into_iter().map(Into::into).collect())
    }

    /// Every workspace that the caller reaches.
    pub async fn workspaces(&self) -> Result<Vec<WorkspaceInfo>> {
        all_pages(|page_token| async move {
            let request = v1::ListWorkspacesRequest { page_token, ..Default::default() };
            let page = call!(self.data, WorkspaceServiceClient::list_workspaces, request)?;
            Ok((page.workspaces.into_iter().map(Into::into).collect(), page.next_page_token))
        })
        .await
    }

    /// Frees the staged bytes that nothing reaches, and counts them.
    pub async fn collect(&self) -> Result<u64> {
        Ok(call!(self.data, WorkspaceServiceClient::collect, v1::CollectRequest {})?.freed_bytes)
    }

    /// The commands and builtins, by name.
    pub async fn commands(&self) -> Result<Vec<CommandInfo>> {
        self.commands_of(String::new()).await
    }

    /// Fails, and says what to enable, unless the command plane's machine can run programs.
    pub async fn check_sandbox(&self) -> Result<()> {
        let request = v1::ListCommandsRequest { workspace: String::new(), check_sandbox: true };
        let link = self.command()?;
        call!(link, ExecServiceClient::list_commands, request).map(drop)
    }

    async fn commands_of(&self, workspace: String) -> Result<Vec<CommandInfo>> {
        let link = self.command()?;
        let describe = |command: v1::Command| CommandInfo {
            cost: command.cost().as_str_name().trim_start_matches("COST_").to_lowercase(),
            name: command.name,
            summary: command.summary,
            custom: command.custom,
            gets_copies: command.gets_copies,
        };
        let request = v1::ListCommandsRequest { workspace, check_sandbox: false };
        let reply = call!(link, ExecServiceClient::list_commands, request)?;
        Ok(reply.commands.into_iter().map(describe).collect())
    }
}

impl Workspace {
    /// The id or the name by which it is called.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The client that it is called through.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// The same workspace, whose scripts and views go to this command plane.
    #[must_use]
    pub fn with_command_plane(&self, link: Link) -> Self {
        Self { client: Client::new(self.client.data.clone(), Some(link)), ..self.clone() }
    }

    /// The commands and builtins that its scripts can run, the added ones included, by name.
    pub async fn commands(&self) -> Result<Vec<CommandInfo>> {
        self.client.commands_of(self.name.clone()).await
    }

    /// Its mounts and settings.
    pub async fn info(&self) -> Result<WorkspaceInfo> {
        let request = v1::GetWorkspaceRequest { workspace: self.name.clone() };
        Ok(info(call!(self.client.data, WorkspaceServiceClient::get_workspace, request)?.workspace))
    }

    /// Changes when its changes reach their sources. What is staged already stays staged.
    pub async fn set_sync_policy(&self, policy: SyncPolicy) -> Result<()> {
        let sync_policy = v1::SyncPolicy::from(policy).into();
        let request = v1::SetSyncPolicyRequest { workspace: self.name.clone(), sync_policy };
        call!(self.client.data, WorkspaceServiceClient::set_sync_policy, request).map(drop)
    }

    /// Adds a mount, once its source has answered.
    pub async fn add_mount(&self, mount: MountSpec) -> Result<()> {
        let request = v1::AddMountRequest {
            workspace: self.name.clone(),
            mount: Some(mount.into()),
            request_id: request_id(),
        };
        call!(self.client.data, WorkspaceServiceClient::add_mount, request).map(drop)
    }

    /// Removes the mount with this prefix. With unsynced changes that is `EBUSY`.
    pub async fn remove_mount(&self, prefix: &str) -> Result<()> {
        let request = v1::RemoveMountRequest {
            workspace: self.name.clone(),
            prefix: prefix.to_owned(),
            request_id: request_id(),
        };
        call!(self.client.data, WorkspaceServiceClient::remove_mount, request).map(drop)
    }

    /// Deletes it. With unsynced changes that is `EBUSY`, unless they are to be discarded.
    pub async fn destroy(&self, discard: bool) -> Result<()> {
        let request = v1::DeleteWorkspaceRequest {
            workspace: self.name.clone(),
            discard,
            request_id: request_id(),
        };
        call!(self.client.data, WorkspaceServiceClient::delete_workspace, request).map(drop)
    }
}
