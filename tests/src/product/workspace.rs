//! A lasting workspace, through the command line.

use std::process::Stdio;

use super::Mirage;
use crate::{Output, Process, output};

/// A workspace of a [`Mirage`].
pub struct Workspace<'a> {
    pub(super) mirage: &'a Mirage,
    /// Its id or name.
    pub id: String,
}

impl<'a> Workspace<'a> {
    /// The installation that has it.
    pub fn mirage(&self) -> &'a Mirage {
        self.mirage
    }

    /// Runs `mirage VERB WS ARGUMENTS`.
    pub fn cli(&self, verb: &str, arguments: &[&str]) -> Output {
        output(self.mirage.command(&[verb, &self.id]).args(arguments), b"")
    }

    /// Runs a script in the default session.
    pub fn exec(&self, script: &str) -> Output {
        self.cli("exec", &["--", script])
    }

    /// Starts `mirage VERB WS ARGUMENTS`, with a pipe to its standard input.
    pub fn spawn(&self, verb: &str, arguments: &[&str]) -> Process {
        Process::spawn(self.mirage.command(&[verb, &self.id]).args(arguments).stdin(Stdio::piped()))
    }

    /// Runs the script `before`, then `meanwhile`, then `after`, with both scripts in one `exec`.
    #[track_caller]
    pub fn interleave(
        &self,
        flags: &[&str],
        [before, after]: [&str; 2],
        meanwhile: impl FnOnce(),
    ) -> Output {
        let script = format!("{before}\necho paused; read -r\n{after}");
        let mut running = self.spawn("exec", &[flags, &["--", &script]].concat());
        running.await_line("paused");
        meanwhile();
        running.feed(b"\n");
        running.close_stdin();
        running.output()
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
