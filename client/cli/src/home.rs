//! The user's state directory, and the server that runs on it.
//!
//! The server holds a lock on `server.pid` for as long as it lives, so neither a stale socket nor a
//! reused process id is mistaken for it.

use std::{
    env,
    fs::{self, DirBuilder, File, TryLockError},
    hash::{DefaultHasher, Hash, Hasher},
    io::Write,
    os::{
        fd::AsRawFd,
        unix::{
            fs::{DirBuilderExt, MetadataExt, symlink},
            net::UnixStream,
            process::CommandExt,
        },
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use mirage_sdk::{Errno, Error, Result};
use rustix::process::{Pid, Signal, geteuid, kill_process};

/// How long a server may take to start, or to drain and stop.
const SERVER_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// How long a new server tries for the lock before it concludes that another one runs.
const CLAIM_TIMEOUT: Duration = Duration::from_millis(200);

/// The fields of `server.pid`, by their index.
const PID_FIELD: usize = 0;
const CREDENTIALS_FIELD: usize = 1;

/// The longest path of a Unix socket, on every platform.
const MAX_SOCKET_PATH: usize = 100;

pub(crate) struct Home {
    path: PathBuf,
    directory: File,
}

/// The variables from which the AWS SDK takes its credentials. The table of sources names the others.
const AWS_VARIABLES: [&str; 3] =
    ["AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN", "AWS_SHARED_CREDENTIALS_FILE"];

/// A hash of this process's credentials for sources.
fn credentials() -> u64 {
    let mut hasher = DefaultHasher::new();
    for variable in mirage_backend::secret_variables().chain(AWS_VARIABLES) {
        env::var_os(variable).hash(&mut hasher);
    }
    hasher.finish()
}

fn link_directory() -> PathBuf {
    format!("/tmp/mirage-{}", geteuid().as_raw()).into()
}

/// Makes `link` lead to `target`, in a directory where no other user could replace it.
fn link_privately(link: &Path, target: &Path) -> Result<()> {
    let directory = link.parent().unwrap_or(link);
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    let found = fs::symlink_metadata(directory)?;
    if !found.is_dir() || found.uid() != geteuid().as_raw() || found.mode() & 0o077 != 0 {
        return Err(Errno::AccessDenied
            .because("its directory is not this user's alone: choose a shorter MIRAGE_HOME"));
    }
    match symlink(target, link) {
        Err(_) if fs::read_link(link).is_ok_and(|found| found == target) => Ok(()),
        made => Ok(made?),
    }
}

impl Home {
    /// `MIRAGE_HOME`, or `~/.mirage`. It is made if need be.
    pub(crate) fn open() -> Result<Self> {
        let path = if let Some(given) = env::var_os("MIRAGE_HOME")
            && !given.is_empty()
        {
            PathBuf::from(given)
        } else if let Some(home) = env::home_dir() {
            home.join(".mirage")
        } else {
            return Err(Errno::NotFound.because("no home directory: set MIRAGE_HOME"));
        };
        let path = std::path::absolute(path)?;
        let open = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
            File::open(&path)
        };
        let directory = open().map_err(|error| {
            Error::from(error).about(format_args!("MIRAGE_HOME {}", path.display()))
        })?;
        Ok(Self { path, directory })
    }

    pub(crate) fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    fn socket(&self) -> PathBuf {
        let path = self.join("server.sock");
        // Linux can name a deep directory by its descriptor.
        let short = Path::new("/proc/self/fd").join(self.directory.as_raw_fd().to_string());
        if path.as_os_str().len() > MAX_SOCKET_PATH && short.exists() {
            short.join("server.sock")
        } else {
            path
        }
    }

    /// The server's address. It is good only while this value lives.
    pub(crate) fn address(&self) -> String {
        format!("unix:{}", self.socket().display())
    }

    /// Where a link to this directory goes: in one that is this user's alone, with a short path.
    fn link(&self) -> PathBuf {
        let mut hasher = DefaultHasher::new();
        self.path.hash(&mut hasher);
        link_directory().join(format!("{:016x}", hasher.finish()))
    }

    /// The directories that hold the state, and the ways to the socket.
    pub(crate) fn private_paths(&self) -> [PathBuf; 2] {
        [self.path.clone(), link_directory()]
    }

    /// The server's address for any process of this user, until `quit`. It
    /// leads through a link if the socket's path is too long, or would not survive in a URL.
    pub(crate) fn address_for_others(&self) -> Result<String> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte);
        let socket = self.join("server.sock");
        if let Some(path) = socket.to_str()
            && path.len() <= MAX_SOCKET_PATH
            && path.bytes().all(is_plain)
        {
            return Ok(format!("unix:{path}"));
        }
        let link = self.link();
        link_privately(&link, &self.path).map_err(|error| error.about(link.display()))?;
        Ok(format!("unix:{}/server.sock", link.display()))
    }

    fn pid_file(&self) -> Result<File> {
        Ok(File::options().read(true).append(true).create(true).open(self.join("server.pid"))?)
    }

    /// Makes this process the server, for as long as the file is kept.
    pub(crate) fn claim(&self) -> Result<File> {
        let mut file = self.pid_file()?;
        let start = Instant::now();
        // Whoever only asks whether a server runs holds the lock for a moment too.
        while file.try_lock().is_err() {
            if start.elapsed() > CLAIM_TIMEOUT {
                return Err(Errno::Busy.because(format_args!(
                    "a server is running on {} already",
                    self.path.display()
                )));
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        file.set_len(0)?;
        writeln!(file, "{} {}", std::process::id(), credentials())?;
        Ok(file)
    }

    fn is_claimed(&self) -> Result<bool> {
        Ok(matches!(self.pid_file()?.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// A field of the running server's `server.pid`.
    fn field(&self, index: usize) -> Option<String> {
        let text = fs::read_to_string(self.join("server.pid")).ok()?;
        text.split_whitespace().nth(index).map(str::to_owned)
    }

    fn server_pid(&self) -> Option<Pid> {
        let number = self.field(PID_FIELD)?.parse().ok()?;
        Pid::from_raw(number)
    }

    /// Whether the server would sign in to sources as this process would.
    pub(crate) fn shares_credentials(&self) -> bool {
        self.field(CREDENTIALS_FIELD).is_none_or(|theirs| theirs == credentials().to_string())
    }

    pub(crate) fn runs_with_other_credentials(&self) -> Result<bool> {
        Ok(self.is_claimed()? && !self.shares_credentials())
    }

    fn spawn_server(&self, log: &Path) -> Result<Child> {
        let mut serve = Command::new(env::current_exe()?);
        serve.arg("serve").env("MIRAGE_HOME", &self.path).process_group(0);
        serve.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(log)?);
        Ok(serve.spawn()?)
    }

    /// Starts the server unless it runs, and waits until it answers. This blocks.
    pub(crate) fn start_server(&self) -> Result<()> {
        let answers = || UnixStream::connect(self.socket()).is_ok();
        if answers() {
            return Ok(());
        }
        // Those who find no server take turns, so that only the first starts one.
        let turn = File::open(&self.path)?;
        turn.lock()?;
        let log = self.join("server.log");
        let start = Instant::now();
        let mut child = None;
        while !answers() {
            if child.is_none() && !self.is_claimed()? {
                child = Some(self.spawn_server(&log)?);
            }
            let has_died =
                child.as_mut().is_some_and(|child| !matches!(child.try_wait(), Ok(None)));
            if has_died || start.elapsed() > SERVER_TIMEOUT {
                let said = fs::read_to_string(&log).unwrap_or_default();
                let cause =
                    said.lines().last().unwrap_or("it said nothing").trim_start_matches("mirage: ");
                return Err(Errno::Io.because(format_args!("the server did not start: {cause}")));
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    /// Stops the server if it runs, and waits until it is gone. This blocks.
    pub(crate) fn stop_server(&self) -> Result<()> {
        let start = Instant::now();
        let mut signalled = false;
        while self.is_claimed()? {
            if !signalled && let Some(pid) = self.server_pid() {
                kill_process(pid, Signal::TERM).map_err(std::io::Error::from)?;
                signalled = true;
            }
            if start.elapsed() > SERVER_TIMEOUT {
                return Err(Errno::TimedOut.because("the server has not stopped"));
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        fs::remove_file(self.link()).ok();
        Ok(())
    }
}
