//! One `ssh` that speaks SFTP over its pipes, and ends when Mirage does.
//!
//! However Mirage ends, the pipes close, the server sees the end of its input and hangs up, and `ssh`
//! exits. For a server that hangs, a shell waits on a pipe of its own and then kills `ssh`. Where there
//! is no shell, as in the image, the container takes its processes with it.

use std::{process::Stdio, time::Duration};

use mirage_types::{Access, Errno, Error, Result};
use openssh_sftp_client::{Sftp, SftpOptions, error::SftpErrorKind};
use parking_lot::Mutex;
use tokio::{
    io::AsyncReadExt,
    process::{Child, ChildStderr, Command},
};

use crate::{
    address::Address,
    remote::{one_line, root_cause},
};

/// These come before the user's configuration. A shared connection would outlive us in the background.
const OPTIONS: [&str; 9] = [
    "BatchMode=yes",
    "ControlMaster=no",
    "ControlPath=none",
    "ClearAllForwardings=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
    "PermitLocalCommand=no",
    "RemoteCommand=none",
    // With the default of three tries, a server that has vanished is given up after 45 seconds.
    "ServerAliveInterval=15",
];

/// How much of what `ssh` prints is kept, and how long it has to say why it failed.
const MAX_COMPLAINT: usize = 4096;
const COMPLAINT_TIMEOUT: Duration = Duration::from_secs(2);

/// The arguments of `ssh` for a mount.
pub(super) fn arguments(address: &Address, access: &Access) -> Result<Vec<String>> {
    let option = |name| access.options.get(name).filter(|value| !value.is_empty());
    let checking = match option("new_host").map(String::as_str) {
        None | Some("refuse") => "yes",
        Some("trust") => "accept-new",
        _ => return Err(Errno::Invalid.because("the option 'new_host' is refuse or trust")),
    };
    let mut arguments = Vec::from(OPTIONS.map(|option| format!("-o{option}")));
    arguments.push(format!("-oStrictHostKeyChecking={checking}"));
    if let Some(file) = option("key_file") {
        arguments.extend(["-oIdentitiesOnly=yes", "-i", file].map(str::to_owned));
    }
    if let Some(port) = address.port {
        arguments.push(format!("-p{port}"));
    }
    if let Some(user) = &address.user {
        arguments.push(format!("-l{user}"));
    }
    let host = address.host.trim_matches(['[', ']']);
    arguments.extend(["-T", "-s", "--", host, "sftp"].map(str::to_owned));
    Ok(arguments)
}

/// A session. Dropping it kills its `ssh`.
pub(super) struct Connection {
    pub(super) sftp: Sftp,
    ssh: Mutex<Child>,
    _watchdog: Option<Child>,
}

impl Connection {
    pub(super) async fn open(arguments: &[String]) -> Result<Self> {
        let watchdog = start_watchdog();
        let mut command = Command::new("ssh");
        command.args(arguments).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(group) = watchdog.as_ref().and_then(Child::id) {
            command.process_group(group.cast_signed());
        }
        let mut ssh = command.spawn().map_err(|error| {
            Errno::Unsupported
                .because(format_args!("SFTP needs OpenSSH's `ssh` on the PATH: {error}"))
        })?;
        let (Some(input), Some(output), Some(errors)) =
            (ssh.stdin.take(), ssh.stdout.take(), ssh.stderr.take())
        else {
            return Err(Errno::BrokenPipe.into());
        };
        let complaint = tokio::spawn(last_words(errors));
        match Sftp::new(input, output, SftpOptions::default()).await {
            Ok(sftp) => Ok(Self { sftp, ssh: Mutex::new(ssh), _watchdog: watchdog }),
            Err(error) => match tokio::time::timeout(COMPLAINT_TIMEOUT, complaint).await {
                Ok(Ok(words)) if !words.is_empty() => Err(refusal(&words)),
                _ => Err(failure(error)),
            },
        }
    }

    pub(super) fn is_open(&self) -> bool {
        matches!(self.ssh.lock().try_wait(), Ok(None))
    }
}

/// Starts a process group whose leader kills all of it once its input closes.
fn start_watchdog() -> Option<Child> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", "read -r line; kill -KILL 0"]).env_clear().process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    command.spawn().ok()
}

/// Reads all that `ssh` prints, so that it never waits for us, and gives the last two lines.
async fn last_words(mut errors: ChildStderr) -> String {
    let mut kept = Vec::new();
    while errors.read_buf(&mut kept).await.is_ok_and(|length| length > 0) {
        kept.drain(..kept.len().saturating_sub(MAX_COMPLAINT));
    }
    let text = String::from_utf8_lossy(&kept);
    let lines: Vec<_> = text.trim().lines().collect();
    lines[lines.len().saturating_sub(2)..].join(" ")
}

fn refusal(words: &str) -> Error {
    let is_denied = words.contains("Permission denied") || words.contains("ost key");
    let errno = if is_denied { Errno::AccessDenied } else { Errno::Unreachable };
    errno.because(format_args!("ssh: {}", one_line(words)))
}

pub(super) fn failure(error: openssh_sftp_client::Error) -> Error {
    use openssh_sftp_client::Error::{BackgroundTaskFailure, IOError, SftpError};
    let errno = match &error {
        SftpError(SftpErrorKind::NoSuchFile, _) => return Errno::NotFound.into(),
        SftpError(SftpErrorKind::PermDenied, _) => Errno::AccessDenied,
        SftpError(SftpErrorKind::OpUnsupported, _) => Errno::Unsupported,
        BackgroundTaskFailure(_) | IOError(_) => Errno::Unreachable,
        _ => Errno::Io,
    };
    errno.because(format_args!("SFTP: {}", one_line(&root_cause(&error))))
}
