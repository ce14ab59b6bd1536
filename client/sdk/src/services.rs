//! The MCP servers of a workspace, and their tools.

use mirage_proto::{
    each,
    v1::{self, tool_service_client::ToolServiceClient},
};
use mirage_types::{Called, Result, Service, Tool};

use crate::{
    Workspace,
    link::{call, request_id},
};

impl Workspace {
    /// Adds a service, once its server has answered. Only the operator names a server.
    pub async fn add_service(&self, service: Service) -> Result<()> {
        let workspace = self.name.clone();
        let service = Some(service.into());
        let request = v1::AddServiceRequest { workspace, service, request_id: request_id() };
        call!(self.client.data, ToolServiceClient::add_service, request).map(drop)
    }

    /// The services, by name.
    pub async fn services(&self) -> Result<Vec<Service>> {
        let request = v1::ListServicesRequest { workspace: self.name.clone() };
        each(call!(self.client.data, ToolServiceClient::list_services, request)?.services)
    }

    /// Removes a service.
    pub async fn remove_service(&self, name: &str) -> Result<()> {
        let workspace = self.name.clone();
        let name = name.to_owned();
        let request = v1::RemoveServiceRequest { workspace, name, request_id: request_id() };
        call!(self.client.data, ToolServiceClient::remove_service, request).map(drop)
    }

    /// A service's tools, by name.
    pub async fn tools(&self, service: &str) -> Result<Vec<Tool>> {
        let workspace = self.name.clone();
        let request = v1::ListToolsRequest { workspace, service: service.to_owned() };
        each(call!(self.client.data, ToolServiceClient::list_tools, request)?.tools)
    }

    /// Calls a tool with a JSON object, or stages that call.
    pub async fn call_tool(&self, service: &str, tool: &str, arguments: &str) -> Result<Called> {
        let request = v1::CallToolRequest {
            workspace: self.name.clone(),
            service: service.to_owned(),
            tool: tool.to_owned(),
            arguments: arguments.to_owned(),
            request_id: request_id(),
        };
        call!(self.client.data, ToolServiceClient::call_tool, request)?.try_into()
    }
}
