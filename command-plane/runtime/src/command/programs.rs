//! Programs of the command plane's machine, which the operator lets a script run.

use std::path::PathBuf;

use crate::{Budget, Error, Files, Result, Stop};

/// The exit status when a program could not be run, or its answer could not be used.
const CANNOT_RUN: u8 = 126;

/// One run of a program or an added command.
#[derive(Clone)]
pub struct Process<'a> {
    /// The file to run.
    pub path: &'a [u8],
    /// The name that it knows itself by, and its arguments.
    pub argv: Vec<Vec<u8>>,
    /// The script's exported variables.
    pub environment: Vec<(Vec<u8>, Vec<u8>)>,
    /// Its directory, descriptors and umask.
    pub files: &'a Files,
    /// The part of the script that it belongs to.
    pub budget: &'a Budget,
}

impl Process<'_> {
    /// The exit status for what has come of it. A failure is reported under `name`.
    pub fn status(&self, name: &str, result: Result<u8>) -> Result<u8, Stop> {
        self.budget.check()?;
        match result {
            Ok(status) => Ok(status),
            Err(Error::Stop(why)) => Err(why),
            Err(error) if error.is_broken_pipe() => Ok(141),
            Err(error) => {
                // If the message cannot be written either, the status still tells.
                let _ = self.files.descriptors.writer(2).write(format!("{name}: {error}\n"));
                Ok(if matches!(error, Error::Write(_)) { 1 } else { CANNOT_RUN })
            }
        }
    }
}

/// The programs that a script may run.
pub trait Programs: Send + Sync {
    /// What `PATH` starts as.
    fn search_path(&self) -> String;

    /// Whether any program may run, those in the workspace included.
    fn allows_all(&self) -> bool;

    /// Whether the host has one that may run at an absolute path. The target of a link in the workspace
    /// may be any path of an allowed program.
    fn has(&self, path: &str, is_link_target: bool) -> bool;

    /// Runs one, and gives its exit status.
    fn run(&self, process: &Process<'_>) -> Result<u8>;

    /// If one of them listens on a port of their loopback: a Unix socket that leads there, once.
    fn connect(&self, port: u16, budget: &Budget) -> Result<Option<PathBuf>>;
}
