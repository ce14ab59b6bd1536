//! A server that is a program.

use std::{env, process::Stdio, sync::Arc, time::Duration};

use mirage_types::{Errno, McpServer, Printable, Result};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::AsyncReadExt,
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    runtime::Handle,
};

use super::credentials::Credentials;

/// The data plane's variables that a server gets. The others may hold its own credentials.
const INHERITED: [&str; 14] = [
    "HOME",
    "LANG",
    "LOGNAME",
    "PATH",
    "TMPDIR",
    "TZ",
    "USER",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "SSL_CERT_FILE",
];

/// How much of the end of its standard error is kept, to explain a failure.
const KEPT: usize = 4096;

/// How long it has to end by itself, once its input is closed.
const GRACE: Duration = Duration::from_secs(2);

/// Dropping it ends the program and its children.
pub(super) struct Process {
    child: Option<Child>,
    last_words: Arc<Mutex<Vec<u8>>>,
}

async fn keep_end(mut stderr: ChildStderr, kept: Arc<Mutex<Vec<u8>>>) {
    let mut buffer = vec![0; KEPT];
    while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
        let mut kept = kept.lock();
        kept.extend_from_slice(&buffer[..length]);
        let excess = kept.len().saturating_sub(KEPT);
        kept.drain(..excess);
    }
}

impl Process {
    pub(super) fn start(
        server: &McpServer,
        credentials: &Credentials,
    ) -> Result<(Self, ChildStdout, ChildStdin)> {
        let (program, arguments) = server.program.split_first().ok_or(Errno::Invalid)?;
        let mut command = Command::new(program);
        command.args(arguments).env_clear().process_group(0);
        command.envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        command.envs(&server.env).envs(&credentials.named);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(directory) = &server.directory {
            command.current_dir(directory);
        }
        let mut child = command.spawn().map_err(|error| {
            Errno::Unreachable.because(format_args!("cannot start {}: {error}", Printable(program)))
        })?;
        let stdin = child.stdin.take().ok_or(Errno::Io)?;
        let stdout = child.stdout.take().ok_or(Errno::Io)?;
        let last_words = Arc::<Mutex<Vec<u8>>>::default();
        tokio::spawn(keep_end(child.stderr.take().ok_or(Errno::Io)?, last_words.clone()));
        Ok((Self { child: Some(child), last_words }, stdout, stdin))
    }

    /// The end of what it has written to its standard error.
    pub(super) fn last_words(&self) -> String {
        String::from_utf8_lossy(&self.last_words.lock()).into_owned()
    }
}

/// Kills a program's group. It has not been waited for, so its id cannot be another's yet.
struct Kill(Child);

impl Drop for Kill {
    fn drop(&mut self) {
        if let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            // It may have ended already.
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let kill = self.child.take().map(Kill);
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn(async move {
                tokio::time::sleep(GRACE).await;
                drop(kill);
            });
        }
    }
}
