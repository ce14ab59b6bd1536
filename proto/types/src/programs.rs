//! What the operator lets a workspace's scripts use of the world outside: programs, and credentials.

use serde::{Deserialize, Serialize};

use crate::{Errno, Result, SecretSource};

/// The programs of the command plane's machine that scripts may run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Programs {
    /// Every program on the path, and those in the workspace.
    pub all: bool,
    /// Without `all`: the names of those that may run.
    pub names: Vec<String>,
    /// The directories that they are looked for in. With none, the command plane's own `PATH` counts.
    pub path: Vec<String>,
}

impl Programs {
    /// Whether any may run.
    pub fn is_on(&self) -> bool {
        self.all || !self.names.is_empty()
    }

    /// Whether the one with this name may run.
    pub fn allows(&self, name: &str) -> bool {
        self.all || self.names.iter().any(|allowed| allowed == name)
    }

    /// Refuses a name that is a path, and a directory that is not absolute.
    pub fn check(&self) -> Result<()> {
        if let Some(name) = self.names.iter().find(|name| name.is_empty() || name.contains('/')) {
            return Err(Errno::Invalid.because(format_args!(
                "invalid program name '{}': give a name that is on PATH, such as python3",
                name.escape_debug()
            )));
        }
        let is_plain = |it: &&String| it.starts_with('/') && !it.contains([':', '\0']);
        match self.path.iter().find(|directory| !is_plain(directory)) {
            Some(directory) => Err(Errno::Invalid.because(format_args!(
                "invalid directory of programs '{}': give an absolute path without ':'",
                directory.escape_debug()
            ))),
            None => Ok(()),
        }
    }
}

/// [`Programs`] as a YAML file gives them.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "programs is true, false or a list of names")]
pub enum ProgramChoice {
    /// All of them, or none.
    All(bool),
    /// Those with these names.
    Named(Vec<String>),
}

impl From<ProgramChoice> for Programs {
    fn from(choice: ProgramChoice) -> Self {
        match choice {
            ProgramChoice::All(all) => Self { all, ..Self::default() },
            ProgramChoice::Named(names) => Self { names, ..Self::default() },
        }
    }
}

/// A secret that `curl` and `wget` send to one host, and that scripts never see.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostCredential {
    /// `HOST` or `HOST:PORT`, without a wildcard.
    pub host: String,
    /// Where the command plane finds the secret.
    pub secret: SecretSource,
    /// The header whose whole value is the secret. With none, it is sent as a bearer token.
    #[serde(default)]
    pub header: Option<String>,
}

impl HostCredential {
    /// Refuses one that could go to more than one host, or whose header has no valid name.
    pub fn check(&self) -> Result<()> {
        let invalid = |why: &str| {
            let host = self.host.escape_debug();
            Err(Errno::Invalid.because(format_args!("the credential for '{host}': {why}")))
        };
        if self.host.is_empty() || self.host.contains(['*', '/']) {
            return invalid("name one HOST or HOST:PORT");
        }
        let is_name = |name: &String| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        if self.header.as_ref().is_none_or(is_name) {
            Ok(())
        } else {
            invalid("a header's name has only letters, digits, '-' and '_'")
        }
    }
}
