//! `WorkspaceService`.

use std::time::Duration;

use mirage_proto::{
    given, known,
    v1::{self, workspace_service_server::WorkspaceService},
};
use mirage_types::{Errno, Result, Right};
use tonic::Request;

use super::{
    Service,
    call::Call,
    pages::{next_token, page_size},
    rpcs,
    server::Reply,
};
use crate::{
    access::reach,
    catalog::{lifecycle, mounts, probe, settings},
    collect, sync,
};

/// A source that hangs must not keep a workspace from being deleted.
const CLEARING_TIMEOUT: Duration = Duration::from_secs(60);

/// Has the sources clear away what a sync that was cut off has left there, as far as they can.
async fn clear_attempts(call: &Call, name: &str) {
    let store = &call.workspaces.store;
    if reach::find(store, &call.caller, name).and_then(|owner| store.has_attempts(&owner.id))
        != Ok(true)
    {
        return;
    }
    let clear = async { sync::lock_and_recover(call.workspace(name).await?).await.map(drop) };
    let cleared: Result<()> =
        tokio::time::timeout(CLEARING_TIMEOUT, clear).await.unwrap_or(Err(Errno::TimedOut.into()));
    if let Err(error) = cleared {
        tracing::warn!(workspace = name, %error, "a cut-off sync may have left files behind");
    }
}

#[tonic::async_trait]
impl WorkspaceService for Service {
    async fn create_workspace(
        &self,
        request: Request<v1::CreateWorkspaceRequest>,
    ) -> Reply<v1::CreateWorkspaceResponse> {
        self.handle(rpcs::CREATE_WORKSPACE, request, async |call, it| {
            let spec = it.workspace.unwrap_or_default().try_into()?;
            let info =
                lifecycle::create(&self.workspaces, &call.context, spec, &it.request_id).await?;
            Ok(v1::CreateWorkspaceResponse { workspace: Some(info.into()) })
        })
        .await
    }

    async fn probe_mount(
        &self,
        request: Request<v1::ProbeMountRequest>,
    ) -> Reply<v1::ProbeMountResponse> {
        self.handle(rpcs::PROBE_MOUNT, request, async |call, it| {
            let mount = it.mount.unwrap_or_default().try_into()?;
            let findings =
                probe::probe(&self.workspaces, mount, given(it.tenant), &call.caller).await?;
            Ok(v1::ProbeMountResponse { findings: findings.into_iter().map(Into::into).collect() })
        })
        .await
    }

    async fn get_workspace(
        &self,
        request: Request<v1::GetWorkspaceRequest>,
    ) -> Reply<v1::GetWorkspaceResponse> {
        self.handle(rpcs::GET_WORKSPACE, request, async |call, it| {
            let info = lifecycle::get(&self.workspaces, &call.caller, &it.workspace)?;
            Ok(v1::GetWorkspaceResponse { workspace: Some(info.into()) })
        })
        .await
    }

    async fn set_sync_policy(
        &self,
        request: Request<v1::SetSyncPolicyRequest>,
    ) -> Reply<v1::SetSyncPolicyResponse> {
        self.handle(rpcs::SET_SYNC_POLICY, request, async |call, it| {
            let policy = known::<v1::SyncPolicy>("sync policy", it.sync_policy)?.into();
            settings::set_policy(call.workspace(&it.workspace).await?, policy)?;
            Ok(v1::SetSyncPolicyResponse {})
        })
        .await
    }

    async fn list_workspaces(
        &self,
        request: Request<v1::ListWorkspacesRequest>,
    ) -> Reply<v1::ListWorkspacesResponse> {
        self.handle(rpcs::LIST_WORKSPACES, request, async |call, it| {
            let size = page_size(it.page_size);
            let page = lifecycle::list(
                &self.workspaces,
                &call.caller,
                given(it.tenant),
                &it.page_token,
                size,
            )?;
            let next_page_token = next_token(&page, size, |info| &info.id);
            Ok(v1::ListWorkspacesResponse {
                workspaces: page.into_iter().map(Into::into).collect(),
                next_page_token,
            })
        })
        .await
    }

    async fn delete_workspace(
        &self,
        request: Request<v1::DeleteWorkspaceRequest>,
    ) -> Reply<v1::DeleteWorkspaceResponse> {
        self.handle(rpcs::DELETE_WORKSPACE, request, async |call, it| {
            Box::pin(clear_attempts(&call, &it.workspace)).await;
            lifecycle::delete(
                &self.workspaces,
                &call.context,
                &it.workspace,
                it.discard,
                &it.request_id,
            )
            .await?;
            Ok(v1::DeleteWorkspaceResponse {})
        })
        .await
    }

    async fn collect(&self, request: Request<v1::CollectRequest>) -> Reply<v1::CollectResponse> {
        self.handle(rpcs::COLLECT, request, async |call, _| {
            if !call.caller.is_guest() {
                call.caller.require(Right::Admin)?;
            }
            Ok(v1::CollectResponse { freed_bytes: collect::collect_all(&self.workspaces).await? })
        })
        .await
    }

    async fn add_mount(
        &self,
        request: Request<v1::AddMountRequest>,
    ) -> Reply<v1::AddMountResponse> {
        self.handle(rpcs::ADD_MOUNT, request, async |call, it| {
            let workspace = call.workspace(&it.workspace).await?;
            let mount = it.mount.unwrap_or_default().try_into()?;
            let lock = sync::lock_and_recover(workspace).await?;
            mounts::add(workspace, &lock, mount, &it.request_id).await?;
            Ok(v1::AddMountResponse {})
        })
        .await
    }

    async fn remove_mount(
        &self,
        request: Request<v1::RemoveMountRequest>,
    ) -> Reply<v1::RemoveMountResponse> {
        self.handle(rpcs::REMOVE_MOUNT, request, async |call, it| {
            let workspace = call.workspace(&it.workspace).await?;
            let lock = sync::lock_and_recover(workspace).await?;
            mounts::remove(workspace, &lock, &it.prefix, &it.request_id).await?;
            Ok(v1::RemoveMountResponse {})
        })
        .await
    }
}
