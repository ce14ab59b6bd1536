//! A PostgreSQL server of the test's own.

use std::{
    ffi::OsStr,
    fs,
    net::TcpListener,
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicU32, Ordering},
};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, geteuid, kill_process};

use crate::{Process, Scratch, eventually, output};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// Only the owner gets in with no password.
const ACCESS: &str =
    "host all mirage 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n";

/// A server on loopback, which stops on drop. Mark the test `#[ignore = "needs PostgreSQL"]`.
pub struct Postgres {
    process: Mutex<Option<Process>>,
    port: u16,
    settings: Vec<String>,
    databases: AtomicU32,
    pub(crate) home: Scratch,
}

/// Debian keeps the server's programs off `PATH`.
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let found = versions.map(|version| version.path().join("bin").join(name));
    found.filter(|path| path.exists()).max().unwrap_or_else(|| name.into())
}

fn give_away(path: &Path) {
    if geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}

impl Postgres {
    /// Starts one that does not wait for the disk, which only a loss of power would show.
    pub fn start() -> Self {
        Self::with(&["fsync=off"], &[])
    }

    /// Starts one with these settings, and with these files in its directory.
    pub fn with(settings: &[&str], files: &[(&str, &str)]) -> Self {
        let mut server = Self {
            process: Mutex::default(),
            port: 0,
            settings: settings.iter().map(|&setting| setting.to_owned()).collect(),
            databases: AtomicU32::new(0),
            home: Scratch::default(),
        };
        give_away(server.home.path());
        let mut initdb = server.as_owner("initdb");
        // A locale in which text does not sort as bytes, as on most servers.
        initdb.args(["--locale-provider=icu", "--icu-locale=en", "--locale=C", "-E", "UTF8"]);
        output(initdb.args(["-U", "mirage", "--no-sync", "data"]), b"").ok();
        for (name, text) in [("pg_hba.conf", ACCESS)].iter().chain(files) {
            let path = server.home.write(&format!("data/{name}"), text);
            fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600))
                .unwrap();
            give_away(&path);
        }
        // It cannot pick its own port, and another test may take ours before it binds.
        eventually("PostgreSQL has started", || {
            server.port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            server.launch()
        });
        server
    }

    fn as_owner(&self, name: &str) -> Command {
        let mut command = Command::new(program(name));
        command.current_dir(self.home.path()).env("LC_ALL", "C");
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn launch(&self) -> bool {
        let mut command = self.as_owner("postgres");
        command.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &self.port.to_string()]);
        command.args(self.settings.iter().flat_map(|setting| ["-c", setting]));
        let started = Process::serve(&mut command, "database system is ready to accept ");
        let mut process = self.process.lock();
        *process = started.map(|(process, _)| process);
        process.is_some()
    }

    /// Stops it with no checkpoint, as a crash would.
    pub fn crash(&self) {
        let Some(process) = self.process.lock().take() else { return };
        // After `kill -9` its children and its shared memory would stay.
        let _ = kill_process(Pid::from_raw(process.id().cast_signed()).unwrap(), Signal::QUIT);
        eventually("PostgreSQL has stopped", || {
            !self.home.path().join("data/postmaster.pid").exists()
        });
    }

    /// Starts it again, on the same port.
    pub fn recover(&self) {
        eventually("PostgreSQL is back", || self.launch());
    }

    /// The id of its first process, whose children do the work.
    pub fn id(&self) -> u32 {
        self.process.lock().as_ref().unwrap().id()
    }

    /// The URL of a database, for its owner.
    pub fn url(&self, database: &str) -> String {
        format!("postgres://mirage@127.0.0.1:{}/{database}", self.port)
    }

    /// Makes an empty database, and gives its URL.
    pub fn database(&self) -> String {
        let name = format!("db{}", self.databases.fetch_add(1, Ordering::Relaxed));
        Self::sql(&self.url("postgres"), &format!("CREATE DATABASE {name} STRATEGY file_copy"));
        self.url(&name)
    }

    /// Runs statements with `psql`, and gives the rows of the last.
    #[track_caller]
    pub fn sql(url: &str, statements: &str) -> String {
        Self::client("psql", ["-XqAt", "-c", statements, url]).trim_end().to_owned()
    }

    /// Runs a client such as `pg_dump`, which must succeed.
    #[track_caller]
    pub fn client(name: &str, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> String {
        output(Command::new(program(name)).args(arguments), b"").ok()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}
