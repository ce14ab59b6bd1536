//! Programs of the command plane's machine, which the operator lets a script run.

use std::path::PathBuf;

use super::definition::BROKEN_PIPE;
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
    /// Turns the result of the run into an exit status. A failure is reported under `name`.
    pub fn status(&self, name: &str, result: Result<u8>) -> Result<u8, Stop> {
        self.budget.check()?;
        match result {
            Ok(status) => Ok(status),
            Err(Error::Stop(why)) => Err(why),
            Err(error) if error.is_broken_pipe() => Ok(BROKEN_PIPE),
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

    /// Whether an absolute path on the host is a program that may run. The target of a link in the
    /// workspace may be any of an allowed program's paths.
    fn has(&self, path: &str, is_link_target: bool) -> bool;

    /// Runs one, and gives its exit status.
    fn run(&self, process: &Process<'_>) -> Result<u8>;

    /// If a program listens on `port` of the sandbox's loopback, gives a Unix socket that forwards one
    /// connection to it.
    fn connect(&self, port: u16, budget: &Budget) -> Result<Option<PathBuf>>;
}
