//! Services and their tools on the wire.

use mirage_types::{Called, Errno, Error, McpServer, Result, Service, Tool, ToolRule};

use crate::{given, known, time, v1, v1::call_tool_response::Outcome};

impl From<ToolRule> for v1::ToolRule {
    fn from(rule: ToolRule) -> Self {
        match rule {
            ToolRule::Allow => Self::Allow,
            ToolRule::Stage => Self::Stage,
            ToolRule::Deny => Self::Deny,
        }
    }
}

fn rule(number: i32) -> Result<ToolRule> {
    match known("tool rule", number)? {
        v1::ToolRule::Allow => Ok(ToolRule::Allow),
        v1::ToolRule::Stage => Ok(ToolRule::Stage),
        v1::ToolRule::Deny => Ok(ToolRule::Deny),
        v1::ToolRule::Unspecified => Err(Errno::Invalid.because("a tool's rule is missing")),
    }
}

impl From<McpServer> for v1::McpServer {
    fn from(server: McpServer) -> Self {
        Self {
            url: server.url.unwrap_or_default(),
            program: server.program,
            directory: server.directory.unwrap_or_default(),
            env: server.env,
            secrets: server.secrets.into_iter().map(|(name, it)| (name, it.into())).collect(),
            token: server.token.map(Into::into),
            oauth_file: server.oauth_file.unwrap_or_default(),
        }
    }
}

impl TryFrom<v1::McpServer> for McpServer {
    type Error = Error;

    fn try_from(server: v1::McpServer) -> Result<Self> {
        let secrets = server.secrets.into_iter().map(|(name, it)| Ok((name, it.try_into()?)));
        Ok(Self {
            url: given(server.url),
            program: server.program,
            directory: given(server.directory),
            env: server.env,
            secrets: secrets.collect::<Result<_>>()?,
            token: server.token.map(TryInto::try_into).transpose()?,
            oauth_file: given(server.oauth_file),
        })
    }
}

impl From<Service> for v1::Service {
    fn from(service: Service) -> Self {
        let numbered = |(name, rule)| (name, v1::ToolRule::from(rule).into());
        Self {
            name: service.name,
            description: service.description,
            server: service.server.map(Into::into),
            connection: service.connection.unwrap_or_default(),
            tools: service.tools.into_iter().map(numbered).collect(),
            timeout: service.timeout.map(time::span),
        }
    }
}

impl TryFrom<v1::Service> for Service {
    type Error = Error;

    fn try_from(service: v1::Service) -> Result<Self> {
        let tools = service.tools.into_iter().map(|(name, number)| Ok((name, rule(number)?)));
        let timeout = service.timeout.map(TryInto::try_into).transpose();
        Ok(Self {
            name: service.name,
            description: service.description,
            server: service.server.map(TryInto::try_into).transpose()?,
            connection: given(service.connection),
            tools: tools.collect::<Result<_>>()?,
            timeout: timeout.map_err(|error| Errno::Invalid.because(error).about("timeout"))?,
        })
    }
}

impl From<Tool> for v1::Tool {
    fn from(Tool { name, description, input_schema, rule }: Tool) -> Self {
        Self { name, description, input_schema, rule: v1::ToolRule::from(rule).into() }
    }
}

impl TryFrom<v1::Tool> for Tool {
    type Error = Error;

    fn try_from(tool: v1::Tool) -> Result<Self> {
        let v1::Tool { name, description, input_schema, .. } = tool;
        Ok(Self { name, description, input_schema, rule: rule(tool.rule)? })
    }
}

impl From<Called> for v1::CallToolResponse {
    fn from(called: Called) -> Self {
        let outcome = match called {
            Called::Answered(result) => Outcome::Result(result),
            Called::Staged(path) => Outcome::StagedPath(path),
        };
        Self { outcome: Some(outcome) }
    }
}

impl TryFrom<v1::CallToolResponse> for Called {
    type Error = Error;

    fn try_from(response: v1::CallToolResponse) -> Result<Self> {
        match response.outcome {
            Some(Outcome::Result(result)) => Ok(Self::Answered(result)),
            Some(Outcome::StagedPath(path)) => Ok(Self::Staged(path)),
            None => Err(Errno::Io.because("the reply has no outcome")),
        }
    }
}
