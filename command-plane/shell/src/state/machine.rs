//! What all the shells of one script share, which includes the table of its processes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use mirage_pattern::Regex;
use mirage_runtime::{Budget, Registry, Stop};
use parking_lot::{Condvar, Mutex};

use super::Process;
use super::process::{KILL, TERM};

/// How long the jobs that are to be stopped have to end, before `TERM` and again before `KILL`.
const GRACE: Duration = Duration::from_secs(1);

/// How often a waiting shell looks at its budget and its signals.
const BUDGET_CHECK: Duration = Duration::from_millis(10);

/// Compiled expressions, by their text and whether they ignore case.
type Regexes = BTreeMap<(Vec<u8>, bool), Arc<Regex>>;

pub(crate) struct Machine {
    pub commands: &'static Registry,
    pub regexes: Mutex<Regexes>,
    pub began: Timestamp,
    /// The budget of the whole script.
    pub(super) budget: Budget,
    next_id: AtomicU32,
    processes: Mutex<BTreeMap<u32, Arc<Process>>>,
    ended: Condvar,
    /// The threads that the script must wait for before it ends.
    threads: AtomicUsize,
}

impl Machine {
    pub fn new(commands: &'static Registry, budget: Budget) -> Arc<Self> {
        // Scripts name temporary files after `$$`, so two that run side by side should differ.
        let first_id = fastrand::u32(1000..4_000_000);
        Arc::new(Self {
            commands,
            budget,
            regexes: Mutex::default(),
            began: Timestamp::now(),
            next_id: AtomicU32::new(first_id),
            processes: Mutex::default(),
            ended: Condvar::new(),
            threads: AtomicUsize::new(0),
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

    /// Adds a process, which is stopped when `parent` is.
    pub fn start(&self, parent: &Budget, parent_id: u32) -> Arc<Process> {
        let process = Arc::new(Process::new(self.new_id(), parent, parent_id));
        self.processes.lock().insert(process.id, Arc::clone(&process));
        process
    }

    pub(super) fn end(&self, process: &Process, status: u8) {
        let mut processes = self.processes.lock();
        process.set_status(status);
        processes.remove(&process.id);
        self.ended.notify_all();
    }

    /// Waits until `is_done` says so.
    pub fn wait_until(&self, mut is_done: impl FnMut() -> bool) {
        self.wait(|| is_done().then_some(()));
    }

    /// As [`Machine::wait`], unless `budget` is stopped first.
    pub fn wait_within<T>(
        &self,
        budget: &Budget,
        mut ready: impl FnMut() -> Option<T>,
    ) -> Result<T, Stop> {
        self.wait(|| match budget.check() {
            Ok(()) => ready().map(Ok),
            Err(why) => Some(Err(why)),
        })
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
            self.wait_until(|| !self.has_threads() || Instant::now() >= deadline);
            if !self.has_threads() {
                return has_stopped;
            }
            let signal = if has_stopped { KILL } else { TERM };
            for process in self.running().values().filter(|process| process.is_job()) {
                process.signal(signal);
                has_stopped = true;
            }
        }
    }

    pub fn wait_for_threads(&self) {
        self.wait_until(|| !self.has_threads());
    }
}

/// Counts a thread, and ends its process even if the thread panics or never starts.
pub(super) struct ThreadGuard {
    machine: Arc<Machine>,
    process: Arc<Process>,
}

impl ThreadGuard {
    pub(super) fn new(machine: &Arc<Machine>, process: &Arc<Process>) -> Self {
        machine.threads.fetch_add(1, SeqCst);
        Self { machine: Arc::clone(machine), process: Arc::clone(process) }
    }
}

impl Drop for ThreadGuard {
    fn drop(&mut self) {
        self.machine.threads.fetch_sub(1, SeqCst);
        self.machine.end(&self.process, 1);
    }
}
