//! One service of a workspace: its tools, and what becomes of a call to each.

use std::sync::Arc;

use mirage_backend::mcp::{McpClient, ServerTool};
use mirage_types::{
    Called, Errno, Error, Printable, Result, Right, Service, Tool, ToolRule, WorkspaceSpec,
    check_numbers,
};
use serde_json::{Map, Value};

use super::{
    Sent, StagedCall, send_once,
    staged::{MAX_ARGUMENTS, key_of},
};
use crate::files::Workspace;

pub(crate) struct Toolbox<'a> {
    workspace: &'a Workspace,
    service: Service,
    /// Tells its server from another that has had the same name.
    place: String,
    pub(crate) client: McpClient,
}

fn parse_arguments(text: &str) -> Result<Map<String, Value>> {
    if text.len() > MAX_ARGUMENTS {
        return Err(Errno::TooBig.because("the arguments of a call have at most 4 MiB"));
    }
    if text.is_empty() {
        return Ok(Map::new());
    }
    check_numbers(text)?;
    serde_json::from_str(text)
        .map_err(|error| Errno::Invalid.because(error).about("the arguments are no JSON object"))
}

/// A digest of where a service's calls go. Its secrets and its rules may change without that.
fn place(service: &Service) -> String {
    let mut parts = Vec::from_iter(service.connection.as_deref());
    if let Some(server) = &service.server {
        parts.extend(server.url.iter().chain(&server.program).map(String::as_str));
        let variables = server.env.iter().filter(|(name, _)| *name != "PATH");
        parts.extend(variables.flat_map(|(name, value)| [name.as_str(), value]));
    }
    key_of(&parts)
}

impl<'a> Toolbox<'a> {
    pub(crate) async fn open(workspace: &'a Workspace, name: &str) -> Result<Self> {
        // This refuses a script that has ended, and notices that another replica has changed the services.
        workspace.read(|_| Ok(())).await?;
        Self::of(workspace, &workspace.opened.stored.spec, name)
    }

    /// For a workspace that is to become `spec`.
    pub(crate) fn of(workspace: &'a Workspace, spec: &WorkspaceSpec, name: &str) -> Result<Self> {
        let service = workspace.shared.policy.service(spec, name)?;
        let client = McpClient::new(&service, &workspace.owner().tenant)?;
        let place = spec.services.iter().find(|it| it.name == name).map(place).unwrap_or_default();
        Ok(Self { workspace, service, place, client })
    }

    async fn current_tools(&self) -> Result<Arc<Vec<ServerTool>>> {
        self.workspace.sources.metered(self.client.current_tools()).await
    }

    /// Fails unless the server answers. A rule for a tool that it lacks is most likely a slip, which would
    /// leave the real tool unguarded.
    pub(crate) async fn check(&self) -> Result<()> {
        let name = &self.service.name;
        let tools = self.current_tools().await.map_err(|error| error.about(name))?;
        let is_missing =
            |rule: &&String| !rule.contains('*') && tools.iter().all(|it| it.name != **rule);
        match self.service.tools.keys().find(is_missing) {
            Some(rule) => {
                Err(Errno::Invalid.because(format_args!("{name} has no tool {}", Printable(rule))))
            }
            None => Ok(()),
        }
    }

    fn rule(&self, tool: &ServerTool) -> ToolRule {
        let usual = if tool.is_marked_read_only { ToolRule::Allow } else { ToolRule::Stage };
        self.service.rule_for(&tool.name).unwrap_or(usual)
    }

    pub(crate) async fn tools(&self) -> Result<Vec<Tool>> {
        let describe = |tool: &ServerTool| Tool {
            name: tool.name.clone(),
            description: tool.description.clone(),
            input_schema: tool.schema.to_string(),
            rule: self.rule(tool),
        };
        Ok(self
            .workspace
            .sources
            .metered(self.client.tools())
            .await?
            .iter()
            .map(describe)
            .collect())
    }

    /// The tool of a call that may be made with these arguments.
    fn admit(
        &self,
        tools: &[ServerTool],
        name: &str,
        arguments: &Map<String, Value>,
    ) -> Result<ServerTool> {
        let Some(tool) = tools.iter().find(|tool| tool.name == name) else {
            return Err(
                Errno::NotFound.because(format_args!("the server has no tool {}", Printable(name)))
            );
        };
        if self.rule(tool) == ToolRule::Deny {
            return Err(Errno::NotPermitted
                .because(format_args!("the operator has denied {}", Printable(name))));
        }
        tokio::task::block_in_place(|| tool.check(&Value::Object(arguments.clone())))?;
        Ok(tool.clone())
    }

    /// Fails unless a staged call still fits the server's tools and the operator's rules.
    pub(crate) async fn readmit(&self, call: &StagedCall) -> Result<()> {
        if call.server != self.place {
            return Err(Errno::NotPermitted.because(format_args!(
                "it was staged for another server than {} now is: add that one again, or delete the call",
                self.service.name
            )));
        }
        let changed = |error: Error| match error.errno() {
            Errno::NotPermitted => error,
            _ => error.about("the server has changed its tools since the call was staged"),
        };
        let tools = self.current_tools().await?;
        self.admit(&tools, &call.tool, &call.arguments).map(drop).map_err(changed)
    }

    /// Makes a call or stages it.
    pub(crate) async fn call(&self, name: &str, arguments: &str, request: &str) -> Result<Called> {
        let workspace = self.workspace;
        let arguments = parse_arguments(arguments)?;
        workspace.call.record.name([format!("{} {name}", self.service.name).as_str()]);
        let mut tools = workspace.sources.metered(self.client.tools()).await?;
        if self.admit(&tools, name, &arguments).is_err() {
            tools = self.current_tools().await?;
        }
        let tool = self.admit(&tools, name, &arguments)?;
        let is_staged = self.rule(&tool) == ToolRule::Stage;
        if is_staged || !tool.is_marked_read_only {
            workspace.call.caller.require(Right::Write)?;
        }
        if is_staged {
            let call = StagedCall::new(&self.service.name, &self.place, name, arguments);
            return call.stage(workspace, request).await.map(Called::Staged);
        }
        if tool.is_marked_read_only {
            let result =
                workspace.sources.metered(self.client.call_to_read(name, arguments)).await?;
            return result.to_json().map(Called::Answered);
        }
        // This finds out that a session is dead while that is still harmless.
        self.current_tools().await?;
        if request.is_empty() {
            let result = workspace.sources.metered(self.client.call(name, arguments)).await?;
            return result.to_json().map(Called::Answered);
        }
        let key = key_of(&[workspace.id(), "request", request]);
        match send_once(workspace, &self.client, &key, 1, name, arguments).await? {
            Sent::Answered(result) => result.to_json().map(Called::Answered),
            Sent::Unanswered(error) => Err(error),
            Sent::ByAnother => {
                Err(Errno::Io.because("the call was sent already, and its answer was lost"))
            }
        }
    }
}
