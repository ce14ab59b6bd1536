//! MySQL, MongoDB and Redis on loopback, from the programs on `PATH`. Each stops on drop.

use std::{
    net::{TcpListener, TcpStream},
    process::{Command, Stdio},
};

use crate::{Process, Scratch, eventually, output};

/// A database's server. Mark the test `#[ignore = "needs MySQL"]`, or likewise.
pub struct Database {
    _process: Process,
    port: u16,
    _home: Scratch,
}

impl Database {
    /// None of them can pick its own port, and another test may take ours before it binds.
    fn start(home: Scratch, command: impl Fn(&Scratch, &str) -> Command) -> Self {
        for _ in 0..3 {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let mut process =
                Process::spawn(command(&home, &port.to_string()).stdin(Stdio::null()));
            eventually("the database starts or ends", || {
                process.has_ended() || TcpStream::connect(("127.0.0.1", port)).is_ok()
            });
            if !process.has_ended() {
                return Self { _process: process, port, _home: home };
            }
        }
        panic!("the database did not start")
    }

    /// Its user `root` has no password.
    pub fn mysql() -> Self {
        let home = Scratch::default();
        let mysqld = |home: &Scratch| {
            let mut command = Command::new("mysqld");
            command.args([
                "--no-defaults",
                "--user=root",
                "--skip-log-bin",
                "--performance-schema=OFF",
            ]);
            command.args([
                "--innodb-flush-method=nosync",
                "--innodb-doublewrite=OFF",
                "--mysqlx=OFF",
            ]);
            command.arg("--datadir").arg(home.path().join("data"));
            command.arg(format!("--log-error={}", home.path().join("log").display()));
            command
        };
        output(mysqld(&home).arg("--initialize-insecure"), b"").ok();
        Self::start(home, |home, port| {
            let mut command = mysqld(home);
            command.args(["--bind-address=127.0.0.1", "--port", port, "--socket=socket"]);
            command
        })
    }

    /// It has no authentication.
    pub fn mongodb() -> Self {
        Self::start(Scratch::default(), |home, port| {
            let mut command = Command::new("mongod");
            command.args(["--bind_ip", "127.0.0.1", "--port", port, "--nounixsocket", "--dbpath"]);
            command.arg(home.directory("data")).arg("--logpath").arg(home.path().join("log"));
            command
        })
    }

    /// It has no password, and keeps nothing on disk.
    pub fn redis() -> Self {
        Self::start(Scratch::default(), |home, port| {
            let mut command = Command::new("redis-server");
            command.args(["--bind", "127.0.0.1", "--port", port, "--save", "", "--logfile", "log"]);
            command.current_dir(home.path());
            command
        })
    }

    /// `HOST:PORT`.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Runs statements on MySQL, and gives their rows.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        let mut command = Command::new("mysql");
        command.args([
            "--no-defaults",
            "-h127.0.0.1",
            "-uroot",
            "-N",
            "--default-character-set=utf8mb4",
        ]);
        output(command.arg(format!("-P{}", self.port)), statements.as_bytes()).ok()
    }

    /// Runs commands on Redis, one a line, and gives their answers.
    #[track_caller]
    pub fn redis_cli(&self, commands: &str) -> String {
        let mut command = Command::new("redis-cli");
        output(command.args(["-h", "127.0.0.1", "-p", &self.port.to_string()]), commands.as_bytes())
            .ok()
    }
}
