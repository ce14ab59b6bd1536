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
const WATCH: Duration = Duration::from_secs(1);

/// How long killed processes are waited for. One that nobody reaps would never go.
const DYING: Duration = Duration::from_millis(200);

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
    fn rewritten(&self, scratch: &Scratch) -> OsString {
        let Some(path) = self.path.as_ref().filter(|_| !self.is_relative) else {
            return OsString::from_vec(self.text.clone());
        };
        let mut text = OsString::from_vec(self.prefix.clone());
        text.push(scratch.locate(path));
        text.push(if self.text.ends_with(b"/") { "/" } else { "" });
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
struct Group(Child, Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        let (Some(group), start) = (self.1, Instant::now()) else { return };
        if process::kill_process_group(group, Signal::KILL).is_err() {
            return;
        }
        while start.elapsed() < DYING && process::test_kill_process_group(group).is_ok() {
            std::thread::sleep(Duration::from_millis(1));
            let _ = self.0.try_wait();
        }
    }
}

/// The file that an added command runs.
pub(crate) fn find_program(program: &LocalProgram) -> Result<PathBuf> {
    let name = program.argv.first().ok_or(Errno::Invalid)?;
    let mut places = PATH.split(':').map(|directory| Path::new(directory).join(name));
    places.find(|path| path.is_file()).ok_or_else(|| {
        Errno::NotFound.because(format_args!("the server has no program {name}")).into()
    })
}

/// How a program has ended, as a shell would tell it.
pub(crate) fn shell_status(status: ExitStatus) -> u8 {
    match status.signal() {
        Some(signal) => Stop::Signal(signal as u8).status(),
        None => status.code().unwrap_or(1) as u8,
    }
}

fn threads_now() -> Option<u64> {
    let load = std::fs::read_to_string("/proc/loadavg").ok()?;
    load.split([' ', '/']).nth(4)?.parse().ok()
}

impl Run<'_> {
    fn limits(&self, budget: &Budget) -> Vec<(Resource, Rlimit)> {
        let cores = std::thread::available_parallelism().map_or(1, |it| it.get() as u64);
        let wanted = [
            // macOS refuses a limit below the address space that it has reserved, which is hundreds of GiB.
            (
                Resource::Data,
                cfg!(target_os = "linux")
                    .then(|| self.program.max_memory.unwrap_or(DEFAULT_MEMORY)),
            ),
            // One byte more, so that a file that was cut short is refused.
            (Resource::Fsize, Some(self.max_file_size.saturating_add(1))),
            (Resource::Cpu, Some(budget.limits().get(Limit::Timeout).saturating_mul(cores))),
            (Resource::Nofile, Some(MAX_OPEN_FILES)),
            (Resource::Nproc, threads_now().map(|count| count + MAX_THREADS)),
            (Resource::Core, Some(0)),
        ];
        let lowered = |(resource, most): (Resource, Option<u64>)| {
            let most = most?.min(process::getrlimit(resource).maximum.unwrap_or(i64::MAX as u64));
            Some((resource, Rlimit { current: Some(most), maximum: Some(most) }))
        };
        wanted.into_iter().filter_map(lowered).collect()
    }

    fn confinement(&self, executable: &Path) -> Result<Option<Confinement>> {
        if self.program.unconfined {
            return Ok(None);
        }
        // In `python3 /opt/tool.py`, the script is a part of the program.
        let named = self.program.argv.iter().map(Path::new).chain([executable]);
        let named = named.filter(|path| path.is_absolute() && path.is_file()).map(PathBuf::from);
        let readable: Vec<_> = named.chain(self.program.readable.iter().cloned()).collect();
        let writable = [self.scratch.root.clone(), self.scratch.home.clone()];
        Ok(Some(Confinement::new(&writable, &readable, self.private)?))
    }

    /// With `LD_PRELOAD`, `PYTHONPATH` and many like them, a script could make a program run any code.
    /// So one that is not confined gets only those that choose a language or a time zone.
    fn takes(&self, name: &[u8]) -> bool {
        !self.program.unconfined || matches!(name, b"LANG" | b"TZ") || name.starts_with(b"LC_")
    }

    fn variables(&self) -> impl Iterator<Item = (OsString, OsString)> {
        let taken = self.environment.iter().filter(|(name, _)| self.takes(name));
        taken.map(|(name, value)| {
            (OsString::from_vec(name.clone()), OsString::from_vec(self.scratch.relocate(value)))
        })
    }

    /// Without a search path that the script has set, it may well run other code than was meant.
    fn warn_of_search_paths(&self, streams: &Descriptors) -> Result<()> {
        let names = self.environment.iter().map(|(name, _)| name);
        for name in names.filter(|name| name.ends_with(b"PATH") && !self.takes(name)) {
            let name = String::from_utf8_lossy(name);
            streams
                .writer(2)
                .write(format!("mirage: an unconfined command does not get {name}\n"))?;
        }
        Ok(())
    }

    #[allow(unsafe_code)]
    fn spawn(&self, stdin: Stdio, budget: &Budget) -> Result<Child> {
        let (name, first) = self.program.argv.split_first().ok_or(Errno::Invalid)?;
        let executable = find_program(self.program)?;
        let home = &self.scratch.home;
        let limits = self.limits(budget);
        let confinement = self.confinement(&executable)?;
        let mut command = Command::new(&executable);
        command
            .args(first)
            .args(self.arguments.iter().map(|it| it.rewritten(self.scratch)))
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
        let prepare = move || {
            process::setsid()?;
            #[cfg(target_os = "linux")]
            process::set_parent_process_death_signal(Some(Signal::KILL))?;
            limits.iter().try_for_each(|&(resource, limit)| process::setrlimit(resource, limit))?;
            confinement.as_ref().map_or(Ok(()), Confinement::enter)
        };
        // SAFETY: `prepare` only makes system calls, on values that were made before the fork.
        unsafe { command.pre_exec(prepare) };
        budget.store_writes()?;
        let started = budget.block_on(async { command.spawn() })?;
        started.map_err(|error| Error::from(error).about(format_args!("cannot start {name}")))
    }

    fn wait(&self, mut group: Group, budget: &Budget) -> Result<ExitStatus> {
        let mut pause = WATCH;
        loop {
            let exit = async { tokio::time::timeout(pause, group.0.wait()).await };
            if let Ok(status) = budget.block_on(exit)? {
                return Ok(status?);
            }
            let start = Instant::now();
            self.scratch.check_size(budget)?;
            pause = WATCH.max(start.elapsed() * 10);
        }
    }

    /// Runs it on the first three of `streams`, and gives its exit status as a shell would.
    pub(crate) fn run(&self, streams: &Descriptors, budget: &Budget) -> Result<u8> {
        self.warn_of_search_paths(streams)?;
        let stdin = io::pipe()?;
        let mut child = self.spawn(stdin.0.try_clone()?.into(), budget)?;
        let pipes = child.stdout.take().zip(child.stderr.take());
        let id = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let group = Group(child, id);
        let (stdout, stderr) = pipes.ok_or(Errno::Io)?;
        let root = self.scratch.root.as_os_str().as_encoded_bytes();
        let copies = [
            drain(stdout, streams.writer(1), root, budget)?,
            drain(stderr, streams.writer(2), root, budget)?,
        ];
        let feeding = Feeding::start(streams.reader(0), stdin, budget, |_| Ok(()))?;
        let status = self.wait(group, budget);
        let fed = feeding.finish();
        let [out, err] = copies.map(|copy| copy.join());
        let status = status.and_then(|status| fed.and(out).and(err).map(|()| status))?;
        Ok(shell_status(status))
    }
}
