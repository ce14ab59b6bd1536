//! A lasting workspace, through the command line.

use super::Mirage;
use crate::{Output, output};

/// A workspace of a [`Mirage`].
pub struct Workspace<'a> {
    pub(super) mirage: &'a Mirage,
    /// Its id or name.
    pub id: String,
}

impl<'a> Workspace<'a> {
    /// Runs `mirage VERB WS ARGUMENTS`.
    pub fn cli(&self, verb: &str, arguments: &[&str]) -> Output {
        output(self.mirage.command(&[verb, &self.id]).args(arguments), b"")
    }

    /// Runs a script in the default session.
    pub fn exec(&self, script: &str) -> Output {
        self.cli("exec", &["--", script])
    }

    /// Runs `mirage sync`.
    pub fn sync(&self) -> Output {
        self.cli("sync", &[])
    }

    /// Forks it.
    #[track_caller]
    pub fn fork(&self, name: &str) -> Workspace<'a> {
        self.cli("fork", &["--name", name]).ok();
        self.mirage.workspace(name)
    }

    /// Each staged change, as `added /s3/a` or `conflict /s3/b`, in the order of their paths.
    #[track_caller]
    pub fn status(&self) -> Vec<String> {
        let json = self.cli("status", &["--json"]).ok();
        let mut changes: Vec<serde_json::Value> = serde_json::from_str(&json).unwrap();
        changes.sort_by_key(|change| change["path"].as_str().map(str::to_owned));
        let line = |change: &serde_json::Value| {
            let word = change["change"].as_str().unwrap();
            let word = if change["conflict"].is_null() { word } else { "conflict" };
            format!("{word} {}", change["path"].as_str().unwrap())
        };
        changes.iter().map(line).collect()
    }
}
