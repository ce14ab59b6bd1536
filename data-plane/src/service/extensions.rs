//! `ExtensionService`.

use mirage_proto::v1::{self, extension_service_server::ExtensionService};
use mirage_types::{CustomCommand, CustomView, Result, Right};
use tonic::Request;

use super::call::{Call, Reply};
use crate::{
    DataPlane,
    workspace::{Workspace, require_operator},
};

impl Call {
    async fn extend(&self, workspace: &str) -> Result<Workspace> {
        self.unmarked()?;
        let workspace = self.manage(workspace, Right::Write).await?;
        require_operator(&self.caller).map(|()| workspace)
    }

    /// Whether it may learn of the server's programs, files and neighbours.
    fn sees_runners(&self) -> bool {
        self.caller.is_operator() || self.caller.is_service
    }
}

#[tonic::async_trait]
impl ExtensionService for DataPlane {
    async fn add_custom_command(
        &self,
        request: Request<v1::AddCustomCommandRequest>,
    ) -> Reply<v1::AddCustomCommandResponse> {
        self.handle(request, async |call, it| {
            let workspace = call.extend(&it.workspace).await?;
            let command = CustomCommand::try_from(it.command.unwrap_or_default())?;
            workspace.add_extension(command, &it.request_id).await?;
            Ok(v1::AddCustomCommandResponse {})
        })
        .await
    }

    async fn list_custom_commands(
        &self,
        request: Request<v1::ListCustomCommandsRequest>,
    ) -> Reply<v1::ListCustomCommandsResponse> {
        self.handle(request, async |call, it| {
            let (all, _) = call.manage(&it.workspace, Right::Exec).await?.extensions()?;
            let shown = |mut command: CustomCommand| {
                command.runner.take_if(|_| !call.sees_runners());
                command.into()
            };
            Ok(v1::ListCustomCommandsResponse { commands: all.into_iter().map(shown).collect() })
        })
        .await
    }

    async fn remove_custom_command(
        &self,
        request: Request<v1::RemoveCustomCommandRequest>,
    ) -> Reply<v1::RemoveCustomCommandResponse> {
        self.handle(request, async |call, it| {
            let workspace = call.extend(&it.workspace).await?;
            workspace.remove_extension::<CustomCommand>(&it.name, &it.request_id).await?;
            Ok(v1::RemoveCustomCommandResponse {})
        })
        .await
    }

    async fn add_custom_view(
        &self,
        request: Request<v1::AddCustomViewRequest>,
    ) -> Reply<v1::AddCustomViewResponse> {
        self.handle(request, async |call, it| {
            let workspace = call.extend(&it.workspace).await?;
            let view = CustomView::try_from(it.view.unwrap_or_default())?;
            workspace.add_extension(view, &it.request_id).await?;
            Ok(v1::AddCustomViewResponse {})
        })
        .await
    }

    async fn list_custom_views(
        &self,
        request: Request<v1::ListCustomViewsRequest>,
    ) -> Reply<v1::ListCustomViewsResponse> {
        self.handle(request, async |call, it| {
            let (_, all) = call.manage(&it.workspace, Right::Read).await?.extensions()?;
            let shown = |mut view: CustomView| {
                view.provider.take_if(|_| !call.sees_runners());
                view.into()
            };
            Ok(v1::ListCustomViewsResponse { views: all.into_iter().map(shown).collect() })
        })
        .await
    }

    async fn remove_custom_view(
        &self,
        request: Request<v1::RemoveCustomViewRequest>,
    ) -> Reply<v1::RemoveCustomViewResponse> {
        self.handle(request, async |call, it| {
            let workspace = call.extend(&it.workspace).await?;
            let view = CustomView { extension: it.extension, name: it.name, ..Default::default() };
            workspace.remove_extension::<CustomView>(&view.key(), &it.request_id).await?;
            Ok(v1::RemoveCustomViewResponse {})
        })
        .await
    }
}
