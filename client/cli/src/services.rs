//! Services, as flags and as YAML. A key is its flag's name.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use clap::Args;
use mirage_sdk::{Errno, McpServer, Result, SecretSource, Service, ToolRule};
use serde::Deserialize;

use crate::{
    describe::variable,
    extensions::{pairs, seconds},
    flags::assignment,
};

/// Its files, variables and programs are the data plane's.
#[derive(Args, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ServiceSettings {
    /// One line for `help` and for models
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// The server's URL, for streamable HTTP
    #[arg(long)]
    pub(crate) url: Option<String>,
    /// A service in the data plane's configuration
    #[arg(long, value_name = "NAME")]
    connection: Option<String>,
    /// A file that has the server's bearer token
    #[arg(long, value_name = "FILE", conflicts_with = "secret_env")]
    secret_file: Option<PathBuf>,
    /// A variable of the data plane that has it
    #[arg(long, value_name = "NAME")]
    secret_env: Option<String>,
    /// A sign-in from `mirage service login`
    #[arg(long, value_name = "FILE")]
    pub(crate) oauth_file: Option<PathBuf>,
    /// A variable for the program, or a header for the URL, which is no secret; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    #[serde(deserialize_with = "pairs")]
    env: Vec<(String, String)>,
    /// The same, with a secret that is in a file; may be repeated
    #[arg(long, value_name = "NAME=FILE", value_parser = assignment)]
    #[serde(skip)]
    secret: Vec<(String, String)>,
    #[arg(skip)]
    secrets: BTreeMap<String, SecretSource>,
    /// Make calls to this tool at once; one * stands for any text; may be repeated
    #[arg(long, value_name = "TOOL")]
    allow: Vec<String>,
    /// Stage calls to this tool, even if its server marks it as read-only; may be repeated
    #[arg(long, value_name = "TOOL")]
    stage: Vec<String>,
    /// Refuse calls to this tool; may be repeated
    #[arg(long, value_name = "TOOL")]
    deny: Vec<String>,
    /// The longest that a call may take [default: 60]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<String>,
    /// The server's program and its arguments, for standard input and output
    #[arg(last = true, value_name = "PROGRAM", required_unless_present_any = ["url", "connection"])]
    program: Vec<String>,
}

fn absolute(from: &Path, path: impl AsRef<Path>) -> Result<String> {
    let path = std::path::absolute(from.join(path))?;
    Ok(path.to_str().ok_or(Errno::NotUtf8)?.to_owned())
}

impl ServiceSettings {
    /// The service to ask for. If the data plane `is_ours`, paths start at `from`, and the program is
    /// found and run as it would be there.
    pub(crate) fn specify(self, name: String, from: &Path, is_ours: bool) -> Result<Service> {
        let locate = |path: &Path| match is_ours {
            true => absolute(from, path),
            false => Ok(path.to_string_lossy().into_owned()),
        };
        let mut secrets = self.secrets;
        secrets.extend(
            self.secret.into_iter().map(|(name, file)| (name, SecretSource::File { file })),
        );
        for secret in secrets.values_mut() {
            if let SecretSource::File { file } = secret {
                *file = locate(file.as_ref())?;
            }
        }
        let token = match (self.secret_file, self.secret_env) {
            (Some(_), Some(_)) => {
                return Err(Errno::Invalid.because("a secret is in a file or a variable, not both"));
            }
            (Some(file), None) => Some(SecretSource::File { file: locate(&file)? }),
            (None, env) => env.map(|env| SecretSource::Variable { env }),
        };
        let mut server = McpServer {
            url: self.url,
            program: self.program,
            directory: None,
            env: self.env.into_iter().collect(),
            secrets,
            token,
            oauth_file: self.oauth_file.as_deref().map(locate).transpose()?,
        };
        if let Some(program) = server.program.first_mut().filter(|_| is_ours) {
            if program.contains('/') {
                *program = absolute(from, &*program)?;
            }
            server.directory = Some(absolute(from, ".")?);
            server.env.entry("PATH".to_owned()).or_insert(variable(&["PATH"]).unwrap_or_default());
        }
        // Of two rules for one pattern, the stricter comes last and holds.
        let rules = [
            (self.allow, ToolRule::Allow),
            (self.stage, ToolRule::Stage),
            (self.deny, ToolRule::Deny),
        ];
        let mut tools = BTreeMap::new();
        for (patterns, rule) in rules {
            tools.extend(patterns.into_iter().map(|pattern| (pattern, rule)));
        }
        let service = Service {
            name,
            description: self.description.unwrap_or_default(),
            server: Some(server).filter(|server| *server != McpServer::default()),
            connection: self.connection,
            tools,
            timeout: seconds(self.timeout)?,
        };
        service.check().map_err(|error| error.about(service.name.escape_debug()))?;
        Ok(service)
    }
}
