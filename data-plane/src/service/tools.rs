//! `ToolService`.

use mirage_proto::{
    converted,
    v1::{self, tool_service_server::ToolService},
};
use tonic::Request;

use super::{Service, rpcs, server::Reply};
use crate::{calls::Toolbox, catalog::services, sync};

#[tonic::async_trait]
impl ToolService for Service {
    async fn add_service(
        &self,
        request: Request<v1::AddServiceRequest>,
    ) -> Reply<v1::AddServiceResponse> {
        self.handle(rpcs::ADD_SERVICE, request, async |call, it| {
            let workspace = call.workspace(&it.workspace).await?;
            let service = it.service.unwrap_or_default().try_into()?;
            let lock = sync::lock_and_recover(workspace).await?;
            services::add(workspace, &lock, service, &it.request_id).await?;
            Ok(v1::AddServiceResponse {})
        })
        .await
    }

    async fn list_services(
        &self,
        request: Request<v1::ListServicesRequest>,
    ) -> Reply<v1::ListServicesResponse> {
        self.handle(rpcs::LIST_SERVICES, request, async |call, it| {
            let workspace = call.workspace(&it.workspace).await?;
            // This notices that another replica has changed them.
            let mut all =
                workspace.read(|op| Ok(op.workspace.opened.stored.spec.services.clone())).await?;
            for service in
                all.iter_mut().filter(|_| !call.caller.is_operator() || call.context.is_tool)
            {
                service.server = None;
            }
            Ok(v1::ListServicesResponse { services: converted(all) })
        })
        .await
    }

    async fn remove_service(
        &self,
        request: Request<v1::RemoveServiceRequest>,
    ) -> Reply<v1::RemoveServiceResponse> {
        self.handle(rpcs::REMOVE_SERVICE, request, async |call, it| {
            let workspace = call.workspace(&it.workspace).await?;
            let lock = sync::lock_and_recover(workspace).await?;
            services::remove(workspace, &lock, &it.name, &it.request_id).await?;
            Ok(v1::RemoveServiceResponse {})
        })
        .await
    }

    async fn list_tools(
        &self,
        request: Request<v1::ListToolsRequest>,
    ) -> Reply<v1::ListToolsResponse> {
        self.handle(rpcs::LIST_TOOLS, request, async |call, it| {
            let toolbox = Toolbox::open(call.workspace(&it.workspace).await?, &it.service).await?;
            Ok(v1::ListToolsResponse { tools: converted(toolbox.tools().await?) })
        })
        .await
    }

    async fn call_tool(
        &self,
        request: Request<v1::CallToolRequest>,
    ) -> Reply<v1::CallToolResponse> {
        self.handle(rpcs::CALL_TOOL, request, async |call, it| {
            let toolbox = Toolbox::open(call.workspace(&it.workspace).await?, &it.service).await?;
            Ok(toolbox.call(&it.tool, &it.arguments, &it.request_id).await?.into())
        })
        .await
    }
}
