//! A script's sandboxes: one that its programs share, and one for each run of an added command.

use std::{
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};

use mirage_runtime::{
    Budget, Error, FileSystem, Limit, Process, Programs, Result, Stop, Viewed, path,
};
use mirage_types::LocalProgram;
use tokio::{net::UnixListener, runtime::Handle, sync::OnceCell, time::timeout};

use super::{
    files::HostFiles,
    host::{self, Host, Wanted},
    proxy, run,
    session::Sandbox,
    toolchains::is_program,
};
use crate::{
    Surroundings,
    local::{DEFAULT_MEMORY, find_program, private_directory},
};

/// How long the way to a program's port waits for the script's connection.
const ACCEPT_TIMEOUT: Duration = Duration::from_secs(10);

/// A script's sandboxes. None is started before it is needed.
pub struct Sandboxes {
    surroundings: Surroundings,
    runtime: Handle,
    directories: Vec<String>,
    host: OnceLock<Host>,
    shared: OnceCell<Arc<Sandbox>>,
}

impl Sandboxes {
    /// Those of one script. It must be called within a Tokio runtime.
    pub fn new(surroundings: Surroundings) -> Arc<Self> {
        let directories = host::search_path(&surroundings.info.programs);
        let runtime = Handle::current();
        Arc::new(Self {
            surroundings,
            runtime,
            directories,
            host: OnceLock::new(),
            shared: OnceCell::new(),
        })
    }

    /// The programs that it may run.
    pub fn programs(self: &Arc<Self>) -> Option<Arc<dyn Programs>> {
        if !self.surroundings.info.programs.is_on() {
            return None;
        }
        Some(self.clone())
    }

    /// Its files, with the host's that its programs see.
    pub fn with_host_files(self: &Arc<Self>, files: Arc<dyn FileSystem>) -> Arc<dyn FileSystem> {
        if !self.surroundings.info.programs.is_on() {
            return files;
        }
        Arc::new(Viewed(HostFiles { inner: files, sandboxes: self.clone() }))
    }

    /// Stages what programs in the background have written, so that the script's next call comes after it.
    pub(super) fn store_writes(&self) {
        if let Some(sandbox) = self.shared.get()
            && let Some(budget) = Budget::current()
        {
            // A failure has stopped the script, which its next call finds out.
            drop(budget.wait(Box::pin(sandbox.mount.store())));
        }
    }

    pub(super) fn host(&self) -> &Host {
        self.host.get_or_init(|| {
            let directories = self.directories.iter().map(PathBuf::from).collect();
            self.find_host(&Wanted { directories, ..Wanted::default() })
        })
    }

    fn find_host(&self, wanted: &Wanted) -> Host {
        Host::find(wanted, &self.surroundings.info.mounts, &self.surroundings.private)
    }

    /// Runs an added command's program, whose own arguments come before those of `process`.
    pub(crate) fn run_added(&self, program: &LocalProgram, process: &Process<'_>) -> Result<u8> {
        let executable = find_program(program)?;
        // In `python3 /opt/tool.py`, the script is a part of the program.
        let own_arguments = program.argv.iter().skip(1);
        let mut readable: Vec<_> = own_arguments.clone().map(PathBuf::from).collect();
        readable.retain(|path| path.is_absolute() && path.is_file());
        readable.extend(program.readable.iter().cloned());
        let wanted = Wanted { programs: vec![executable.clone()], readable, ..Wanted::default() };

        let executable = executable.as_os_str().as_bytes();
        let mut argv = vec![executable.to_vec()];
        argv.extend(own_arguments.map(|word| word.as_bytes().to_vec()));
        argv.extend(process.argv.iter().skip(1).cloned());
        let mut environment = process.environment.clone();
        for (name, value) in &program.environment {
            environment.push((name.clone().into(), value.clone().into()));
        }
        let process = Process { path: executable, argv, environment, ..*process };

        let memory = program.max_memory.unwrap_or(DEFAULT_MEMORY);
        let host = self.find_host(&wanted);
        let sandbox = process.budget.wait(Sandbox::start(&self.surroundings, &host, memory))??;
        let ran = run::run(&sandbox, &process, &self.surroundings.budget);
        self.runtime.block_on(sandbox.stop())?;
        match ran {
            Err(Error::Stop(Stop::Limit(Limit::ProgramMemory, 0))) => Err(Error::fatal(
                format_args!("stopped, since it took more than its max_memory of {memory} bytes"),
            )),
            ran => self.stop_script_at_limit(ran),
        }
    }

    /// Stops the script if its programs have passed a limit.
    fn stop_script_at_limit(&self, ran: Result<u8>) -> Result<u8> {
        match ran {
            Err(Error::Stop(Stop::Limit(limit @ (Limit::ProgramMemory | Limit::Processes), 0))) => {
                Err(self.surroundings.budget.exceeded(limit).into())
            }
            ran => ran,
        }
    }

    /// Ends them, and gives what the caller should be told.
    pub async fn finish(&self) -> Vec<String> {
        let Some(sandbox) = self.shared.get() else { return Vec::new() };
        let ending = match sandbox.stop().await {
            Ok(ending) => ending,
            Err(error) => {
                self.surroundings.files.fail(error);
                return Vec::new();
            }
        };
        let mut notes = Vec::new();
        if let Some(limit) = ending.excess.map(run::limit_of) {
            let why = Stop::Limit(limit, self.surroundings.budget.limits().get(limit));
            notes.push(format!("programs in the background were stopped: {why}"));
        }
        if ending.left > 0 {
            let count = ending.left;
            notes.push(format!("stopped {count} process(es) that the script left running"));
        }
        notes
    }

    /// The real paths of the programs that are allowed by name.
    fn named_programs(&self) -> impl Iterator<Item = PathBuf> {
        let names = &self.surroundings.info.programs.names;
        let paths = self
            .directories
            .iter()
            .flat_map(|directory| names.iter().map(move |name| Path::new(directory).join(name)));
        paths.filter_map(|path| path.canonicalize().ok())
    }
}

impl Programs for Sandboxes {
    fn search_path(&self) -> String {
        self.directories.join(":")
    }

    fn allows_all(&self) -> bool {
        self.surroundings.info.programs.all
    }

    fn has(&self, given: &str, is_link_target: bool) -> bool {
        let normal = path::normalize(given);
        let (directory, name) = path::split(&normal);
        let is_named = self.directories.iter().any(|searched| searched == directory)
            && self.surroundings.info.programs.allows(name);
        let may_be_allowed = self.allows_all() || is_named || is_link_target;
        if !may_be_allowed || !is_program(normal.as_ref()) {
            return false;
        }
        let Some(real) = self.host().resolve(normal.as_ref()) else { return false };
        self.allows_all() || is_named || self.named_programs().any(|named| named == real)
    }

    fn run(&self, process: &Process<'_>) -> Result<u8> {
        let memory = self.surroundings.budget.limits().program_memory;
        let host = self.host();
        let starting =
            self.shared.get_or_try_init(|| Sandbox::start(&self.surroundings, host, memory));
        let sandbox = process.budget.wait(Box::pin(starting))??;
        self.stop_script_at_limit(run::run(sandbox, process, &self.surroundings.budget))
    }

    fn connect(&self, port: u16, budget: &Budget) -> Result<Option<PathBuf>> {
        let Some(sandbox) = self.shared.get() else { return Ok(None) };
        budget.block_on(forward_port(sandbox, port))?
    }
}

/// Connects to a program's port, and gives the path of a Unix socket whose first connection leads there.
async fn forward_port(sandbox: &Sandbox, port: u16) -> Result<Option<PathBuf>> {
    sandbox.catch_up().await;
    let Some(program) = sandbox.connect(port).await else { return Ok(None) };
    program.set_nonblocking(true)?;
    let program = tokio::net::TcpStream::from_std(program)?;
    let directory = private_directory()?;
    let socket = directory.path().join("socket");
    let listener = UnixListener::bind(&socket)?;
    let mount = sandbox.mount.clone();
    tokio::spawn(async move {
        let accepted = timeout(ACCEPT_TIMEOUT, listener.accept()).await;
        drop(directory);
        if let Ok(Ok((script, _))) = accepted {
            proxy::relay(&mount, program, script, &[]).await.ok();
        }
    });
    Ok(Some(socket))
}
