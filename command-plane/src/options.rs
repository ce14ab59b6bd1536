//! The command plane's settings.

use std::{path::PathBuf, time::Duration};

use mirage_runtime::Limits;
use mirage_transport::{parse_seconds, parse_size};

/// The flags of a command plane. All but the last two limit one script.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "command-plane")]
pub struct Options {
    /// Seconds that a script may run
    #[arg(long, env = "MIRAGE_MAX_TIMEOUT", value_name = "SECONDS", value_parser = parse_seconds, default_value = "3600")]
    pub max_timeout: Duration,
    /// Bytes of memory that a script may hold
    #[arg(long, env = "MIRAGE_MAX_MEMORY", value_name = "SIZE", value_parser = parse_size, default_value_t = Limits::default().memory)]
    pub max_memory: u64,
    /// Depth of calls and of nested syntax
    #[arg(long, env = "MIRAGE_MAX_NESTING", value_name = "N", default_value_t = Limits::default().nesting)]
    pub max_nesting: u64,
    /// Words that one expansion may make
    #[arg(long, env = "MIRAGE_MAX_EXPANSION", value_name = "N", default_value_t = Limits::default().expansion)]
    pub max_expansion: u64,
    /// Files that a script may have open
    #[arg(long, env = "MIRAGE_MAX_OPEN_FILES", value_name = "N", default_value_t = Limits::default().open_files)]
    pub max_open_files: u64,
    /// Pipeline stages and background jobs at once
    #[arg(long, env = "MIRAGE_MAX_JOBS", value_name = "N", default_value_t = Limits::default().jobs)]
    pub max_jobs: u64,
    /// Bytes of each output of a unary call, what is spilled to /tmp included
    #[arg(long, env = "MIRAGE_MAX_OUTPUT", value_name = "SIZE", value_parser = parse_size, default_value_t = Limits::default().output)]
    pub max_output: u64,
    /// Bytes that sort and added commands may keep in this machine's temporary directory
    #[arg(long, env = "MIRAGE_MAX_SCRATCH", value_name = "SIZE", value_parser = parse_size, default_value_t = Limits::default().scratch)]
    pub max_scratch: u64,
    /// Bytes of a session's variables and functions
    #[arg(long, env = "MIRAGE_MAX_SESSION", value_name = "SIZE", value_parser = parse_size, default_value_t = Limits::default().session)]
    pub max_session: u64,
    /// Bytes of memory that a script's programs may hold together
    #[arg(long, env = "MIRAGE_MAX_PROGRAM_MEMORY", value_name = "SIZE", value_parser = parse_size, default_value_t = Limits::default().program_memory)]
    pub max_program_memory: u64,
    /// Processes and threads that a script's programs may have at once
    #[arg(long, env = "MIRAGE_MAX_PROCESSES", value_name = "N", default_value_t = Limits::default().processes)]
    pub max_processes: u64,
    /// Bytes of memory that all running scripts may hold together
    #[arg(long, env = "MIRAGE_MAX_TOTAL_MEMORY", value_name = "SIZE", value_parser = parse_size, default_value = "2G")]
    pub max_total_memory: u64,
    /// Files and directories that no program may read, with commas between
    #[arg(long, env = "MIRAGE_PRIVATE", value_name = "PATH", value_delimiter = ',')]
    pub private: Vec<PathBuf>,
}

impl Options {
    /// The limits of a script that asks for this much time.
    pub(crate) fn limits(&self, timeout: Option<Duration>) -> Limits {
        Limits {
            timeout: timeout.map_or(self.max_timeout, |timeout| timeout.min(self.max_timeout)),
            memory: self.max_memory,
            nesting: self.max_nesting,
            expansion: self.max_expansion,
            open_files: self.max_open_files,
            jobs: self.max_jobs,
            output: self.max_output,
            scratch: self.max_scratch,
            session: self.max_session,
            program_memory: self.max_program_memory,
            processes: self.max_processes,
        }
    }
}
