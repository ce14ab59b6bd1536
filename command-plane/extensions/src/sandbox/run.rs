//! One program in a sandbox, between its script's descriptors.
//!
//! Each descriptor is a pipe. What comes out of one is passed on only once the program's writes so far are
//! staged, and what goes into one only once the program would find the script's.

use std::{
    io::{self, PipeReader, Read},
    os::fd::{AsFd, OwnedFd},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use mirage_runtime::{
    Budget, CHUNK, Channel, Errno, Error, Limit, MAX_DESCRIPTORS, Process, Reader, Result, Stop,
    Writer,
};
use rustix::{fs::Mode, process::Signal};
use tokio::{io::unix::AsyncFd, runtime::Handle, sync::oneshot, time::timeout};

use super::{
    plan::{Event, Excess, Request, Start},
    session::Sandbox,
};
use crate::local::Feeding;

/// How often a program that runs is shown what the script has changed meanwhile.
const CATCH_UP_INTERVAL: Duration = Duration::from_millis(100);

/// How long a program has to end after a signal, before it is killed.
const GRACE: Duration = Duration::from_secs(2);

/// What a program has unless its script says otherwise. Without the last, `git status` would stage the index.
const DEFAULTS: [(&str, &str); 3] =
    [("LANG", "C.UTF-8"), ("GIT_CONFIG_SYSTEM", "/etc/gitconfig"), ("GIT_OPTIONAL_LOCKS", "0")];

pub(super) fn limit_of(excess: Excess) -> Limit {
    match excess {
        Excess::Memory => Limit::ProgramMemory,
        Excess::Processes => Limit::Processes,
    }
}

/// A pipe that `/dev/stdout` and its like can open again, whichever user the program is.
fn pipe() -> io::Result<(PipeReader, io::PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    rustix::fs::fchmod(&reader, Mode::from_raw_mode(0o666))?;
    Ok((reader, writer))
}

/// One of a program's outputs. It lasts until its pipe ends, which a daemon may put off.
struct Draining {
    has_exited: oneshot::Sender<()>,
    /// Tells that all which the program itself wrote has been passed on.
    caught_up: oneshot::Receiver<Result<()>>,
}

/// Copies a program's pipe to one of its script's outputs.
struct Drain {
    pipe: AsyncFd<PipeReader>,
    writer: Writer,
    sandbox: Arc<Sandbox>,
    budget: Budget,
}

impl Drain {
    /// Passes on what the pipe has now. Gives its length, or `None` if that has to wait.
    fn pass_on(&self) -> Result<Option<usize>> {
        let length = rustix::io::ioctl_fionread(self.pipe.get_ref()).unwrap_or(0) as usize;
        let mut bytes = vec![0; length.clamp(1, 16 * CHUNK)];
        let count = match self.pipe.get_ref().read(&mut bytes) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(None),
            count => count?,
        };
        if count > 0 {
            bytes.truncate(count);
            self.budget.wait(self.sandbox.mount.store())?.map_err(|_| Stop::NotStored)?;
            self.writer.write(Bytes::from(bytes))?;
        }
        Ok(Some(count))
    }

    /// Passes output on until the pipe ends or `until` resolves, and says whether the pipe has ended.
    fn run(&self, until: impl Future) -> Result<bool> {
        let mut until = std::pin::pin!(until);
        loop {
            let is_readable = self.budget.block_on(async {
                tokio::select! {
                    biased;
                    _ = &mut until => false,
                    // It is read after this, so no byte is missed.
                    ready = self.pipe.readable() => ready.map(|mut guard| guard.clear_ready()).is_ok(),
                }
            })?;
            // One read takes all that there is, and the next tells whether that was the end.
            for _ in 0..2 {
                match self.pass_on()? {
                    Some(0) => return Ok(true),
                    Some(_) => {}
                    None => break,
                }
            }
            if !is_readable {
                return Ok(false);
            }
        }
    }

    /// Passes on the output up to the program's exit, and reports that to `caught_up`. If another process
    /// still holds the pipe, it then goes on until the pipe ends.
    fn serve(
        self,
        exit: oneshot::Receiver<()>,
        caught_up: oneshot::Sender<Result<()>>,
    ) -> Result<()> {
        let result = match self.run(exit) {
            Ok(false) => {
                drop(caught_up.send(Ok(())));
                self.run(std::future::pending::<()>())?;
                return Ok(());
            }
            Ok(true) => Ok(()),
            Err(error) if error.is_broken_pipe() => Ok(()),
            Err(error) => Err(error),
        };
        // The script must find its file closed, and the program its pipe broken, before they go on.
        drop(self);
        drop(caught_up.send(result));
        Ok(())
    }
}

impl Draining {
    #[allow(unsafe_code)]
    fn start(
        pipe: PipeReader,
        writer: Writer,
        sandbox: &Arc<Sandbox>,
        budget: &Budget,
    ) -> Result<Self> {
        rustix::io::ioctl_fionbio(&pipe, true).map_err(io::Error::from)?;
        // SAFETY: the `AsyncFd` owns the pipe, which nothing closes or replaces.
        let pipe =
            budget.wait(async { unsafe { AsyncFd::register(pipe) } })?.map_err(io::Error::from)?;
        let drain = Drain { pipe, writer, sandbox: sandbox.clone(), budget: budget.clone() };
        let (has_exited, exit) = oneshot::channel();
        let (send_caught_up, caught_up) = oneshot::channel();
        budget.spawn(move || drain.serve(exit, send_caught_up))?;
        Ok(Self { has_exited, caught_up })
    }

    async fn finish(self) -> Result<()> {
        drop(self.has_exited);
        self.caught_up.await.unwrap_or(Ok(()))
    }
}

/// A program's descriptors.
#[derive(Default)]
struct Pipes {
    numbers: Vec<u32>,
    /// The program's own end of the pipe for each of those numbers.
    ends: Vec<OwnedFd>,
    inputs: Vec<Feeding>,
    outputs: Vec<Draining>,
}

impl Pipes {
    /// `script` is the whole script's budget. Outputs are drained under it, so that the last output of a
    /// program that is stopped still arrives.
    fn open(process: &Process<'_>, sandbox: &Arc<Sandbox>, script: &Budget) -> Result<Self> {
        let descriptors = &process.files.descriptors;
        let mut pipes = Self::default();
        // Each distinct output so far, with the index of its end.
        let mut writers: Vec<(Writer, usize)> = Vec::new();
        for number in descriptors.numbers() {
            let Some(open) = descriptors.get(number) else { continue };
            if pipes.ends.len() + 1 >= MAX_DESCRIPTORS {
                return Err(Error::fatal("too many descriptors are open for a program"));
            }
            // A pipe goes one way. Of the descriptors that go both ways, only standard input is read.
            let end = if let Some(reader) = &open.reader
                && (number == 0 || open.writer.is_none())
            {
                pipes.open_input(reader.clone(), sandbox, process.budget)?
            } else if let Some(writer) = &open.writer {
                // After `2>&1`, one pipe keeps the order of both.
                match writers.iter().find(|(other, _)| other.is(writer)) {
                    Some((_, index)) => pipes.ends[*index].try_clone()?,
                    None => {
                        writers.push((writer.clone(), pipes.ends.len()));
                        pipes.open_output(writer.clone(), sandbox, script)?
                    }
                }
            } else {
                continue;
            };
            pipes.numbers.push(number);
            pipes.ends.push(end);
        }
        Ok(pipes)
    }

    /// Starts to feed a new pipe from `reader`, and gives the program's end.
    fn open_input(
        &mut self,
        reader: Reader,
        sandbox: &Arc<Sandbox>,
        budget: &Budget,
    ) -> Result<OwnedFd> {
        let (end, fed) = pipe()?;
        let sandbox = sandbox.clone();
        let before_each = move |budget: &Budget| budget.block_on(sandbox.catch_up());
        self.inputs.push(Feeding::start(reader, (end.try_clone()?, fed), budget, before_each)?);
        Ok(end.into())
    }

    /// Starts to drain a new pipe to `writer`, and gives the program's end.
    fn open_output(
        &mut self,
        writer: Writer,
        sandbox: &Arc<Sandbox>,
        budget: &Budget,
    ) -> Result<OwnedFd> {
        let (drained, end) = pipe()?;
        self.outputs.push(Draining::start(drained, writer, sandbox, budget)?);
        Ok(end.into())
    }
}

/// A program's variables. Of two with the same name the later counts, so the `given` ones come last.
fn environment(given: &[(Vec<u8>, Vec<u8>)], proxy_port: u16) -> Vec<(Vec<u8>, Vec<u8>)> {
    let proxy = format!("http://127.0.0.1:{proxy_port}");
    let mut variables = Vec::new();
    let mut set = |name: &str, value: &str| variables.push((name.into(), value.into()));
    for (name, value) in DEFAULTS {
        set(name, value);
    }
    for name in ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"] {
        set(name, &proxy);
    }
    for name in ["no_proxy", "NO_PROXY"] {
        set(name, "localhost,127.0.0.1,::1");
    }
    variables.extend_from_slice(given);
    variables
}

/// Waits for a program's end, and meanwhile shows it what the script changes.
async fn ending(sandbox: &Sandbox, answers: &Channel) -> io::Result<Event> {
    loop {
        match timeout(CATCH_UP_INTERVAL, answers.next()).await {
            Ok(answer) => {
                let (event, _) = answer?;
                return Ok(event);
            }
            Err(_) => sandbox.catch_up().await,
        }
    }
}

/// Ends a program whose part of the script has been stopped.
async fn interrupt(sandbox: &Sandbox, id: u64, answers: &Channel, why: Stop) {
    sandbox.mount.cut_off();
    let mut signals = Vec::new();
    if let Stop::Signal(signal) = why {
        signals.push(i32::from(signal));
    }
    signals.push(Signal::KILL.as_raw());
    for signal in signals {
        let is_sent = sandbox.tell(&Request::Signal { id, signal }).is_ok();
        if !is_sent || timeout(GRACE, answers.next::<Event>()).await.is_ok() {
            return;
        }
    }
}

/// Blocks until a program ends. If its part of the script is stopped first, the program is interrupted.
fn wait(
    sandbox: &Sandbox,
    id: u64,
    answers: Channel,
    budget: &Budget,
    runtime: &Handle,
) -> Result<Event> {
    match budget.block_on(ending(sandbox, &answers)) {
        Ok(event) => Ok(event?),
        Err(why) => {
            runtime.block_on(interrupt(sandbox, id, &answers, why));
            Err(why.into())
        }
    }
}

/// Runs a program, and gives its exit status as a shell would.
pub(super) fn run(sandbox: &Arc<Sandbox>, process: &Process<'_>, script: &Budget) -> Result<u8> {
    let budget = process.budget;
    budget.store_writes()?;
    let runtime = budget.block_on(async {
        sandbox.catch_up().await;
        Handle::current()
    })?;
    let Pipes { numbers, ends, inputs, outputs } = Pipes::open(process, sandbox, script)?;
    let id = sandbox.next_id();
    let start = Start {
        id,
        path: process.path.to_vec(),
        argv: process.argv.clone(),
        environment: environment(&process.environment, sandbox.proxy_port),
        directory: process.files.cwd.to_string(),
        umask: process.files.umask,
        numbers,
    };
    let borrowed_ends: Vec<_> = ends.iter().map(AsFd::as_fd).collect();
    let asked = sandbox.ask(&Request::Start(start), &borrowed_ends);
    drop(ends);
    // A failure is reported only once the program's inputs and outputs are finished.
    let mut ended = match asked {
        Ok(answers) => wait(sandbox, id, answers, budget, &runtime),
        Err(error) => Err(error.into()),
    };
    for input in inputs {
        if let Err(error) = input.finish() {
            ended = Err(error);
        }
    }
    // What it has written is staged even if the script has been stopped.
    let stored = runtime.block_on(sandbox.mount.store());
    let mut drained =
        std::pin::pin!(futures::future::join_all(outputs.into_iter().map(Draining::finish)));
    let Ok(drained) = budget.wait(&mut drained) else {
        drop(runtime.block_on(async { timeout(GRACE, drained).await }));
        let why = budget.check().err().unwrap_or(Stop::Cancelled);
        ended?;
        return Err(why.into());
    };
    stored.map_err(|_| Stop::NotStored)?;
    for result in drained {
        result?;
    }
    match ended? {
        Event::Ended(status) => Ok(status),
        Event::Exceeded(excess) => Err(Stop::Limit(limit_of(excess), 0).into()),
        Event::Failed(cause) => Err(Error::fatal(cause)),
        _ => Err(Errno::Io.into()),
    }
}
