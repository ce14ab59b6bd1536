//! `WorkspaceService`.

use mirage_proto::{
    given, known,
    v1::{self, workspace_service_server::WorkspaceService},
};
use mirage_types::Right;
use tonic::Request;

use super::call::{Reply, next_token, page_size};
use crate::DataPlane;

#[tonic::async_trait]
impl WorkspaceService for DataPlane {
    async fn create_workspace(
        &self,
        request: Request<v1::CreateWorkspaceRequest>,
    ) -> Reply<v1::CreateWorkspaceResponse> {
        self.handle(request, async |call, it| {
            call.caller.require(Right::Write)?;
            let spec = it.workspace.unwrap_or_default().try_into()?;
            let info = call.unmarked()?.create(spec, &call.caller, &it.request_id).await?;
            Ok(v1::CreateWorkspaceResponse { workspace: Some(info.into()) })
        })
        .await
    }

    async fn probe_mount(
        &self,
        request: Request<v1::ProbeMountRequest>,
    ) -> Reply<v1::ProbeMountResponse> {
        self.handle(request, async |call, it| {
            call.caller.require(Right::Write)?;
            let mount = it.mount.unwrap_or_default().try_into()?;
            let findings = call.unmarked()?.probe(mount, given(it.tenant), &call.caller).await?;
            Ok(v1::ProbeMountResponse { findings: findings.into_iter().map(Into::into).collect() })
        })
        .await
    }

    async fn get_workspace(
        &self,
        request: Request<v1::GetWorkspaceRequest>,
    ) -> Reply<v1::GetWorkspaceResponse> {
        self.handle(request, async |call, it| {
            call.caller.require(Right::Read)?;
            Ok(v1::GetWorkspaceResponse {
                workspace: Some(
                    call.unscripted()?.describe_for(&call.caller, &it.workspace)?.into(),
                ),
            })
        })
        .await
    }

    async fn set_sync_policy(
        &self,
        request: Request<v1::SetSyncPolicyRequest>,
    ) -> Reply<v1::SetSyncPolicyResponse> {
        self.handle(request, async |call, it| {
            call.unmarked()?;
            let policy = known::<v1::SyncPolicy>("sync policy", it.sync_policy)?.into();
            call.manage(&it.workspace, Right::Publish).await?.set_policy(policy).await?;
            Ok(v1::SetSyncPolicyResponse {})
        })
        .await
    }

    async fn list_workspaces(
        &self,
        request: Request<v1::ListWorkspacesRequest>,
    ) -> Reply<v1::ListWorkspacesResponse> {
        self.handle(request, async |call, it| {
            call.caller.require(Right::Read)?;
            let size = page_size(it.page_size);
            let page = call.unmarked()?.describe_page(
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
        self.handle(request, async |call, it| {
            call.caller.require(Right::Write)?;
            call.unmarked()?
                .delete_by_name(&call.caller.identity, &it.workspace, it.discard, &it.request_id)
                .await?;
            Ok(v1::DeleteWorkspaceResponse {})
        })
        .await
    }

    async fn collect(&self, request: Request<v1::CollectRequest>) -> Reply<v1::CollectResponse> {
        self.handle(request, async |call, _| {
            if !call.caller.is_guest() {
                call.caller.require(Right::Admin)?;
            }
            Ok(v1::CollectResponse { freed_bytes: call.unmarked()?.free_unreached().await? })
        })
        .await
    }
}
