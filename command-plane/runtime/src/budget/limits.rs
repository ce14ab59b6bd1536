//! The limits on a script, and the reasons for which it stops.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

/// What one script may use. Each field is a setting of the command plane, named by [`Limit`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// How long it may run.
    pub timeout: Duration,
    /// Bytes of heap and extra stack.
    pub memory: u64,
    /// Depth of calls and of nested syntax, in the shell and in the languages that it runs.
    pub nesting: u64,
    /// Words that one expansion may make.
    pub expansion: u64,
    /// Files open at once.
    pub open_files: u64,
    /// Pipeline stages and background jobs running at once.
    pub jobs: u64,
    /// Bytes of standard output and error that a unary call may produce.
    pub output: u64,
    /// Bytes that `sort` and its like may spill to the command plane's disk.
    pub scratch: u64,
    /// Bytes of session state.
    pub session: u64,
    /// Bytes of memory that all the processes of its programs hold together.
    pub program_memory: u64,
    /// Their processes and threads at once.
    pub processes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(3600),
            memory: 1 << 30,
            nesting: 10_000,
            expansion: 10_000_000,
            open_files: 1024,
            jobs: 256,
            output: 1 << 30,
            scratch: 64 << 30,
            session: 2 << 20,
            program_memory: 4 << 30,
            processes: 1024,
        }
    }
}

impl Limits {
    /// The value of one limit; a time is in seconds.
    pub fn get(&self, limit: Limit) -> u64 {
        match limit {
            Limit::Timeout => self.timeout.as_secs_f64().ceil() as u64,
            Limit::Memory => self.memory,
            Limit::Nesting => self.nesting,
            Limit::Expansion => self.expansion,
            Limit::OpenFiles => self.open_files,
            Limit::Jobs => self.jobs,
            Limit::Output => self.output,
            Limit::Scratch => self.scratch,
            Limit::Session => self.session,
            Limit::ProgramMemory => self.program_memory,
            Limit::Processes => self.processes,
            Limit::ProcessMemory => super::memory::process_memory(),
            Limit::ProcessThreads => super::threads::MAX_THREADS,
        }
    }
}

/// Names one of the [`Limits`], or a limit that all scripts share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    /// [`Limits::timeout`].
    Timeout,
    /// [`Limits::memory`].
    Memory,
    /// [`Limits::nesting`].
    Nesting,
    /// [`Limits::expansion`].
    Expansion,
    /// [`Limits::open_files`].
    OpenFiles,
    /// [`Limits::jobs`].
    Jobs,
    /// [`Limits::output`].
    Output,
    /// [`Limits::scratch`].
    Scratch,
    /// [`Limits::session`].
    Session,
    /// [`Limits::program_memory`].
    ProgramMemory,
    /// [`Limits::processes`].
    Processes,
    /// The memory of all running scripts together.
    ProcessMemory,
    /// The threads of all running scripts together.
    ProcessThreads,
}

impl Limit {
    /// What is limited, its unit, and the setting that changes it.
    const fn words(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Timeout => ("time", "s", "--timeout, up to --max-timeout"),
            Self::Memory => ("memory", "bytes", "--max-memory"),
            Self::Nesting => ("nesting", "levels", "--max-nesting"),
            Self::Expansion => ("expansion", "words", "--max-expansion"),
            Self::OpenFiles => ("open file", "files", "--max-open-files"),
            Self::Jobs => ("job", "jobs", "--max-jobs"),
            Self::Output => ("output", "bytes", "--max-output"),
            Self::Scratch => ("scratch space", "bytes", "--max-scratch"),
            Self::Session => ("session size", "bytes", "--max-session"),
            Self::ProgramMemory => ("program memory", "bytes", "--max-program-memory"),
            Self::Processes => ("process", "processes and threads", "--max-processes"),
            Self::ProcessMemory => ("shared memory", "bytes", "--max-total-memory"),
            Self::ProcessThreads => ("shared thread", "threads", "none; add replicas"),
        }
    }
}

/// Why a script, or a part of one, must stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The caller left or asked for it, or the script has ended.
    Cancelled,
    /// `kill` or `timeout` sent this signal. Only the part under that child budget stops.
    Signal(u8),
    /// The script passed this limit, which had this value. All of the script stops.
    Limit(Limit, u64),
    /// A queued write could not be stored. All of the script stops.
    NotStored,
}

impl Stop {
    /// The exit status that reports it.
    pub fn status(self) -> u8 {
        match self {
            Self::Cancelled => 130,
            Self::Signal(signal) => signal.saturating_add(128),
            Self::Limit(Limit::Timeout, _) => 124,
            Self::Limit(..) | Self::NotStored => 125,
        }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cancelled => f.write_str("cancelled"),
            Self::NotStored => f.write_str("a write was not stored"),
            Self::Signal(signal) => write!(f, "stopped by signal {signal}"),
            Self::Limit(limit, value) => {
                let (what, unit, setting) = limit.words();
                write!(f, "{what} limit of {value} {unit} exceeded (setting: {setting})")
            }
        }
    }
}
