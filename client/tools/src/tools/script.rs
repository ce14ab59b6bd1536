//! The tools that run a script: `shell`, and `glob` and `grep`, which are `rg`.

use std::time::Duration;

use mirage_sdk::{Errno, Output, Result, Script, path};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, call::absolute, table::Tool};
use crate::{arguments::quoted, reply::Reply};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

/// The exit code of `rg` when it has found nothing.
const RG_NO_MATCH: u8 = 1;

fn root() -> String {
    "/".to_owned()
}

impl Call<'_> {
    async fn exec(&self, script: Script, asked: Option<Duration>) -> Result<Output> {
        let timeout = match (asked, self.settings.timeout) {
            (Some(asked), Some(longest)) => asked.min(longest),
            (Some(only), None) | (None, Some(only)) => only,
            (None, None) => DEFAULT_TIMEOUT,
        };
        let agent_id = self.settings.agent_id.clone();
        let script = Script { timeout: Some(timeout), agent_id, ..script };
        self.workspace.exec(script, "", Some(self.room() as u64)).await
    }

    /// Runs `rg` in no session, where no function can stand in for it. Its arguments are part of the
    /// script, so that the journal has them.
    async fn search(&self, directory: &str, arguments: &[&str]) -> Result<Reply> {
        let words: Vec<_> = arguments.iter().copied().map(quoted).collect();
        let text = format!("rg --hidden --sort=path {}", words.join(" "));
        let script = Script { cwd: Some(directory.to_owned()), ..Script::new(text) };
        let output = self.exec(script, None).await?;
        if output.exit_code != RG_NO_MATCH {
            return Ok(Reply::Ran(output));
        }
        // It may have said what it skipped.
        let skipped = String::from_utf8_lossy(&output.stderr);
        Ok(Reply::text(format!("no matches\n{skipped}").trim_end()))
    }
}

/// Run a bash script in the workspace, and get its output and exit code. The directory, variables and
/// functions are kept for the next call, and options such as `set -e` are not. Background jobs are stopped
/// when the script ends, so `wait` for them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Shell {
    /// The script.
    command: String,
    /// Stop it after this many seconds. The default is 120.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "u32")]
    timeout: Option<u32>,
}

impl Tool for Shell {
    async fn run(self, call: &Call<'_>) -> Result<Reply> {
        if self.timeout == Some(0) {
            return Err(Errno::Invalid.because("the timeout is at least 1 second"));
        }
        let script =
            Script { session: Some(call.settings.session.clone()), ..Script::new(self.command) };
        let timeout = self.timeout.map(|seconds| Duration::from_secs(seconds.into()));
        call.exec(script, timeout).await.map(Reply::Ran)
    }
}

/// List the files whose paths fit a glob, in order. It skips .git, and directories that a .gitignore
/// names.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Glob {
    /// Such as `src/**/*.{c,h}`. With no slash, as in `*.log`, it fits names at any depth.
    pattern: String,
    /// The absolute path of the directory to look in.
    #[serde(default = "root")]
    path: String,
}

/// Moves a glob's leading directories, as far as they have no wildcard, from the glob to the directory
/// that is searched. Listing only that directory saves requests.
fn narrow(directory: &str, glob: &str) -> (String, String) {
    let first_wildcard = glob.find(['*', '?', '[', '{', '\\', '!']).unwrap_or(glob.len());
    let Some(slash) = glob[..first_wildcard].rfind('/') else {
        return (path::normalize(directory), glob.to_owned());
    };
    let deeper = path::join(directory, &glob[..=slash]);
    // The glob keeps the slash, which anchors it to that directory.
    (path::normalize(&deeper), glob[slash..].to_owned())
}

impl Tool for Glob {
    async fn run(self, call: &Call<'_>) -> Result<Reply> {
        let (directory, glob) = narrow(&absolute(&self.path)?, &self.pattern);
        call.search(&directory, &["--files", "-g", &glob, "-g", "!.git", "--", &directory]).await
    }
}

/// Search files for a regular expression, and get `path:line:text` for each match. It searches
/// compressed files, and PDF and Office files as their text. It skips .git and what a .gitignore names,
/// and names the binary files that it skips. It reads every file that it searches, so narrow the path.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Grep {
    /// A regular expression, as ripgrep takes it.
    pattern: String,
    /// The absolute path of a file or a directory.
    #[serde(default = "root")]
    path: String,
    /// Search only the files that fit this glob, such as `*.py`.
    #[serde(default)]
    glob: String,
    /// Match either letter case.
    #[serde(default)]
    ignore_case: bool,
    /// Show this many lines before and after each match.
    #[serde(default)]
    context: u32,
    /// List only the paths of the files that match.
    #[serde(default)]
    files_only: bool,
}

impl Tool for Grep {
    async fn run(self, call: &Call<'_>) -> Result<Reply> {
        let path = absolute(&self.path)?;
        let context = format!("-C{}", self.context);
        let found = call.workspace.stat(&path, mirage_sdk::Follow::Yes).await;
        // A glob with a slash starts from the script's directory.
        let directory = if found.is_ok_and(|found| found.stat.is_dir()) { &path } else { "/" };
        let mut arguments = vec!["-nH", "-M1000", "--max-columns-preview"];
        arguments.extend(["--crlf", "-z", "--documents", "--show-skipped"]);
        if self.context > 0 {
            arguments.push(&context);
        }
        if self.ignore_case {
            arguments.push("-i");
        }
        if self.files_only {
            arguments.push("-l");
        }
        if !self.glob.is_empty() {
            arguments.extend(["-g", &self.glob]);
        }
        arguments.extend(["-g", "!.git", "-e", &self.pattern, "--", &path]);
        call.search(directory, &arguments).await
    }
}
