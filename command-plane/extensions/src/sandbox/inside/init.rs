//! The first process of a sandbox, which starts programs and reports their ends.

use std::{
    ffi::OsStr,
    io::{self, Write},
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream},
    os::{
        fd::{AsFd, OwnedFd},
        unix::{
            ffi::OsStrExt,
            process::{CommandExt, ExitStatusExt},
        },
    },
    process::{Command, ExitStatus},
    time::{Duration, Instant},
};

use mirage_runtime::Channel;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    fs::{Access, Mode},
    process::{self, DumpableBehavior, Pid, PidfdFlags, Resource, Signal, WaitOptions},
};

use super::{
    system::{self, Doing, Step},
    watch,
};
use crate::{
    local::{Confinement, lowered_limit, shell_status},
    sandbox::plan::{Event, Excess, Layout, Request, Start},
};

/// How often memory and processes are counted, and orphans reaped.
const WATCH_INTERVAL: Duration = Duration::from_millis(50);

/// The kernel refuses a process only this far past the limit, so that passing it can be seen and told.
const PROCESS_SLACK: u64 = 16;

/// Programs give way to the servers, so that a sandbox that is full of busy ones holds up no caller.
const NICENESS: i32 = 10;

const MAX_OPEN_FILES: u64 = 4096;

/// How long a program's port may take to accept.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);

struct Running {
    id: u64,
    process: Pid,
    /// It is readable once the process has ended.
    ended: OwnedFd,
    answers: Channel,
}

struct Init<'a> {
    layout: &'a Layout,
    running: Vec<Running>,
    /// The limit for which processes were killed while no program was running that could report it.
    unreported: Option<Excess>,
}

fn lower_limit(resource: Resource, wanted: u64) -> io::Result<()> {
    Ok(process::setrlimit(resource, lowered_limit(resource, wanted))?)
}

/// Turns this process into a program. It returns only if that fails.
fn become_program(
    start: &Start,
    descriptors: &[OwnedFd],
    layout: &Layout,
) -> io::Result<io::Error> {
    lower_limit(Resource::Nproc, layout.processes.saturating_add(PROCESS_SLACK))?;
    lower_limit(Resource::Nofile, MAX_OPEN_FILES)?;
    lower_limit(Resource::Core, 0)?;
    process::setpriority_process(None, NICENESS).ok();
    process::setpgid(None, None)?;
    process::umask(Mode::from_raw_mode(start.umask));
    // The descriptors are first moved above all the numbers that they are to have, so that giving one
    // its number cannot close another.
    let first_free = start.numbers.iter().max().map_or(0, |last| last.cast_signed() + 1);
    let mut moved = Vec::new();
    for descriptor in descriptors {
        moved.push(rustix::io::fcntl_dupfd_cloexec(descriptor, first_free)?);
    }
    system::close_all_at_exec()?;
    for (descriptor, &number) in moved.iter().zip(&start.numbers) {
        system::pass_as(descriptor.as_fd(), number)?;
    }
    if let Err(error) = process::chdir(&start.directory) {
        return Err(io::Error::other(format!("cannot enter {}: {error}", start.directory)));
    }
    let mut command = Command::new(OsStr::from_bytes(&start.path));
    let mut words = start.argv.iter().map(|word| OsStr::from_bytes(word));
    command.arg0(words.next().unwrap_or_default()).args(words).env_clear();
    for (name, value) in &start.environment {
        command.env(OsStr::from_bytes(name), OsStr::from_bytes(value));
    }
    Ok(command.exec())
}

/// Becomes the program in a new child, or exits with the reason why it cannot.
fn run_child(start: &Start, descriptors: &[OwnedFd], layout: &Layout) -> ! {
    let (Ok(error) | Err(error)) = become_program(start, descriptors, layout);
    let status = system::status_of_failed_exec(&error);
    let path = String::from_utf8_lossy(&start.path);
    writeln!(io::stderr(), "{path}: {}", mirage_types::Error::from(error)).ok();
    system::exit(status)
}

/// Waits until the mount has taken up the closes of the processes that have ended. The kernel sends those
/// without waiting, and this request comes after them.
fn wait_for_closes() {
    rustix::fs::access("/", Access::EXISTS).ok();
}

/// Kills every other process, and waits for them.
fn kill_all() {
    // A process group of 1 stands for all processes.
    process::kill_process_group(Pid::INIT, Signal::KILL).ok();
    while process::wait(WaitOptions::empty()).is_ok() {}
    wait_for_closes();
}

/// An answer fails only if the server no longer waits for it.
fn answer(answers: &Channel, event: &Event) {
    answers.send(event, &[]).ok();
}

/// Connects to a program's port, and answers with the connection. If nothing listens, there is no answer.
fn connect(port: u16, answers: &Channel) {
    let addresses: [SocketAddr; 2] =
        [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
    for address in addresses {
        if let Ok(stream) = TcpStream::connect_timeout(&address, CONNECT_TIMEOUT) {
            answers.send(&Event::Connected, &[stream.as_fd()]).ok();
            return;
        }
    }
}

impl Init<'_> {
    fn start(&mut self, start: &Start, answers: Channel, descriptors: &[OwnedFd]) {
        let process = match system::fork() {
            Ok(Some(process)) => process,
            Ok(None) => run_child(start, descriptors, self.layout),
            Err(error) => {
                return answer(&answers, &Event::Failed(format!("cannot start: {error}")));
            }
        };
        // The child makes its group too. Either may run first, and a signal must find the group.
        process::setpgid(Some(process), Some(process)).ok();
        match process::pidfd_open(process, PidfdFlags::empty()) {
            Ok(ended) => self.running.push(Running { id: start.id, process, ended, answers }),
            Err(error) => {
                process::kill_process(process, Signal::KILL).ok();
                answer(&answers, &Event::Failed(format!("cannot follow it: {error}")));
            }
        }
    }

    fn signal(&self, id: u64, signal: i32) {
        let signal = Signal::from_named_raw(signal).unwrap_or(Signal::KILL);
        for running in self.running.iter().filter(|running| running.id == id) {
            if process::kill_process_group(running.process, signal).is_err() {
                process::kill_process(running.process, signal).ok();
            }
        }
    }

    fn reap(&mut self) {
        while let Ok(Some((process, status))) = process::wait(WaitOptions::NOHANG) {
            for running in self.running.extract_if(.., |running| running.process == process) {
                wait_for_closes();
                let status = shell_status(ExitStatus::from_raw(status.as_raw()));
                answer(&running.answers, &Event::Ended(status));
            }
        }
    }

    fn enforce_limits(&mut self) {
        let Some(excess) = watch::excess(self.layout) else { return };
        kill_all();
        self.unreported = self.running.is_empty().then_some(excess);
        for running in self.running.drain(..) {
            answer(&running.answers, &Event::Exceeded(excess));
        }
    }

    /// Carries out a request, and says whether to go on.
    fn handle(&mut self, request: Request, mut descriptors: Vec<OwnedFd>) -> bool {
        if let Request::Signal { id, signal } = request {
            self.signal(id, signal);
        }
        if descriptors.is_empty() {
            return true;
        }
        let answers = Channel::from(descriptors.remove(0));
        match request {
            Request::Start(start) => self.start(&start, answers, &descriptors),
            Request::Connect { port } => connect(port, &answers),
            Request::Stop => {
                self.reap();
                let left = watch::processes().count();
                kill_all();
                answer(&answers, &Event::Stopped { left, excess: self.unreported });
                return false;
            }
            Request::Mapped | Request::Signal { .. } => {}
        }
        true
    }

    /// Waits for a request, for the end of a program, or for the next watch. Says whether it is a request.
    fn wait(&self, channel: &Channel) -> bool {
        let mut polled = vec![PollFd::from_borrowed_fd(channel.as_fd(), PollFlags::IN)];
        for running in &self.running {
            polled.push(PollFd::from_borrowed_fd(running.ended.as_fd(), PollFlags::IN));
        }
        let timeout = Timespec::try_from(WATCH_INTERVAL).ok();
        poll(&mut polled, timeout.as_ref()).ok();
        !polled[0].revents().is_empty()
    }
}

/// Opens the loopback, gives up all rights, and serves until the channel ends.
pub(super) fn run(channel: &Channel, layout: &Layout) -> Step<()> {
    system::bring_loopback_up().doing("bring its loopback up")?;
    let mut listeners = Vec::new();
    for &port in &layout.ports {
        listeners.push(TcpListener::bind((Ipv4Addr::LOCALHOST, port)).doing("listen")?);
    }
    Confinement::for_sandbox().doing("confine programs")?.enter().doing("confine programs")?;
    // Programs have its user, and must not read its memory or take its descriptors.
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable).doing("protect itself")?;
    channel
        .send(&Event::Ready, &Vec::from_iter(listeners.iter().map(AsFd::as_fd)))
        .doing("answer")?;
    drop(listeners);

    let mut init = Init { layout, running: Vec::new(), unreported: None };
    let mut watched = Instant::now();
    loop {
        if init.wait(channel) {
            let Ok((request, descriptors)) = channel.receive() else { return Ok(()) };
            if !init.handle(request, descriptors) {
                return Ok(());
            }
        }
        if watched.elapsed() >= WATCH_INTERVAL {
            init.enforce_limits();
            watched = Instant::now();
        }
        init.reap();
    }
}
