//! A server that is a program.

use std::{
    env, io,
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use futures::StreamExt;
use mirage_types::{Errno, McpServer, Printable, Result};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    runtime::Handle,
};
use tokio_util::io::{ReaderStream, StreamReader};

use super::{credentials::Credentials, session::MAX_MESSAGE};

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
    has_flooded: Arc<AtomicBool>,
}

/// Its output, which breaks off at a line that is too long for a message. The library would pass over
/// such a line, for however long it goes on.
fn limited(stdout: ChildStdout, has_flooded: Arc<AtomicBool>) -> impl AsyncRead + Unpin + use<> {
    let mut length = 0;
    let mut check = move |chunk: Bytes| {
        length = match chunk.iter().rposition(|&byte| byte == b'\n') {
            Some(end) => chunk.len() - end - 1,
            None => length + chunk.len(),
        };
        if length > MAX_MESSAGE {
            has_flooded.store(true, Relaxed);
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        Ok(chunk)
    };
    StreamReader::new(ReaderStream::new(stdout).map(move |chunk| chunk.and_then(&mut check)))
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
    ) -> Result<(Self, impl AsyncRead + Unpin + use<>, ChildStdin)> {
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
        let has_flooded = Arc::<AtomicBool>::default();
        let stdout = limited(stdout, has_flooded.clone());
        Ok((Self { child: Some(child), last_words, has_flooded }, stdout, stdin))
    }

    pub(super) fn has_flooded(&self) -> bool {
        self.has_flooded.load(Relaxed)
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
