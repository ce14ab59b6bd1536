//! The commands and views that the operator adds to a workspace.

use mirage_proto::{
    each,
    v1::{self, extension_service_client::ExtensionServiceClient},
};
use mirage_types::{CustomCommand, CustomView, Result};

use crate::{
    Workspace,
    link::{call, request_id},
};

impl Workspace {
    /// Adds a command for the scripts that start from now on. Only the operator may.
    pub async fn add_command(&self, command: CustomCommand) -> Result<()> {
        let workspace = self.name.clone();
        let command = Some(command.into());
        let request = v1::AddCustomCommandRequest { workspace, command, request_id: request_id() };
        call!(self.client.data, ExtensionServiceClient::add_custom_command, request).map(drop)
    }

    /// The added commands, by name.
    pub async fn custom_commands(&self) -> Result<Vec<CustomCommand>> {
        let request = v1::ListCustomCommandsRequest { workspace: self.name.clone() };
        each(
            call!(self.client.data, ExtensionServiceClient::list_custom_commands, request)?
                .commands,
        )
    }

    /// Removes an added command.
    pub async fn remove_command(&self, name: &str) -> Result<()> {
        let workspace = self.name.clone();
        let name = name.to_owned();
        let request = v1::RemoveCustomCommandRequest { workspace, name, request_id: request_id() };
        call!(self.client.data, ExtensionServiceClient::remove_custom_command, request).map(drop)
    }

    /// Adds a view. Only the operator may.
    pub async fn add_view(&self, view: CustomView) -> Result<()> {
        let workspace = self.name.clone();
        let view = Some(view.into());
        let request = v1::AddCustomViewRequest { workspace, view, request_id: request_id() };
        call!(self.client.data, ExtensionServiceClient::add_custom_view, request).map(drop)
    }

    /// The added views.
    pub async fn custom_views(&self) -> Result<Vec<CustomView>> {
        let request = v1::ListCustomViewsRequest { workspace: self.name.clone() };
        each(call!(self.client.data, ExtensionServiceClient::list_custom_views, request)?.views)
    }

    /// Removes an added view.
    pub async fn remove_view(&self, extension: &str, name: &str) -> Result<()> {
        let request = v1::RemoveCustomViewRequest {
            workspace: self.name.clone(),
            extension: extension.to_owned(),
            name: name.to_owned(),
            request_id: request_id(),
        };
        call!(self.client.data, ExtensionServiceClient::remove_custom_view, request).map(drop)
    }
}
