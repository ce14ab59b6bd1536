//! `ExtensionService`.

use mirage_proto::{
    converted,
    v1::{self, extension_service_server::ExtensionService},
};
use mirage_types::{Check, CustomCommand, CustomView, Result};
use tonic::Request;

use super::{Service, call::Call, rpcs, server::Reply};
use crate::{access::require_operator, catalog::settings, files::Workspace};

impl Call {
    /// The call's workspace, if the caller is the operator.
    async fn workspace_to_extend(&self, name: &str) -> Result<&Workspace> {
        let workspace = self.workspace(name).await?;
        require_operator(&self.caller)?;
        Ok(workspace)
    }

    /// Whether it may learn of the server's programs, files and neighbours.
    fn sees_runners(&self) -> bool {
        self.caller.is_operator() || self.caller.is_service
    }
}

#[tonic::async_trait]
impl ExtensionService for Service {
    async fn add_custom_command(
        &self,
        request: Request<v1::AddCustomCommandRequest>,
    ) -> Reply<v1::AddCustomCommandResponse> {
        self.handle(rpcs::ADD_CUSTOM_COMMAND, request, async |call, it| {
            let workspace = call.workspace_to_extend(&it.workspace).await?;
            let command = CustomCommand::try_from(it.command.unwrap_or_default())?;
            settings::add_extension(workspace, command, &it.request_id).await?;
            Ok(v1::AddCustomCommandResponse {})
        })
        .await
    }

    async fn list_custom_commands(
        &self,
        request: Request<v1::ListCustomCommandsRequest>,
    ) -> Reply<v1::ListCustomCommandsResponse> {
        self.handle(rpcs::LIST_CUSTOM_COMMANDS, request, async |call, it| {
            let all = settings::extensions(call.workspace(&it.workspace).await?)?.commands;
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
        self.handle(rpcs::REMOVE_CUSTOM_COMMAND, request, async |call, it| {
            let workspace = call.workspace_to_extend(&it.workspace).await?;
            settings::remove_extension::<CustomCommand>(workspace, &it.name, &it.request_id)
                .await?;
            Ok(v1::RemoveCustomCommandResponse {})
        })
        .await
    }

    async fn add_custom_view(
        &self,
        request: Request<v1::AddCustomViewRequest>,
    ) -> Reply<v1::AddCustomViewResponse> {
        self.handle(rpcs::ADD_CUSTOM_VIEW, request, async |call, it| {
            let workspace = call.workspace_to_extend(&it.workspace).await?;
            let view = CustomView::try_from(it.view.unwrap_or_default())?;
            settings::add_extension(workspace, view, &it.request_id).await?;
            Ok(v1::AddCustomViewResponse {})
        })
        .await
    }

    async fn list_custom_views(
        &self,
        request: Request<v1::ListCustomViewsRequest>,
    ) -> Reply<v1::ListCustomViewsResponse> {
        self.handle(rpcs::LIST_CUSTOM_VIEWS, request, async |call, it| {
            let all = settings::extensions(call.workspace(&it.workspace).await?)?.views;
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
        self.handle(rpcs::REMOVE_CUSTOM_VIEW, request, async |call, it| {
            let workspace = call.workspace_to_extend(&it.workspace).await?;
            let view = CustomView { extension: it.extension, name: it.name, ..Default::default() };
            settings::remove_extension::<CustomView>(workspace, &view.key(), &it.request_id)
                .await?;
            Ok(v1::RemoveCustomViewResponse {})
        })
        .await
    }

    async fn add_check(
        &self,
        request: Request<v1::AddCheckRequest>,
    ) -> Reply<v1::AddCheckResponse> {
        self.handle(rpcs::ADD_CHECK, request, async |call, it| {
            let workspace = call.workspace_to_extend(&it.workspace).await?;
            settings::add_check(workspace, it.check.unwrap_or_default().into(), &it.request_id)
                .await?;
            Ok(v1::AddCheckResponse {})
        })
        .await
    }

    async fn list_checks(
        &self,
        request: Request<v1::ListChecksRequest>,
    ) -> Reply<v1::ListChecksResponse> {
        self.handle(rpcs::LIST_CHECKS, request, async |call, it| {
            let all = settings::extensions(call.workspace(&it.workspace).await?)?.checks;
            Ok(v1::ListChecksResponse { checks: converted(all) })
        })
        .await
    }

    async fn remove_check(
        &self,
        request: Request<v1::RemoveCheckRequest>,
    ) -> Reply<v1::RemoveCheckResponse> {
        self.handle(rpcs::REMOVE_CHECK, request, async |call, it| {
            let workspace = call.workspace_to_extend(&it.workspace).await?;
            settings::remove_extension::<Check>(workspace, &it.name, &it.request_id).await?;
            Ok(v1::RemoveCheckResponse {})
        })
        .await
    }
}
