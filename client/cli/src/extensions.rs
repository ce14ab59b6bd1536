//! Added commands and views, as flags and as YAML. A key is its flag's name.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use clap::Args;
use mirage_sdk::{
    Cost, CustomCommand, CustomView, Errno, LocalProgram, ProviderEndpoint, Result, Runner, Scheme,
    SecretSource,
};
use mirage_transport::{parse_seconds, parse_size};
use serde::{Deserialize, Deserializer};

use crate::flags::assignment;

/// How to reach a provider. Its files and variables are the command plane's.
#[derive(Args, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Provider {
    /// The provider: http://HOST:PORT, https://HOST:PORT or unix:PATH
    #[arg(long)]
    url: Option<String>,
    /// A file of the command plane that has the provider's bearer token
    #[arg(long, value_name = "FILE")]
    secret_file: Option<PathBuf>,
    /// A variable of the command plane that has it
    #[arg(long, value_name = "NAME")]
    secret_env: Option<String>,
    /// Send the secret as an API key
    #[arg(long)]
    api_key: bool,
    /// Send the secret as this user's password
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// Trust the authorities in this PEM file, in place of the system's
    #[arg(long, value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// Show this PEM certificate chain to the provider
    #[arg(long, value_name = "FILE")]
    client_cert: Option<PathBuf>,
    /// The PEM key of that certificate
    #[arg(long, value_name = "FILE")]
    client_key: Option<PathBuf>,
}

#[derive(Args, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct CommandSettings {
    /// One line for `help` and for models
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// cheap, partial, expensive or network [default: expensive]
    #[arg(long)]
    cost: Option<Cost>,
    /// The largest file that goes in or comes back [default: 100M]
    #[arg(long, value_name = "SIZE")]
    max_file_size: Option<String>,
    /// The longest that one run may take
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<String>,
    /// Let the program read this too; may be repeated
    #[arg(long, value_name = "PATH")]
    readable: Vec<PathBuf>,
    /// Give the program a variable, which is no secret; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    #[serde(deserialize_with = "pairs")]
    env: Vec<(String, String)>,
    /// The memory of each of the program's processes [default: 2G]
    #[arg(long, value_name = "SIZE")]
    max_memory: Option<String>,
    /// Give the program, and so every script, all the access of the server's user
    #[arg(long)]
    unconfined: bool,
    #[command(flatten)]
    provider: Provider,
    /// The program, and its first arguments
    #[arg(last = true, value_name = "PROGRAM", required_unless_present = "url")]
    program: Vec<String>,
}

#[derive(Args, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ViewSettings {
    /// One line for `help` and for models
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// The provider turns an edited view back into stored bytes
    #[arg(long)]
    writable: bool,
    /// The largest file, and the largest view [default: 100M]
    #[arg(long, value_name = "SIZE")]
    max_file_size: Option<String>,
    /// The longest that the provider may be silent [default: 60]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<String>,
    #[command(flatten)]
    provider: Provider,
}

pub(crate) fn pairs<'de, D: Deserializer<'de>>(map: D) -> Result<Vec<(String, String)>, D::Error> {
    BTreeMap::deserialize(map).map(|map| map.into_iter().collect())
}

/// Parses the size that was given for a key, if any.
pub(crate) fn size(key: &str, text: Option<String>) -> Result<Option<u64>> {
    let Some(text) = text else { return Ok(None) };
    parse_size(&text).map(Some).map_err(|error| error.about(key))
}

pub(crate) fn seconds(text: Option<String>) -> Result<Option<Duration>> {
    let Some(text) = text else { return Ok(None) };
    parse_seconds(&text).map(Some).map_err(|error| error.about("timeout"))
}

/// A link is not resolved: a virtual environment's `python` is one, and depends on where it lies.
fn absolute(from: &Path, path: impl AsRef<Path>) -> Result<PathBuf> {
    Ok(std::path::absolute(from.join(path))?)
}

fn invalid<T>(why: &str) -> Result<T> {
    Err(Errno::Invalid.because(why))
}

pub(crate) fn split_view(name: &str) -> Result<(&str, &str)> {
    match name.trim_start_matches('.').split_once('@') {
        Some(parts) => Ok(parts),
        None => invalid("a view is named as EXTENSION@NAME, such as ipynb@text"),
    }
}

impl Provider {
    fn specify(self, from: &Path) -> Result<ProviderEndpoint> {
        let file = |path: Option<PathBuf>| match path {
            Some(path) => absolute(from, path).map(Some),
            None => Ok(None),
        };
        let Some(url) = self.url else { return invalid("a provider needs a url") };
        let secret = match (file(self.secret_file)?, self.secret_env) {
            (Some(_), Some(_)) => return invalid("a secret is in a file or a variable, not both"),
            (Some(path), None) => {
                Some(SecretSource::File { file: path.to_string_lossy().into_owned() })
            }
            (None, Some(env)) => Some(SecretSource::Variable { env }),
            (None, None) => None,
        };
        let scheme = match self.user {
            Some(_) if self.api_key => {
                return invalid("a secret is an API key or a password, not both");
            }
            Some(user) => Scheme::User(user),
            None if self.api_key => Scheme::ApiKey,
            None => Scheme::default(),
        };
        Ok(ProviderEndpoint {
            url,
            secret,
            scheme,
            ca_cert: file(self.ca_cert)?,
            client_cert: file(self.client_cert)?,
            client_key: file(self.client_key)?,
        })
    }
}

impl CommandSettings {
    /// Relative paths start at `from`.
    pub(crate) fn specify(self, name: String, from: &Path) -> Result<CustomCommand> {
        let subject = format!("command '{}'", name.escape_debug());
        self.into_command(name, from).map_err(|error| error.about(subject))
    }

    fn into_command(self, name: String, from: &Path) -> Result<CustomCommand> {
        let readable = self.readable.iter().map(|path| absolute(from, path));
        let mut program = LocalProgram {
            argv: self.program,
            environment: self.env.into_iter().collect(),
            readable: readable.collect::<Result<_>>()?,
            unconfined: self.unconfined,
            max_memory: size("max_memory", self.max_memory)?,
        };
        // The program runs elsewhere, so `./tool.py` must be made absolute here.
        for (index, word) in program.argv.iter_mut().enumerate() {
            let is_path = word.starts_with("./") || (index == 0 && word.contains('/'));
            if is_path {
                *word = absolute(from, &*word)?.to_str().ok_or(Errno::NotUtf8)?.to_owned();
            }
        }
        let has_program = program != LocalProgram::default();
        let has_provider = self.provider != Provider::default();
        if has_program == has_provider {
            return invalid("give either a program and its settings, or a provider and its");
        }
        let runner = if has_program {
            Runner::Program(program)
        } else {
            Runner::Provider(self.provider.specify(from)?)
        };
        Ok(CustomCommand {
            name,
            description: self.description.unwrap_or_default(),
            cost: self.cost.unwrap_or_default(),
            runner: Some(runner),
            max_file_size: size("max_file_size", self.max_file_size)?,
            timeout: seconds(self.timeout)?,
        })
    }
}

impl ViewSettings {
    /// Relative paths start at `from`.
    pub(crate) fn specify(self, key: &str, from: &Path) -> Result<CustomView> {
        let specify = || -> Result<_> {
            let (extension, name) = split_view(key)?;
            Ok(CustomView {
                extension: extension.to_owned(),
                name: name.to_owned(),
                description: self.description.unwrap_or_default(),
                provider: Some(self.provider.specify(from)?),
                writable: self.writable,
                max_file_size: size("max_file_size", self.max_file_size)?,
                timeout: seconds(self.timeout)?,
            })
        };
        specify().map_err(|error| error.about(format_args!("view '{}'", key.escape_debug())))
    }
}
