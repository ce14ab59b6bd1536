//! What a command may ask of the shell that runs it.

use std::time::Duration;

use crate::{Budget, Files, Registry, Stop};

/// What to run.
pub enum Program {
    /// A name and its arguments, as `execvp(3)` takes them. It finds commands, scripts, `bash`, and
    /// builtins such as `echo` that are also programs on Linux, but not functions.
    Words(Vec<Vec<u8>>),
    /// The text of a script, as for `sh -c`.
    Script(Vec<u8>),
}

/// A child of the running command.
pub struct Launch {
    /// What it runs.
    pub program: Program,
    /// Its directory, descriptors and umask.
    pub files: Files,
    /// Its whole environment; `None` inherits the caller's.
    pub environment: Option<Vec<(Vec<u8>, Vec<u8>)>>,
    /// The caller's budget, or a child of it if it may have to be stopped alone.
    pub budget: Budget,
}

/// A child that is ready to run, on this thread or through [`Budget::spawn`]. It enters its budget,
/// closes its descriptors when it ends, and gives its exit status: 127, after a message, if the
/// program is not found.
pub type Job = Box<dyn FnOnce() -> Result<u8, Stop> + Send>;

/// A shell, a subshell or a command that is running in this script.
#[derive(Clone, Debug)]
pub struct ProcessInfo {
    /// Its number, as in `$$` and `$!`.
    pub id: u32,
    /// The number of the process that started it.
    pub parent_id: u32,
    /// The name of its program, without a directory.
    pub name: Vec<u8>,
    /// Its program and its arguments, with spaces between them.
    pub command_line: Vec<u8>,
    /// How long it has run.
    pub age: Duration,
    /// It is the command that asked. Its name and its command line may then be empty.
    pub is_caller: bool,
}

/// The shell, as seen from a command. Nothing here reaches the host.
pub trait Shell {
    /// The value of an exported variable.
    fn variable(&self, name: &str) -> Option<Vec<u8>>;

    /// Every exported variable.
    fn environment(&self) -> Vec<(Vec<u8>, Vec<u8>)>;

    /// The path of what [`Program::Words`] would run for `name`. Commands appear under `/usr/bin`.
    fn locate(&self, name: &[u8]) -> Result<Option<Vec<u8>>, Stop>;

    /// The commands that it can run.
    fn commands(&self) -> &'static Registry;

    /// Prepares a child. Flush standard output first, if the child shares it.
    fn prepare(&self, launch: Launch) -> Job;

    /// The script's running processes, oldest first.
    fn processes(&self) -> Result<Vec<ProcessInfo>, Stop>;

    /// Sends a signal to one of the script's processes, and says whether it was still running.
    fn send_signal(&self, id: u32, signal: u8) -> bool;
}
