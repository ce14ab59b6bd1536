//! `run` and `exec`: a script with this process's input, output and exit code.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, IsTerminal, Write},
    os::{
        fd::{AsFd, BorrowedFd},
        unix::ffi::OsStringExt,
    },
};

use bytes::{Bytes, BytesMut};
use futures::{Stream, StreamExt, TryStreamExt};
use mirage_sdk::{Client, Errno, Error, Event, Result, Script, SyncOptions, Workspace};
use mirage_transport::shutdown_signal;
use tokio::{io::AsyncReadExt, net::unix::pipe, runtime::Handle};
use tokio_util::io::ReaderStream;

use super::sync;
use crate::{
    describe,
    flags::{ScriptFlags, Session, Settings},
    planes::Planes,
    print,
};

/// What a pipe holds on Linux, unless it is widened.
const PIPE_CAPACITY: usize = 64 << 10;

/// The most input that is read at once.
const CHUNK: usize = 256 << 10;

/// Pieces of output that are smaller than this are gathered into one write.
const SMALL_PIECE: usize = 4096;

/// The most events that are handled before gathered output is written.
const EVENTS_PER_BATCH: usize = 256;

/// Words by which TLS, HTTP/2 and the kernel report that the other end of a connection has gone.
const HANG_UP_WORDS: [&str; 3] = ["close_notify", "broken pipe", "connection reset"];

/// How a script ended.
pub(super) enum End {
    /// By itself or at a limit, with this exit code.
    Exited(u8),
    /// By a signal to this process, or because nobody reads its output. The exit code says which.
    CutOff(u8),
}

impl End {
    pub(super) fn status(&self) -> u8 {
        let (Self::Exited(status) | Self::CutOff(status)) = self;
        *status
    }
}

fn script(flags: ScriptFlags) -> Script {
    Script {
        cwd: flags.cwd,
        environment: flags.env.into_iter().collect(),
        args: flags.args.into_iter().map(|arg| arg.into_vec().into()).collect(),
        timeout: flags.timeout,
        atomic: flags.atomic,
        dry_run: flags.dry_run,
        stdin_is_terminal: io::stdin().is_terminal(),
        ..Script::new(flags.script.into_vec())
    }
}

/// The bytes of a reader. A failure names it.
pub(super) fn chunks(
    name: String,
    reader: impl tokio::io::AsyncRead + Send + 'static,
) -> impl Stream<Item = Result<Bytes>> + Send {
    ReaderStream::with_capacity(reader, CHUNK).map_err(move |error| Error::from(error).about(&name))
}

/// Waits for input. Whoever shares a descriptor, such as Node, may have made it non-blocking.
///
/// Tokio's pipes can watch a socket or a terminal too.
async fn until_readable(input: BorrowedFd<'_>) -> io::Result<()> {
    pipe::Receiver::from_owned_fd_unchecked(input.try_clone_to_owned()?)?.readable().await
}

/// The same, for room in an output.
async fn until_writable(output: BorrowedFd<'_>) -> io::Result<()> {
    pipe::Sender::from_owned_fd_unchecked(output.try_clone_to_owned()?)?.writable().await
}

/// The next bytes of a file, or `None` at its end.
async fn next_chunk(file: &mut tokio::fs::File) -> io::Result<Option<Bytes>> {
    let mut chunk = BytesMut::with_capacity(CHUNK);
    loop {
        match file.read_buf(&mut chunk).await {
            Ok(0) => return Ok(None),
            Ok(_) => return Ok(Some(chunk.freeze())),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                until_readable(file.as_fd()).await?;
            }
            Err(error) => return Err(error),
        }
    }
}

/// The bytes of standard input. Rust's own reader would take `EBADF` for their end.
pub(super) fn stdin() -> Result<impl Stream<Item = Result<Bytes>> + Send> {
    let input = tokio::fs::File::from_std(File::from(io::stdin().as_fd().try_clone_to_owned()?));
    let chunks = futures::stream::try_unfold(input, |mut input| async move {
        let chunk = next_chunk(&mut input).await?;
        io::Result::Ok(chunk.map(|chunk| (chunk, input)))
    });
    Ok(chunks.map_err(|error| Error::from(error).about("standard input")))
}

/// An output whose writes block even if it is non-blocking. It is for a thread of the blocking pool.
struct Blocking<W>(W);

impl<W: Write + AsFd> Write for Blocking<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match self.0.write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    Handle::current().block_on(until_writable(self.0.as_fd()))?;
                }
                written => return written,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Lets a pipe take a whole piece of output, which saves three of four switches to its reader.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
fn widen(output: &File) {
    #[cfg(target_os = "linux")]
    if rustix::pipe::fcntl_getpipe_size(output) == Ok(PIPE_CAPACITY) {
        // The user may have no pages left for pipes, and then it stays as it is.
        let _ = rustix::pipe::fcntl_setpipe_size(output, 4 * PIPE_CAPACITY);
    }
}

/// Writes a script's output to this process's own, and gives its exit code. This blocks.
fn pump(
    events: impl Stream<Item = Result<Event>> + Unpin,
    mut stdout: Blocking<File>,
    runtime: &Handle,
) -> Result<u8> {
    let mut batches = events.ready_chunks(EVENTS_PER_BATCH);
    let mut gathered = Vec::new();
    let mut is_widened = false;
    while let Some(batch) = runtime.block_on(batches.next()) {
        let batch: Vec<Event> = batch.into_iter().collect::<Result<_>>()?;
        for event in batch {
            if let Event::Stdout(bytes) = &event
                && bytes.len() < SMALL_PIECE
            {
                gathered.extend_from_slice(bytes);
                continue;
            }
            stdout.write_all(&std::mem::take(&mut gathered))?;
            match event {
                Event::Stdout(bytes) => {
                    if bytes.len() > PIPE_CAPACITY && !is_widened {
                        widen(&stdout.0);
                        is_widened = true;
                    }
                    stdout.write_all(&bytes)?;
                }
                // As in bash, a closed standard error stops nothing.
                Event::Stderr(bytes) => drop(Blocking(io::stderr()).write_all(&bytes)),
                Event::Exit(status) => return Ok(status),
            }
        }
        stdout.write_all(&std::mem::take(&mut gathered))?;
    }
    Err(Errno::Cancelled.into())
}

/// Replaces a library's report of a broken connection with what that means for the script.
fn explain_hang_up(error: Error) -> Error {
    let message = error.to_string().to_lowercase();
    let is_hang_up = HANG_UP_WORDS.iter().any(|words| message.contains(words));
    if error.errno() != Errno::Unreachable || !is_hang_up {
        return error;
    }
    Errno::Unreachable.because(
        "the connection to the server broke, so the script may have run in part or in full: `mirage observe log` shows what it did",
    )
}

/// Runs a script, and passes its output on.
pub(super) async fn relay(
    workspace: &Workspace,
    script: Script,
    stdin: impl Stream<Item = Result<Bytes>> + Send + 'static,
) -> Result<End> {
    let signal = shutdown_signal()?;
    // Rust's own standard output would search each chunk for its last line.
    let stdout = Blocking(File::from(io::stdout().as_fd().try_clone_to_owned()?));
    let runtime = Handle::current();
    let (events, hang_up) = futures::stream::abortable(workspace.stream_exec(script, stdin).await?);
    // On a thread of its own, since a write may block and a signal must still be heard.
    let pumping = tokio::task::spawn_blocking(move || pump(events, stdout, &runtime));
    tokio::select! {
        ended = pumping => match ended.map_err(|error| Errno::Io.because(error))? {
            Err(error) if error.errno() == Errno::BrokenPipe => Ok(End::CutOff(print::BROKEN_PIPE)),
            Err(error) => Err(explain_hang_up(error)),
            Ok(status) => Ok(End::Exited(status)),
        },
        number = signal => {
            hang_up.abort();
            Ok(End::CutOff(128 + number))
        }
    }
}

pub(crate) async fn exec(client: &Client, session: Session, flags: ScriptFlags) -> Result<u8> {
    let script =
        Script { session: Some(session.session), agent_id: session.agent_id, ..script(flags) };
    let workspace = client.workspace(session.within.workspace);
    let end = relay(&workspace, script, stdin()?).await?;
    Ok(end.status())
}

/// Deletes a workspace unless it has unsynced changes, and says whether it did.
async fn delete_if_clean(workspace: &Workspace) -> Result<bool> {
    match workspace.destroy(false).await {
        Ok(()) => Ok(true),
        Err(error) if error.errno() == Errno::Busy => Ok(false),
        Err(error) => Err(error),
    }
}

/// Starts a script with this process's umask, as bash would, if that keeps more private than the default.
fn inherit_umask(flags: &mut ScriptFlags) {
    const DEFAULT: rustix::fs::RawMode = 0o022;
    // It can be read only by setting it.
    let own = rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o077));
    rustix::process::umask(own);
    let mask = own.as_raw_mode() | DEFAULT;
    if mask != DEFAULT {
        let mut script = OsString::from(format!("umask {mask:03o}; "));
        script.push(&flags.script);
        flags.script = script;
    }
}

pub(super) async fn run(
    mounts: &[String],
    settings: Settings,
    mut flags: ScriptFlags,
) -> Result<u8> {
    inherit_umask(&mut flags);
    let planes = Planes::throwaway()?;
    let spec = describe::workspace(mounts, None, settings, planes.is_ours())?;
    let input = stdin()?;
    let spec = mirage_sdk::WorkspaceSpec { name: None, ..spec };
    let info = planes.create_workspace(spec).await?;
    let workspace = planes.client.workspace(info.id);
    let ended = relay(&workspace, script(flags), input).await;
    let mut status = ended.as_ref().map_or(1, End::status);
    match ended {
        // The usual script changes nothing, and then this is all there is to do.
        Ok(End::Exited(_)) if delete_if_clean(&workspace).await? => return Ok(status),
        Ok(End::Exited(0)) => tokio::select! {
            synced = sync::publish(&workspace, SyncOptions::default()) => {
                if let Err(error) = synced {
                    print::warn(error);
                }
            }
            number = shutdown_signal()? => status = 128 + number,
        },
        // What a failed or interrupted script has written may be half of its work.
        Ok(End::Exited(_) | End::CutOff(_)) => {}
        Err(error) => print::warn(error),
    }
    planes.drain().await;
    if delete_if_clean(&workspace).await.unwrap_or(false) {
        return Ok(status);
    }
    let id = workspace.name();
    print::warn(format_args!(
        "the unpublished changes are kept in workspace {id} ({})",
        print::next_steps(id)
    ));
    Ok(status.max(1))
}
