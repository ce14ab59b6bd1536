//! Child processes. Each is ended by its id when its handle is dropped, and none may hang.

use std::{
    fmt,
    io::{BufRead, BufReader, Read, Write},
    process::{Child, Command, Stdio},
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use parking_lot::Mutex;

use crate::runtime::PATIENCE;
use crate::{ADMIN_TOKEN, SECRET_KEY, SERVICE_TOKEN};

/// How the last line of `mirage run` starts when it has kept its workspace.
pub(crate) const KEPT: &str = "mirage: the unpublished changes are kept in workspace ";

/// What a command did.
pub struct Output {
    command: String,
    /// Its exit code, unless a signal ended it.
    pub code: Option<i32>,
    /// What it printed.
    pub stdout: Vec<u8>,
    /// What it complained of.
    pub stderr: String,
}

impl Output {
    /// Whether it exited with 0.
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }

    /// What it printed, as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    /// Asserts that it exited with 0, and gives what it printed.
    #[track_caller]
    pub fn ok(&self) -> String {
        assert!(self.succeeded(), "{self}");
        self.text()
    }

    /// Asserts that it exited with another code than 0, and gives what it complained of.
    #[track_caller]
    pub fn failed(&self) -> &str {
        assert!(self.code.is_some_and(|code| code != 0), "expected a failure: {self}");
        &self.stderr
    }

    /// The id of the workspace that `mirage run` says it has kept.
    pub fn kept_workspace(&self) -> Option<&str> {
        let (_, rest) = self.stderr.rsplit_once(KEPT)?;
        rest.split_whitespace().next()
    }

    /// Asserts that it failed with one line on stderr that has `cause` in it, in either case.
    #[track_caller]
    pub fn refused(&self, cause: &str) {
        assert!(self.failed().lines().count() == 1, "expected one line: {self}");
        assert!(self.stderr.to_lowercase().contains(&cause.to_lowercase()), "no {cause:?}: {self}");
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, code, stderr, .. } = self;
        write!(
            f,
            "{command} ended with {code:?}\nstdout: {:.8000}\nstderr: {stderr:.8000}",
            self.text()
        )
    }
}

/// Runs a command to its end. With no `stdin`, it reads `/dev/null`.
#[track_caller]
pub fn output(command: &mut Command, stdin: &[u8]) -> Output {
    output_within(command, stdin, PATIENCE).unwrap_or_else(|| panic!("{} hangs", name(command)))
}

/// Runs a command to its end, or kills it once `limit` has passed.
pub fn output_within(command: &mut Command, stdin: &[u8], limit: Duration) -> Option<Output> {
    command.stdin(if stdin.is_empty() { Stdio::null() } else { Stdio::piped() });
    let mut process = Process::spawn(command);
    if let Some(mut pipe) = process.child.stdin.take() {
        let stdin = stdin.to_vec();
        thread::spawn(move || pipe.write_all(&stdin));
    }
    process.output_within(limit)
}

fn name(command: &Command) -> String {
    let arguments = format!("{:?}", command.get_args().collect::<Vec<_>>());
    format!("{:?} {arguments:.2000}", command.get_program())
}

fn drain(mut pipe: impl Read + Send + 'static) -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        pipe.read_to_end(&mut bytes).unwrap();
        sender.send(bytes)
    });
    receiver
}

/// A running child. Dropping it is `kill -9`.
pub struct Process {
    name: String,
    child: Child,
    log: Arc<Mutex<String>>,
}

impl Process {
    /// Starts a command, with pipes for its output.
    pub fn spawn(command: &mut Command) -> Self {
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let name = name(command);
        Self {
            child: child.unwrap_or_else(|error| panic!("cannot start {name}: {error}")),
            name,
            log: Arc::default(),
        }
    }

    /// Waits for its end.
    #[track_caller]
    pub fn output(mut self) -> Output {
        self.output_within(PATIENCE).unwrap_or_else(|| panic!("{} hangs", self.name))
    }

    fn output_within(&mut self, limit: Duration) -> Option<Output> {
        let stdout = drain(self.child.stdout.take().unwrap());
        let stderr = drain(self.child.stderr.take().unwrap());
        let stdout = stdout.recv_timeout(limit).ok()?;
        let stderr = stderr.recv_timeout(limit).ok()?;
        let command = self.name.clone();
        let code = self.child.wait().unwrap().code();
        Some(Output { command, code, stdout, stderr: String::from_utf8_lossy(&stderr).into() })
    }

    /// Waits until it prints this line.
    #[track_caller]
    pub fn await_line(&mut self, wanted: &str) {
        let mut pipe = self.child.stdout.take().unwrap();
        let (sender, receiver) = mpsc::channel();
        let wanted = wanted.to_owned();
        thread::spawn(move || {
            // A larger buffer would swallow what comes after the line.
            let lines = BufReader::with_capacity(1, &mut pipe).lines();
            let found = lines.map_while(Result::ok).any(|line| line == wanted);
            sender.send((found, pipe))
        });
        let (found, pipe) = receiver.recv_timeout(PATIENCE).expect("the line never came");
        self.child.stdout = Some(pipe);
        assert!(found, "it ended first: {}", self.output_within(PATIENCE).unwrap());
    }

    /// Waits for the next line that it prints.
    #[track_caller]
    pub fn next_line(&mut self) -> String {
        let mut pipe = self.child.stdout.take().unwrap();
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            let line = BufReader::with_capacity(1, &mut pipe).lines().next();
            sender.send((line, pipe))
        });
        let (line, pipe) = receiver.recv_timeout(PATIENCE).expect("no line came");
        self.child.stdout = Some(pipe);
        line.unwrap_or_else(|| panic!("it ended: {}", self.output_within(PATIENCE).unwrap()))
            .unwrap()
    }

    /// Writes to its standard input, which must be a pipe.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.child.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    /// Closes its standard input.
    pub fn close_stdin(&mut self) {
        self.child.stdin = None;
    }

    /// Starts a server, and gives the word after `marker` on its stderr; or `None` if it exits first.
    /// What it logs becomes part of the test's output.
    pub fn serve(command: &mut Command, marker: &'static str) -> Option<(Self, String)> {
        let mut process = Self::spawn(command.stdin(Stdio::null()));
        let log = BufReader::new(process.child.stderr.take().unwrap());
        let (sender, receiver) = mpsc::channel();
        let kept = process.log.clone();
        thread::spawn(move || {
            for line in log.lines().map_while(Result::ok) {
                kept.lock().extend([&line, "\n"]);
                match line.split_once(marker).and_then(|(_, rest)| rest.split_whitespace().next()) {
                    Some(word) => drop(sender.send(word.to_owned())),
                    None => eprintln!("{line}"),
                }
            }
        });
        Some((process, receiver.recv_timeout(PATIENCE).ok()?))
    }

    /// Sends it `SIGINT`, as Ctrl-C does.
    pub fn interrupt(&self) {
        use rustix::process::{Pid, Signal, kill_process};
        kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
    }

    /// Whether it has exited.
    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Ends it with `kill -9`, and gives what it had printed.
    pub fn kill(mut self) -> Output {
        let _ = self.child.kill();
        self.output()
    }

    /// Sends it `SIGTERM`, as a supervisor does.
    pub fn terminate(&self) {
        use rustix::process::{Pid, Signal, kill_process};
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
    }

    /// Waits for the end of a server, and gives its exit code.
    pub fn exit_code(&mut self) -> Option<i32> {
        crate::eventually("the server has ended", || self.has_ended());
        self.child.wait().unwrap().code()
    }

    /// What a server has logged so far.
    pub fn log(&self) -> String {
        self.log.lock().clone()
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        // So every end-to-end test also checks this.
        let has_secret =
            [SECRET_KEY, ADMIN_TOKEN, SERVICE_TOKEN].iter().any(|it| self.log.lock().contains(it));
        assert!(!has_secret || thread::panicking(), "{} logged a secret", self.name);
    }
}

/// The most memory that a running process has had resident, in bytes. Needs Linux.
pub fn peak_memory(id: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{id}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim_end_matches("kB").trim().parse::<u64>().ok()? << 10)
}
