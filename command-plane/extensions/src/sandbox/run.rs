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
    Budget, CHUNK, Channel, Errno, Error, Limit, MAX_DESCRIPTORS, Process, Result, Stop, Writer,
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

    /// Runs until the pipe ends, and says whether it has. It gives way once `until` resolves.
    fn run(&self, until: impl Future) -> Result<bool> {
        let mut until = std::pin::pin!(until);
        loop {
            let is_readable = self.budget.block_on(async {
                tokio::select! {
                    biased;
                    _ = &mut until => false,
                    // It is read after this, so no byte is missed.
                    ready = self.pipe.readable() => ready.map(|mut it| it.clear_ready()).is_ok(),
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
        let (tell, caught_up) = oneshot::channel();
        budget.spawn(move || {
            let ran = drain.run(exit);
            let is_left_open = matches!(ran, Ok(false));
            // The script must find its file closed, and the program its pipe broken.
            let drain = is_left_open.then_some(drain);
            drop(tell.send(
                ran.map(drop).or_else(|it| if it.is_broken_pipe() { Ok(()) } else { Err(it) }),
            ));
            drain.map_or(Ok(()), |drain| drain.run(std::future::pending::<()>()).map(drop))
        })?;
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
    /// Its own ends.
    ends: Vec<OwnedFd>,
    inputs: Vec<Feeding>,
    outputs: Vec<Draining>,
}

impl Pipes {
    /// `script` is the whole script's budget, under which a program that is stopped can say its last words.
    fn open(process: &Process<'_>, sandbox: &Arc<Sandbox>, script: &Budget) -> Result<Self> {
        let descriptors = &process.files.descriptors;
        let mut pipes = Self::default();
        let mut writers: Vec<(Writer, usize)> = Vec::new();
        for number in descriptors.numbers() {
            let Some(open) = descriptors.get(number) else { continue };
            if pipes.ends.len() + 1 >= MAX_DESCRIPTORS {
                return Err(Error::fatal("too many descriptors are open for a program"));
            }
            let reader = open.reader.clone().filter(|_| number == 0 || open.writer.is_none());
            let end: OwnedFd = if let Some(reader) = reader {
                let (end, feed) = pipe()?;
                let sandbox = sandbox.clone();
                let before_each = move |budget: &Budget| budget.block_on(sandbox.catch_up());
                let pipe = (end.try_clone()?, feed);
                pipes.inputs.push(Feeding::start(reader, pipe, process.budget, before_each)?);
                end.into()
            } else if let Some(writer) = &open.writer {
                // After `2>&1`, one pipe keeps the order of both.
                match writers.iter().find(|(other, _)| other.is(writer)) {
                    Some((_, index)) => pipes.ends[*index].try_clone()?,
                    None => {
                        let (drained, end) = pipe()?;
                        pipes.outputs.push(Draining::start(
                            drained,
                            writer.clone(),
                            sandbox,
                            script,
                        )?);
                        writers.push((writer.clone(), pipes.ends.len()));
                        end.into()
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
}

fn environment(given: &[(Vec<u8>, Vec<u8>)], proxy_port: u16) -> Vec<(Vec<u8>, Vec<u8>)> {
    let proxy = format!("http://127.0.0.1:{proxy_port}");
    let proxies =
        ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"].map(|it| (it, &*proxy));
    let direct = ["no_proxy", "NO_PROXY"].map(|name| (name, "localhost,127.0.0.1,::1"));
    let defaults = DEFAULTS.into_iter().chain(proxies).chain(direct);
    // Of two with one name, the later counts.
    defaults.map(|(name, value)| (name.into(), value.into())).chain(given.iter().cloned()).collect()
}

async fn ending(sandbox: &Sandbox, answers: &Channel) -> io::Result<Event> {
    loop {
        match timeout(CATCH_UP_INTERVAL, answers.next()).await {
            Ok(answer) => return Ok(answer?.0),
            Err(_) => sandbox.catch_up().await,
        }
    }
}

/// Ends a program whose part of the script has been stopped.
async fn interrupt(sandbox: &Sandbox, id: u64, answers: &Channel, why: Stop) {
    sandbox.mount.cut_off();
    let asked = if let Stop::Signal(signal) = why { Some(i32::from(signal)) } else { None };
    for signal in asked.into_iter().chain([Signal::KILL.as_raw()]) {
        let is_sent = sandbox.tell(&Request::Signal { id, signal }).is_ok();
        if !is_sent || timeout(GRACE, answers.next::<Event>()).await.is_ok() {
            return;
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
    let asked = sandbox.ask(&Request::Start(start), &Vec::from_iter(ends.iter().map(AsFd::as_fd)));
    drop(ends);
    let mut ended = asked.map_err(Error::from).and_then(|answers| {
        let ended = budget.block_on(ending(sandbox, &answers));
        if let Err(why) = ended {
            runtime.block_on(interrupt(sandbox, id, &answers, why));
        }
        Ok(ended??)
    });
    for input in inputs {
        ended = input.finish().and(ended);
    }
    // What it has written is staged even if the script has been stopped.
    let stored = runtime.block_on(sandbox.mount.store());
    let mut drained =
        std::pin::pin!(futures::future::join_all(outputs.into_iter().map(Draining::finish)));
    let Ok(drained) = budget.wait(&mut drained) else {
        drop(runtime.block_on(async { timeout(GRACE, drained).await }));
        return ended.and(Err(budget.check().err().unwrap_or(Stop::Cancelled).into()));
    };
    stored.map_err(|_| Stop::NotStored)?;
    drained.into_iter().collect::<Result<()>>()?;
    match ended? {
        Event::Ended(status) => Ok(status),
        Event::Exceeded(excess) => Err(Stop::Limit(limit_of(excess), 0).into()),
        Event::Failed(cause) => Err(Error::fatal(cause)),
        _ => Err(Errno::Io.into()),
    }
}
