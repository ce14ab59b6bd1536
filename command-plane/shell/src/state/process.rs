//! Stand-ins for processes: what gives a subshell or a job an id, signals and a status.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use mirage_pattern::Regex;
use mirage_runtime::{Budget, Error, Registry, Stop, is_deadly};
use parking_lot::{Condvar, Mutex};

use super::{EXIT, Flow, Origin, Run, Shell, Title, signal_name};
use crate::syntax::AndOr;

const KILL: u8 = 9;
const TERM: u8 = 15;
/// How long jobs that are to be stopped have to end, before each of those signals.
const GRACE: Duration = Duration::from_secs(1);
/// `wait` can give the status of at least this many children that have ended.
const KEPT_JOBS: usize = 1024;
/// How often a waiting shell looks at its budget and its signals.
const BUDGET_CHECK: Duration = Duration::from_millis(10);

/// Compiled expressions, by their text and whether they ignore case.
type Regexes = BTreeMap<(Vec<u8>, bool), Arc<Regex>>;

/// `SIGPIPE`.
pub(crate) const PIPE: u8 = 13;

/// What all the shells of one script share.
pub(crate) struct Machine {
    pub commands: &'static Registry,
    pub regexes: Mutex<Regexes>,
    pub began: Timestamp,
    /// The budget of the whole script.
    budget: Budget,
    next_id: AtomicU32,
    processes: Mutex<BTreeMap<u32, Arc<Process>>>,
    ended: Condvar,
    /// The threads that the script must wait for before it ends.
    threads: AtomicUsize,
}

impl Machine {
    pub fn new(commands: &'static Registry, budget: Budget) -> Arc<Self> {
        // Scripts name temporary files after `$$`, so two that run side by side should differ.
        let next_id = fastrand::u32(1000..4_000_000).into();
        let (regexes, processes, ended, threads) = Default::default();
        Arc::new(Self {
            commands,
            budget,
            regexes,
            began: Timestamp::now(),
            next_id,
            processes,
            ended,
            threads,
        })
    }

    pub(super) fn new_id(&self) -> u32 {
        self.next_id.fetch_add(1, SeqCst)
    }

    /// Whether any part of the script runs on another thread.
    pub fn has_threads(&self) -> bool {
        self.threads.load(SeqCst) > 0
    }

    /// The running processes by their ids.
    pub(super) fn running(&self) -> BTreeMap<u32, Arc<Process>> {
        self.processes.lock().clone()
    }

    pub fn start(&self, parent: &Budget, parent_id: u32) -> Arc<Process> {
        let id = self.new_id();
        let (handled, pending, was_signalled, status, successor) = Default::default();
        let budget = parent.child();
        let parent = parent.clone();
        let process = Arc::new(Process {
            id,
            budget,
            parent,
            parent_id,
            started: Instant::now(),
            title: Mutex::new(None),
            handled,
            pending,
            was_signalled,
            is_job: AtomicBool::new(false),
            status,
            successor,
        });
        self.processes.lock().insert(id, Arc::clone(&process));
        process
    }

    fn end(&self, process: &Process, status: u8) {
        let mut processes = self.processes.lock();
        process.status.get_or_init(|| (Instant::now(), status));
        processes.remove(&process.id);
        self.ended.notify_all();
    }

    /// The running process with this id.
    pub fn find(&self, id: u32) -> Option<Arc<Process>> {
        self.processes.lock().get(&id).cloned()
    }

    /// Waits until `ready` gives something. It is asked whenever a process ends, and now and then.
    pub fn wait<T>(&self, mut ready: impl FnMut() -> Option<T>) -> T {
        let mut processes = self.processes.lock();
        loop {
            if let Some(result) = ready() {
                return result;
            }
            self.ended.wait_for(&mut processes, BUDGET_CHECK);
        }
    }

    /// Stops the background jobs that do not end soon, and says whether there were any.
    pub fn stop_jobs(&self) -> bool {
        let mut has_stopped = false;
        loop {
            let deadline = Instant::now() + GRACE;
            let has_ended = || self.threads.load(SeqCst) == 0;
            self.wait(|| (has_ended() || Instant::now() >= deadline).then_some(()));
            if has_ended() {
                return has_stopped;
            }
            let mut jobs: Vec<_> = self.processes.lock().values().cloned().collect();
            jobs.retain(|process| process.is_job.load(SeqCst));
            for job in &jobs {
                job.signal(if has_stopped { KILL } else { TERM });
            }
            has_stopped |= !jobs.is_empty();
        }
    }

    pub fn wait_for_threads(&self) {
        self.wait(|| (self.threads.load(SeqCst) == 0).then_some(()));
    }
}

/// Counts a thread, and ends its process even if the thread panics or never starts.
struct Running(Arc<Machine>, Arc<Process>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.threads.fetch_sub(1, SeqCst);
        self.0.end(&self.1, 1);
    }
}

pub(crate) struct Process {
    pub id: u32,
    pub budget: Budget,
    parent: Budget,
    pub(super) parent_id: u32,
    pub(super) started: Instant,
    /// A subshell has none of its own.
    title: Mutex<Option<Title>>,
    /// A bit for each signal that does not end it.
    handled: AtomicU64,
    pending: AtomicU64,
    was_signalled: AtomicBool,
    /// It was started with `&`.
    is_job: AtomicBool,
    status: OnceLock<(Instant, u8)>,
    /// The shell that has taken its place, as after `execve(2)`.
    successor: OnceLock<Weak<Process>>,
}

impl Process {
    /// Its exit status, once it has ended.
    pub fn status(&self) -> Option<u8> {
        self.ending().map(|(_, status)| status)
    }

    /// What bash says of the signal that ended it, unless it says nothing.
    pub fn fate(&self) -> Option<String> {
        match self.status()?.checked_sub(128).filter(|_| self.was_signalled.load(SeqCst))? {
            1 => Some("Hangup".into()),
            2 | PIPE => None,
            KILL => Some("Killed".into()),
            15 => Some("Terminated".into()),
            number => signal_name(number).map(|name| format!("Signal {name}")),
        }
    }

    /// When it ended, and its exit status.
    pub fn ending(&self) -> Option<(Instant, u8)> {
        self.status.get().copied()
    }

    pub(super) fn handle(&self, signals: u64) {
        self.handled.store(signals, SeqCst);
    }

    pub fn forward_to(&self, successor: &Arc<Self>) {
        self.successor.get_or_init(|| Arc::downgrade(successor));
    }

    pub(super) fn title(&self) -> Option<Title> {
        self.title.lock().clone()
    }

    pub fn set_title(&self, title: Title) {
        *self.title.lock() = Some(title);
    }

    pub(super) fn successor(&self) -> Option<Arc<Self>> {
        self.successor.get()?.upgrade()
    }

    /// The process that now runs in its place, which is usually itself.
    pub(super) fn last_successor(self: &Arc<Self>) -> Arc<Self> {
        let mut process = Arc::clone(self);
        while let Some(successor) = process.successor() {
            process = successor;
        }
        process
    }

    pub fn signal(self: &Arc<Self>, number: u8) {
        if self.last_successor().receive(number) {
            self.was_signalled.store(true, SeqCst);
        }
    }

    /// Says whether the signal ends it.
    fn receive(&self, number: u8) -> bool {
        let bit = number.checked_sub(1).map_or(0, |shift| 1 << shift);
        if number != KILL && self.handled.load(SeqCst) & bit != 0 {
            self.pending.fetch_or(bit, SeqCst);
        } else if is_deadly(number) {
            self.was_signalled.store(true, SeqCst);
            self.budget.stop(Stop::Signal(number));
            return true;
        }
        false
    }

    #[inline]
    pub fn pending_signal(&self) -> Option<u8> {
        let pending = self.pending.load(SeqCst);
        (pending != 0).then(|| pending.trailing_zeros() as u8 + 1)
    }

    #[inline]
    pub(super) fn take_signal(&self) -> Option<u8> {
        self.pending_signal()
            .inspect(|number| _ = self.pending.fetch_and(!(1 << (number - 1)), SeqCst))
    }
}

/// A child that `wait` can ask about.
#[derive(Clone)]
pub(crate) struct Job {
    pub process: Arc<Process>,
    /// The id of the process that started it. A subshell lists its parent's jobs, but cannot wait.
    pub owner: u32,
    /// Its number and its command, for as long as `jobs` lists it.
    pub listing: Option<(usize, Arc<AndOr>)>,
}

impl Shell {
    /// The jobs that `jobs` shows. As under `bash -c`, one that has ended goes without a word.
    pub fn shown_jobs(&self) -> impl DoubleEndedIterator<Item = &Job> {
        let shows_ended = self.origin != Origin::Argument;
        self.jobs.iter().filter(move |job| {
            job.listing.is_some() && (shows_ended || job.process.status().is_none())
        })
    }

    /// Notes a child that runs in the background. `jobs` lists it if it has a `command`.
    pub fn add_job(&mut self, process: Arc<Process>, command: Option<Arc<AndOr>>) {
        let last = self.shown_jobs().rev().find(|job| job.owner == self.process.id);
        let last = last.and_then(|job| job.listing.as_ref()).map_or(0, |(number, _)| *number);
        let owner = self.process.id;
        process.is_job.store(command.is_some(), SeqCst);
        let jobs = Arc::make_mut(&mut self.jobs);
        if jobs.first().is_some_and(|job| job.owner != owner) {
            jobs.clear();
        }
        if jobs.len() >= 2 * KEPT_JOBS {
            let ended = jobs.extract_if(..KEPT_JOBS, |job| job.process.status().is_some());
            ended.for_each(drop);
        }

        self.last_job = Some(process.id);
        jobs.push(Job { process, owner, listing: command.map(|command| (last + 1, command)) });
    }

    /// A subshell, which must then be given to [`Shell::live`] or [`Shell::spawn`].
    pub fn fork(&self) -> Self {
        let process = self.machine.start(&self.budget, self.process.id);
        let traps = self.traps.for_subshell(self.options);
        process.handle(traps.handled());
        let mut child = self.clone();
        child.budget = process.budget.clone();
        child.process = process;
        child.traps = traps;
        child.subshells = self.subshells + 1;
        child.forked = true;
        child.substitutions.clear();
        child.random.set((fastrand::u32(..), 0));
        child
    }

    /// Runs all of a process's life on this thread, and gives its exit status.
    pub fn live(&mut self, work: impl FnOnce(&mut Self) -> Run<u8>) -> Result<u8, Stop> {
        let process = Arc::clone(&self.process);
        let machine = Arc::clone(&self.machine);
        let result = process.budget.enter(|| {
            let result = self.nest(work).and_then(|status| self.poll().map(|()| status));
            let status = self.final_status(result)?;
            self.wind_up(status)
        });
        let result = match result {
            Err(Stop::Signal(number)) if machine.budget.check().is_ok() => {
                let last_words = self.die(number);
                process.parent.check().and(last_words)
            }
            other => other,
        };
        self.files.drop_descriptors();
        machine.end(&process, result.unwrap_or_else(Stop::status));
        result
    }

    /// Runs the traps of a process that a signal has stopped. One for the signal itself is left only
    /// if the signal went to something above it, as from `timeout`.
    fn die(&mut self, signal: u8) -> Result<u8, Stop> {
        let status = Stop::Signal(signal).status();
        self.budget = self.machine.budget.child();
        self.budget.clone().enter(|| {
            if signal == KILL {
                self.traps.set(EXIT, None);
            } else if let Err(Flow::Stop(why)) = self.run_trap(signal) {
                return Err(why);
            }
            self.wind_up(status).map(|_| status)
        })
    }

    /// Runs a child on this thread, and tells if a signal ended it.
    pub fn attend(&self, mut child: Self, work: impl FnOnce(&mut Self) -> Run<u8>) -> Run<u8> {
        let status = child.live(work)?;
        if let Some(fate) = child.process.fate() {
            self.print_error(fate + "\n");
        }
        Ok(status)
    }

    fn final_status(&self, result: Run<u8>) -> Result<u8, Stop> {
        match result {
            Ok(status) | Err(Flow::Exit(status) | Flow::Return(status)) => Ok(status),
            Err(Flow::Fail(status) | Flow::Break(_, status)) => Ok(status),
            Err(Flow::Continue(_)) => Ok(0),
            Err(Flow::Discard | Flow::Reset | Flow::Fatal) => Ok(1),
            Err(Flow::Stop(why)) => Err(why),
        }
    }

    /// Runs the exit trap and closes every descriptor.
    fn wind_up(&mut self, mut status: u8) -> Result<u8, Stop> {
        self.status = status;
        if let jump @ Err(Flow::Exit(_) | Flow::Fatal | Flow::Stop(_)) = self.run_trap(EXIT) {
            status = self.final_status(jump)?;
        }
        let mut table = std::mem::take(&mut self.files.descriptors);
        let errors = table.writer(2);
        for number in table.numbers().collect::<Vec<_>>() {
            match table.remove(number).map(mirage_runtime::Descriptor::close) {
                Some(Err(Error::Stop(why))) => return Err(why),
                Some(Err(error)) => {
                    // The status tells even if the message cannot be written.
                    let _ = errors.write(self.located(format_args!("{error}")));
                    status = status.max(1);
                }
                _ => {}
            }
        }
        match errors.close() {
            Err(Error::Stop(why)) => Err(why),
            Err(_) => Ok(status.max(1)),
            Ok(()) => Ok(status),
        }
    }

    /// Runs this subshell's life on a thread of its own.
    pub fn spawn(
        mut self,
        work: impl FnOnce(&mut Self) -> Run<u8> + Send + 'static,
    ) -> Result<Arc<Process>, Stop> {
        let process = Arc::clone(&self.process);
        self.machine.threads.fetch_add(1, SeqCst);
        let running = Running(Arc::clone(&self.machine), Arc::clone(&process));
        process.parent.spawn(move || {
            let _running = running;
            Ok(self.live(work)?)
        })?;
        Ok(process)
    }

    /// Runs a command on this thread, as a process of its own that other jobs can see and signal.
    pub fn run_as_process(
        &mut self,
        title: Title,
        run: impl FnOnce(&Self) -> Result<u8, Stop>,
    ) -> Result<u8, Stop> {
        let process = self.machine.start(&self.budget, self.process.id);
        process.set_title(title);
        process.handle(self.traps.ignored());
        self.program_id = Some(process.id);
        self.budget = process.budget.clone();
        let result = process.budget.enter(|| run(self));
        self.budget = process.parent.clone();
        self.program_id = None;
        self.machine.end(&process, result.unwrap_or_else(Stop::status));
        let Err(signal @ Stop::Signal(_)) = result else { return result };
        self.budget.check()?;
        if let Some(fate) = process.fate() {
            self.print_error(fate + "\n");
        }
        Ok(signal.status())
    }

    /// Waits for a child's exit status.
    pub fn join(&self, child: &Process) -> Result<u8, Stop> {
        self.machine.wait(|| self.budget.check().map(|()| child.status()).transpose())
    }
}
