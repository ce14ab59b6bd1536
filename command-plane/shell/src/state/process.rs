//! A stand-in for a process: what gives a subshell or a job an id, signals and a status.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Instant;

use mirage_runtime::{Budget, Stop, is_deadly};
use parking_lot::Mutex;

use super::{Title, signal_name};

const HANGUP: u8 = 1;
const INTERRUPT: u8 = 2;
pub(super) const KILL: u8 = 9;
pub(crate) const PIPE: u8 = 13;
pub(crate) const TERM: u8 = 15;

/// The exit status of a process that a signal has ended is this plus the signal's number.
pub(crate) const SIGNALLED: u8 = 128;

/// How a process has ended.
#[derive(Clone, Copy)]
pub(crate) struct Ending {
    pub time: Instant,
    pub status: u8,
}

pub(crate) struct Process {
    pub id: u32,
    pub budget: Budget,
    pub(super) parent_budget: Budget,
    pub(super) parent_id: u32,
    pub(super) started: Instant,
    /// A subshell has none of its own.
    title: Mutex<Option<Title>>,
    /// A bit for each signal that does not end it.
    handled: AtomicU64,
    /// A bit for each of those that has come, and whose trap has not run yet.
    pending: AtomicU64,
    was_signalled: AtomicBool,
    /// It was started with `&`.
    is_job: AtomicBool,
    ending: OnceLock<Ending>,
    /// The shell that has taken its place, as after `execve(2)`.
    successor: OnceLock<Weak<Process>>,
}

impl Process {
    /// A process that is still to be entered in the machine's table.
    pub(super) fn new(id: u32, parent_budget: &Budget, parent_id: u32) -> Self {
        Self {
            id,
            budget: parent_budget.child(),
            parent_budget: parent_budget.clone(),
            parent_id,
            started: Instant::now(),
            title: Mutex::new(None),
            handled: AtomicU64::new(0),
            pending: AtomicU64::new(0),
            was_signalled: AtomicBool::new(false),
            is_job: AtomicBool::new(false),
            ending: OnceLock::new(),
            successor: OnceLock::new(),
        }
    }

    /// Its exit status, once it has ended.
    pub fn status(&self) -> Option<u8> {
        self.ending().map(|ending| ending.status)
    }

    /// Notes that it has ended. The first status stands.
    pub(super) fn set_status(&self, status: u8) {
        self.ending.get_or_init(|| Ending { time: Instant::now(), status });
    }

    pub(super) fn is_job(&self) -> bool {
        self.is_job.load(SeqCst)
    }

    pub(super) fn mark_as_job(&self) {
        self.is_job.store(true, SeqCst);
    }

    /// What bash prints about the signal that ended it, if it prints anything.
    pub fn signal_message(&self) -> Option<String> {
        let status = self.status()?;
        if !self.was_signalled.load(SeqCst) {
            return None;
        }
        match status.checked_sub(SIGNALLED)? {
            HANGUP => Some("Hangup".into()),
            INTERRUPT | PIPE => None,
            KILL => Some("Killed".into()),
            TERM => Some("Terminated".into()),
            number => signal_name(number).map(|name| format!("Signal {name}")),
        }
    }

    /// When it ended, and its exit status.
    pub fn ending(&self) -> Option<Ending> {
        self.ending.get().copied()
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
        let bit = signal_bit(number);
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
        let number = self.pending_signal()?;
        self.pending.fetch_and(!signal_bit(number), SeqCst);
        Some(number)
    }
}

/// A signal's bit in a set of signals. Signal 0 only asks whether a process exists, and has none.
fn signal_bit(number: u8) -> u64 {
    if number == 0 { 0 } else { 1 << (number - 1) }
}
