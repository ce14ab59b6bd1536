//! The commands and views that the operator adds to a workspace. None of this holds a secret.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{Errno, Result, SecretSource, mount::setting, view};

/// The most bytes of a file that goes to a program or a provider, or comes back, unless it is set.
pub const DEFAULT_MAX_FILE_SIZE: u64 = 100 << 20;

const MAX_DESCRIPTION: usize = 1024;

setting! {
    /// How much a command asks of a source.
    Cost "cost" {
        /// Metadata at most.
        Cheap "cheap",
        /// A range of each file.
        Partial "partial",
        /// Whole files.
        #[default]
        Expensive "expensive",
        /// Requests to other hosts.
        Network "network",
    }
}

/// A program on the machine that runs it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LocalProgram {
    /// The program and its first arguments.
    pub argv: Vec<String>,
    /// Variables beside the few that every program gets. Scripts can learn them.
    pub environment: BTreeMap<String, String>,
    /// What it may read and run, beside the system's directories.
    pub readable: Vec<PathBuf>,
    /// Run it with all the access of the server's user.
    pub unconfined: bool,
    /// The bytes that each of its processes may allocate, if not 2 GiB.
    pub max_memory: Option<u64>,
}

/// How a secret is sent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scheme {
    /// As a bearer token.
    #[default]
    Bearer,
    /// As an API key.
    ApiKey,
    /// As this user's password.
    User(String),
}

/// How a command plane reaches a provider.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProviderEndpoint {
    /// `http://HOST:PORT`, `https://HOST:PORT` or `unix:PATH`.
    pub url: String,
    /// Where the secret is, if the provider wants one.
    pub secret: Option<SecretSource>,
    /// How it is sent.
    pub scheme: Scheme,
    /// A PEM file of the authorities to trust, in place of the system's.
    pub ca_cert: Option<PathBuf>,
    /// A PEM certificate chain to show.
    pub client_cert: Option<PathBuf>,
    /// The key of that certificate.
    pub client_key: Option<PathBuf>,
}

/// What runs an added command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Runner {
    /// A program beside the command plane.
    Program(LocalProgram),
    /// A `CommandProviderService`.
    Provider(ProviderEndpoint),
}

/// A command that the operator adds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CustomCommand {
    /// What scripts call it.
    pub name: String,
    /// One line, for `help` and for models.
    pub description: String,
    /// How much it asks of a source.
    pub cost: Cost,
    /// What runs it. Only the operator and a command plane are told.
    pub runner: Option<Runner>,
    /// The most bytes of a file that goes in or comes back, if not [`DEFAULT_MAX_FILE_SIZE`].
    pub max_file_size: Option<u64>,
    /// The longest that one run may take.
    pub timeout: Option<Duration>,
}

/// A view that the operator adds: `FILE.EXTENSION@NAME`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CustomView {
    /// What the names of its files end in, after a dot.
    pub extension: String,
    /// What follows the `@`.
    pub name: String,
    /// One line, for `help` and for models.
    pub description: String,
    /// What makes it. Only the operator and a command plane are told.
    pub provider: Option<ProviderEndpoint>,
    /// Whether the provider turns an edited view back into stored bytes.
    pub writable: bool,
    /// The most bytes of a file and of its view, if not [`DEFAULT_MAX_FILE_SIZE`].
    pub max_file_size: Option<u64>,
    /// The longest that the provider may keep a call waiting, if not a minute.
    pub timeout: Option<Duration>,
}

pub(crate) fn require(holds: bool, rule: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Errno::Invalid.because(rule)) }
}

pub(crate) fn is_word(text: &str, most: usize) -> bool {
    text.len() <= most
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

pub(crate) fn is_variable(name: &str) -> bool {
    !name.is_empty() && !name.contains(['=', '\0'])
}

pub(crate) fn check_shared(description: &str, timeout: Option<Duration>) -> Result<()> {
    let is_line = description.len() <= MAX_DESCRIPTION && !description.contains(char::is_control);
    require(is_line, "a description is one line of up to 1024 bytes")?;
    require(timeout != Some(Duration::ZERO), "a timeout cannot be 0")
}

impl LocalProgram {
    /// Refuses what could never run.
    pub fn check(&self) -> Result<()> {
        let is_program = |it: &String| it.starts_with('/') || !it.is_empty() && !it.contains('/');
        require(
            self.argv.first().is_some_and(is_program),
            "a program is an absolute path, or a name in the system's directories",
        )?;
        let mut texts = self.argv.iter().chain(self.environment.values());
        require(
            texts.all(|it| !it.contains('\0')),
            "an argument or a value cannot hold a NUL byte",
        )?;
        require(self.environment.keys().all(|it| is_variable(it)), "invalid name of a variable")?;
        require(self.readable.iter().all(|it| it.is_absolute()), "a readable path is absolute")
    }
}

impl ProviderEndpoint {
    fn check(&self) -> Result<()> {
        let web = self.url.strip_prefix("http://").or(self.url.strip_prefix("https://"));
        let is_host = |rest: &str| {
            let host = rest.strip_suffix('/').unwrap_or(rest);
            !host.is_empty() && !host.contains(['/', '@', '?', '#', ',', ' '])
        };
        // The URL is not repeated, since a wrong one may hold a password.
        require(
            web.map_or(self.url.starts_with("unix:/"), is_host),
            "a provider's URL is http://HOST:PORT, https://HOST:PORT or unix:/PATH",
        )?;
        let secret_file = match &self.secret {
            Some(SecretSource::File { file }) => Some(Path::new(file)),
            Some(SecretSource::Variable { env: name }) => {
                require(is_variable(name), "invalid name of a variable").map(|()| None)?
            }
            None => require(self.scheme == Scheme::Bearer, "an API key or a user needs a secret")
                .map(|()| None)?,
        };
        let tls = [&self.ca_cert, &self.client_cert, &self.client_key].map(Option::as_deref);
        let mut files = tls.into_iter().chain([secret_file]).flatten();
        require(files.all(|it| it.is_absolute()), "a provider's files have absolute paths")?;
        require(
            self.client_cert.is_some() == self.client_key.is_some(),
            "give both a client certificate and its key, or neither",
        )?;
        require(
            tls == [None; 3] || self.url.starts_with("https:"),
            "certificates need an https:// URL",
        )
    }
}

impl CustomCommand {
    /// Refuses what is malformed.
    pub fn check(&self) -> Result<()> {
        let check = || {
            require(
                is_word(&self.name, 128),
                "a name is up to 128 letters, digits, '.', '_' and '-', and starts with a letter or a digit",
            )?;
            check_shared(&self.description, self.timeout)?;
            match &self.runner {
                Some(Runner::Program(program)) => program.check(),
                Some(Runner::Provider(endpoint)) => endpoint.check(),
                None => require(false, "it needs a program or a provider"),
            }
        };
        check().map_err(|error| error.about(format_args!("command '{}'", self.name.escape_debug())))
    }

    /// Its description, or a line in place of a missing one.
    pub fn summary(&self) -> &str {
        if self.description.is_empty() { "Added by the operator." } else { &self.description }
    }
}

impl CustomView {
    /// `EXTENSION@NAME`.
    pub fn key(&self) -> String {
        format!("{}@{}", self.extension, self.name)
    }

    /// Refuses what is malformed, or built in.
    pub fn check(&self) -> Result<()> {
        let check = || {
            let is_lower = |it: &String| is_word(it, 32) && *it == it.to_ascii_lowercase();
            require(
                is_lower(&self.extension) && is_lower(&self.name),
                "an extension and a name are up to 32 lower-case letters, digits, '.', '_' and '-'",
            )?;
            if view::parse(&format!(".{}", self.key())).is_some_and(|it| it.is_reserved()) {
                return Err(Errno::Exists.because("that view is built in"));
            }
            check_shared(&self.description, self.timeout)?;
            self.provider.as_ref().map_or(require(false, "it needs a provider"), |it| it.check())
        };
        check().map_err(|error| error.about(format_args!("view '{}'", self.key().escape_debug())))
    }

    /// The stored file's name or path, and the view, if `name` is that of one of `views`.
    pub fn parse<'a, 'b>(views: &'a [Self], name: &'b str) -> Option<(&'b str, &'a Self)> {
        if views.is_empty() {
            return None;
        }
        let (file, suffix) = name.rsplit_once('@')?;
        let lower = file.to_ascii_lowercase();
        let fits = |view: &&Self| {
            view.name == suffix
                && lower.strip_suffix(&view.extension).is_some_and(|stem| stem.ends_with('.'))
        };
        views.iter().filter(fits).max_by_key(|view| view.extension.len()).map(|view| (file, view))
    }

    /// A line for `help` and for models.
    pub fn summary(&self) -> String {
        let access = if self.writable { "writable" } else { "read-only" };
        format!("FILE.{} ({access}) {}", self.key(), self.description).trim_end().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn view(extension: &str, name: &str, url: &str) -> CustomView {
        let provider = Some(ProviderEndpoint { url: url.into(), ..Default::default() });
        CustomView {
            extension: extension.into(),
            name: name.into(),
            provider,
            ..Default::default()
        }
    }

    #[test]
    fn the_longest_extension_wins() {
        let views = [view("gz", "text", ""), view("tar.gz", "text", "")];
        let found = |name| CustomView::parse(&views, name).map(|(file, it)| (file, &*it.extension));
        assert_eq!(found("/a@b/X.TAR.GZ@text"), Some(("/a@b/X.TAR.GZ", "tar.gz")));
        assert_eq!(found("star.gz@text"), Some(("star.gz", "gz")));
        for name in ["gz@text", "a.gz@other", "a.gz", "a.gz/b@text"] {
            assert_eq!(found(name), None, "{name}");
        }
    }

    #[test]
    fn a_view_cannot_be_built_in_or_have_a_password_in_its_url() {
        assert_eq!(view("csv", "html", "http://host:1").check(), Ok(()));
        assert_eq!(view("csv", "raw", "http://host:1").check().unwrap_err().errno(), Errno::Exists);
        let error = view("csv", "html", "http://me:hunter2@host:1").check().unwrap_err();
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }
}
