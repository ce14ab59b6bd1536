//! One run of a program, from its start until nothing of it is left.

use std::{
    ffi::OsString,
    io,
    os::unix::{ffi::OsStringExt, process::ExitStatusExt},
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    time::{Duration, Instant},
};

use mirage_runtime::{Budget, Descriptors, Errno, Error, Limit, Result, Stop};
use mirage_types::LocalProgram;
use rustix::process::{self, Pid, Resource, Rlimit, Signal};
use tokio::process::{Child, Command};

use super::{
    Scratch,
    confine::Confinement,
    streams::{Feeding, drain},
};

const PATH: &str = "/usr/local/bin:/usr/bin:/bin";
pub(crate) const DEFAULT_MEMORY: u64 = 2 << 30;
const MAX_OPEN_FILES: u64 = 1024;

/// The kernel counts all of a user's threads, so this is added to those that the machine has now.
const MAX_THREADS: u64 = 1024;

/// How often the size of the scratch directory is looked at.
const WATCH_INTERVAL: Duration = Duration::from_secs(1);

/// How long killed processes are waited for. One that nobody reaps would never go.
const KILL_TIMEOUT: Duration = Duration::from_millis(200);

/// One of a script's arguments.
#[derive(Clone, Debug, Default)]
pub(crate) struct Argument {
    pub(crate) text: Vec<u8>,
    /// The workspace's path that it names.
    pub(crate) path: Option<String>,
    /// What comes before that path.
    pub(crate) prefix: Vec<u8>,
    /// Whether `text` leads there from the program's directory too.
    pub(crate) is_relative: bool,
}

impl Argument {
    /// The argument as the program gets it, with an absolute path leading into the scratch directory.
    fn rewritten(&self, scratch: &Scratch) -> OsString {
        let path = match &self.path {
            Some(path) if !self.is_relative => path,
            _ => return OsString::from_vec(self.text.clone()),
        };
        let mut text = OsString::from_vec(self.prefix.clone());
        text.push(scratch.locate(path));
        if self.text.ends_with(b"/") {
            text.push("/");
        }
        text
    }
}

/// A program, and all that it runs with.
pub(crate) struct Run<'a> {
    pub(crate) program: &'a LocalProgram,
    pub(crate) arguments: &'a [Argument],
    /// The script's exported variables.
    pub(crate) environment: &'a [(Vec<u8>, Vec<u8>)],
    pub(crate) cwd: &'a str,
    pub(crate) scratch: &'a Scratch,
    pub(crate) max_file_size: u64,
    /// What it may never read.
    pub(crate) private: &'a [PathBuf],
}

/// A program and all that it has started, which are killed when this is dropped.
struct Group {
    leader: Child,
    id: Option<Pid>,
}

impl Drop for Group {
    fn drop(&mut self) {
        let Some(group) = self.id else { return };
        let start = Instant::now();
        if process::kill_process_group(group, Signal::KILL).is_err() {
            return;
        }
        while start.elapsed() < KILL_TIMEOUT && process::test_kill_process_group(group).is_ok() {
            std::thread::sleep(Duration::from_millis(1));
            let _ = self.leader.try_wait();
        }
    }
}

/// The file that an added command runs.
pub(crate) fn find_program(program: &LocalProgram) -> Result<PathBuf> {
    let name = program.argv.first().ok_or(Errno::Invalid)?;
    for directory in PATH.split(':') {
        let path = Path::new(directory).join(name);
        if path.is_file() {
            return Ok(path);
        }
    }
    Err(Errno::NotFound.because(format_args!("the server has no program {name}")).into())
}

/// How a program has ended, as a shell would tell it.
pub(crate) fn shell_status(status: ExitStatus) -> u8 {
    match status.signal() {
        Some(signal) => Stop::Signal(signal as u8).status(),
        None => status.code().unwrap_or(1) as u8,
    }
}

/// How many threads the machine has.
fn threads_now() -> Option<u64> {
    // The line is like `0.20 0.18 0.12 1/80 11206`, where 80 is the count.
    let load = std::fs::read_to_string("/proc/loadavg").ok()?;
    load.split([' ', '/']).nth(4)?.parse().ok()
}

/// A limit of `wanted`, or of this process's own hard limit if that is lower.
pub(crate) fn lowered_limit(resource: Resource, wanted: u64) -> Rlimit {
    let hard_limit = process::getrlimit(resource).maximum.unwrap_or(i64::MAX as u64);
    let limit = Some(wanted.min(hard_limit));
    Rlimit { current: limit, maximum: limit }
}

impl Run<'_> {
    fn limits(&self, budget: &Budget) -> Vec<(Resource, Rlimit)> {
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64);
        let mut wanted = Vec::new();
        // macOS refuses a limit below the address space that it has reserved, which is hundreds of GiB.
        if cfg!(target_os = "linux") {
            wanted.push((Resource::Data, self.program.max_memory.unwrap_or(DEFAULT_MEMORY)));
        }
        // One byte more is allowed, so that a file that was cut short is refused.
        wanted.push((Resource::Fsize, self.max_file_size.saturating_add(1)));
        wanted.push((Resource::Cpu, budget.limits().get(Limit::Timeout).saturating_mul(cores)));
        wanted.push((Resource::Nofile, MAX_OPEN_FILES));
        if let Some(threads) = threads_now() {
            wanted.push((Resource::Nproc, threads + MAX_THREADS));
        }
        wanted.push((Resource::Core, 0));
        wanted
            .into_iter()
            .map(|(resource, limit)| (resource, lowered_limit(resource, limit)))
            .collect()
    }

    fn confinement(&self, executable: &Path) -> Result<Option<Confinement>> {
        if self.program.unconfined {
            return Ok(None);
        }
        // In `python3 /opt/tool.py`, the script is a part of the program.
        let mut readable = Vec::new();
        for path in self.program.argv.iter().map(Path::new).chain([executable]) {
            if path.is_absolute() && path.is_file() {
                readable.push(path.to_owned());
            }
        }
        readable.extend(self.program.readable.iter().cloned());
        let writable = [self.scratch.root.clone(), self.scratch.home.clone()];
        Ok(Some(Confinement::new(&writable, &readable, self.private)?))
    }

    /// With `LD_PRELOAD`, `PYTHONPATH` and many like them, a script could make a program run any code.
    /// So one that is not confined gets only those that choose a language or a time zone.
    fn takes_variable(&self, name: &[u8]) -> bool {
        !self.program.unconfined || matches!(name, b"LANG" | b"TZ") || name.starts_with(b"LC_")
    }

    fn variables(&self) -> impl Iterator<Item = (OsString, OsString)> {
        let taken = self.environment.iter().filter(|(name, _)| self.takes_variable(name));
        taken.map(|(name, value)| {
            (OsString::from_vec(name.clone()), OsString::from_vec(self.scratch.relocate(value)))
        })
    }

    /// Warns of each search path that the program does not get, since it may then run other code than
    /// the script meant.
    fn warn_of_search_paths(&self, streams: &Descriptors) -> Result<()> {
        let names = self.environment.iter().map(|(name, _)| name);
        for name in names.filter(|name| name.ends_with(b"PATH") && !self.takes_variable(name)) {
            let name = String::from_utf8_lossy(name);
            streams
                .writer(2)
                .write(format!("mirage: an unconfined command does not get {name}\n"))?;
        }
        Ok(())
    }

    #[allow(unsafe_code)]
    fn spawn(&self, stdin: Stdio, budget: &Budget) -> Result<Child> {
        let (name, own_arguments) = self.program.argv.split_first().ok_or(Errno::Invalid)?;
        let executable = find_program(self.program)?;
        let home = &self.scratch.home;
        let limits = self.limits(budget);
        let confinement = self.confinement(&executable)?;
        let mut command = Command::new(&executable);
        command
            .args(own_arguments)
            .args(self.arguments.iter().map(|argument| argument.rewritten(self.scratch)))
            .env_clear()
            .env("LANG", "C.UTF-8")
            .envs(self.variables())
            .env("PATH", PATH)
            .envs([("HOME", home), ("TMPDIR", home)])
            .envs(&self.program.environment)
            .current_dir(self.scratch.locate(self.cwd))
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let prepare = move || -> io::Result<()> {
            process::setsid()?;
            #[cfg(target_os = "linux")]
            process::set_parent_process_death_signal(Some(Signal::KILL))?;
            for &(resource, limit) in &limits {
                process::setrlimit(resource, limit)?;
            }
            if let Some(confinement) = &confinement {
                confinement.enter()?;
            }
            Ok(())
        };
        // SAFETY: `prepare` only makes system calls, on values that were made before the fork.
        unsafe { command.pre_exec(prepare) };
        budget.store_writes()?;
        let started = budget.block_on(async { command.spawn() })?;
        started.map_err(|error| Error::from(error).about(format_args!("cannot start {name}")))
    }

    /// Waits for the program, and meanwhile keeps its directory to the budget.
    fn wait(&self, mut group: Group, budget: &Budget) -> Result<ExitStatus> {
        let mut pause = WATCH_INTERVAL;
        loop {
            let exit = async { tokio::time::timeout(pause, group.leader.wait()).await };
            if let Ok(status) = budget.block_on(exit)? {
                return Ok(status?);
            }
            let start = Instant::now();
            self.scratch.check_size(budget)?;
            // Measuring a large directory may take at most a tenth of the time.
            pause = WATCH_INTERVAL.max(start.elapsed() * 10);
        }
    }

    /// Runs it on the first three of `streams`, and gives its exit status as a shell would.
    pub(crate) fn run(&self, streams: &Descriptors, budget: &Budget) -> Result<u8> {
        self.warn_of_search_paths(streams)?;
        let (stdin, stdin_writer) = io::pipe()?;
        let mut child = self.spawn(stdin.try_clone()?.into(), budget)?;
        let pipes = child.stdout.take().zip(child.stderr.take());
        let id = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let group = Group { leader: child, id };
        let (stdout, stderr) = pipes.ok_or(Errno::Io)?;
        let root = self.scratch.root.as_os_str().as_encoded_bytes();
        let stdout_task = drain(stdout, streams.writer(1), root, budget)?;
        let stderr_task = drain(stderr, streams.writer(2), root, budget)?;
        let feeding = Feeding::start(streams.reader(0), (stdin, stdin_writer), budget, |_| Ok(()))?;

        // Every task is ended before any failure is reported.
        let waited = self.wait(group, budget);
        let stdin_result = feeding.finish();
        let stdout_result = stdout_task.join();
        let stderr_result = stderr_task.join();
        let status = waited?;
        stdin_result?;
        stdout_result?;
        stderr_result?;
        Ok(shell_status(status))
    }
}
