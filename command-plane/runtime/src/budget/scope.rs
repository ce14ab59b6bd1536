//! The handle through which a running script meets its limits.

use std::cell::RefCell;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::{runtime::Handle, sync::Notify, task::AbortHandle};

use super::memory::{Account, process_memory};
use super::notes::Notes;
use super::{Limit, Limits, Stop, Tally, Task, threads};
use crate::Result;

/// Recursion moves to a new piece of stack when less than this is left. It is what the deepest
/// library call (a regex compiler, in a debug build) needs between two calls of `nest`.
const RED_ZONE: usize = 512 << 10;
const STACK_PIECE: usize = 4 << 20;

thread_local! {
    static CURRENT: RefCell<Option<Budget>> = const { RefCell::new(None) };
}

/// How often a script that waits looks whether it must make room in the shared memory.
const MEMORY_CHECK: Duration = Duration::from_millis(100);

/// The writes that a script has made and that are not stored yet.
pub trait PendingWrites: Send + Sync {
    /// Stores them.
    fn store_all(&self) -> Result<(), Stop>;

    /// Stores them, unless all are part of large streams that are still being written.
    fn store_all_but_streams(&self) -> Result<(), Stop>;
}

/// What all parts of one script share.
struct Script {
    limits: Limits,
    start: Instant,
    account: Account,
    runtime: Handle,
    timer: OnceLock<AbortHandle>,
    jobs: AtomicU64,
    open_files: AtomicU64,
    scratch: AtomicU64,
    tally: Tally,
    notes: Notes,
    pending_writes: OnceLock<Weak<dyn PendingWrites>>,
    outside_waits: AtomicU64,
}

impl Script {
    fn counter(&self, limit: Limit) -> &AtomicU64 {
        match limit {
            Limit::Jobs => &self.jobs,
            Limit::Scratch => &self.scratch,
            _ => &self.open_files,
        }
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        self.timer.get().inspect(|timer| timer.abort());
    }
}

/// A part of a script that can be stopped on its own.
#[derive(Default)]
struct Scope {
    stop: OnceLock<Stop>,
    stopped: Notify,
    children: Mutex<Vec<Weak<Scope>>>,
    /// Keeps the chain from the root alive, so that a stop always reaches this scope.
    parent: Option<Arc<Scope>>,
}

impl Scope {
    fn stop(self: &Arc<Self>, why: Stop) {
        let mut rest = vec![Arc::clone(self)];
        while let Some(scope) = rest.pop() {
            if scope.stop.set(why).is_ok() {
                scope.stopped.notify_waiters();
                rest.extend(scope.children.lock().iter().filter_map(Weak::upgrade));
            }
        }
    }
}

impl Drop for Scope {
    /// Frees a long chain of parents in a loop, not by recursion.
    fn drop(&mut self) {
        let mut next = self.parent.take();
        while let Some(mut scope) = next.and_then(Arc::into_inner) {
            next = scope.parent.take();
        }
    }
}

/// A script's limits, and the switch that stops it or a part of it. Clones are the same budget.
///
/// Streams and files belong to no one part of a script, so they obey the budget of the thread that
/// calls them: see [`Budget::enter`].
#[derive(Clone)]
pub struct Budget {
    script: Arc<Script>,
    root: Arc<Scope>,
    scope: Arc<Scope>,
}

impl Budget {
    /// Starts the clock for a new script. `runtime` drives its timers and its network calls.
    pub fn new(limits: Limits, runtime: Handle) -> Result<Self, Stop> {
        let busy = Stop::Limit(Limit::ProcessThreads, threads::MAX_THREADS);
        let account = Account::open(limits.memory).ok_or(busy)?;
        let root = Arc::<Scope>::default();
        let scope = Arc::clone(&root);
        let time = limits.timeout;
        let late = Stop::Limit(Limit::Timeout, limits.get(Limit::Timeout));
        let eviction = account.eviction();
        let timer = runtime.spawn(async move {
            let evicted = async {
                while !eviction.is_due() {
                    tokio::time::sleep(MEMORY_CHECK).await;
                }
            };
            match tokio::time::timeout(time, evicted).await {
                Ok(()) => scope.stop(Stop::Limit(Limit::ProcessMemory, process_memory())),
                Err(_) => scope.stop(late),
            }
        });
        let script = Script {
            limits,
            start: Instant::now(),
            account,
            runtime,
            timer: timer.abort_handle().into(),
            jobs: AtomicU64::new(0),
            open_files: AtomicU64::new(0),
            scratch: AtomicU64::new(0),
            tally: Tally::new(),
            notes: Notes::default(),
            pending_writes: OnceLock::new(),
            outside_waits: AtomicU64::new(0),
        };
        Ok(Self { script: Arc::new(script), scope: Arc::clone(&root), root })
    }

    /// The budget that this thread has entered, if any.
    pub fn current() -> Option<Self> {
        CURRENT.with_borrow(Clone::clone)
    }

    /// [`Budget::check`] on the budget that this thread has entered.
    pub fn check_current() -> Result<(), Stop> {
        CURRENT.with_borrow(|budget| budget.as_ref().map_or(Ok(()), Self::check))
    }

    /// A budget for a job or a `timeout`: it shares the limits and stops when this one does, but
    /// can also be stopped alone.
    #[must_use]
    pub fn child(&self) -> Self {
        let mut scope = Scope::default();
        scope.parent = Some(Arc::clone(&self.scope));
        let scope = Arc::new(scope);
        let mut children = self.scope.children.lock();
        if children.len() == children.capacity() {
            children.retain(|child| child.strong_count() > 0);
        }
        children.push(Arc::downgrade(&scope));
        drop(children);
        if let Some(&why) = self.scope.stop.get() {
            scope.stop(why);
        }
        Self { scope, ..self.clone() }
    }

    /// The script's limits.
    pub fn limits(&self) -> &Limits {
        &self.script.limits
    }

    /// How long the script may still run.
    pub fn time_left(&self) -> Duration {
        self.script.limits.timeout.saturating_sub(self.script.start.elapsed())
    }

    /// A guard that cancels this budget when it is dropped, as a call is when its caller leaves.
    pub fn stop_on_drop(self) -> impl Send + 'static {
        struct Leaving(Budget);
        impl Drop for Leaving {
            fn drop(&mut self) {
                self.0.stop(Stop::Cancelled);
            }
        }
        Leaving(self)
    }

    /// The commands that the script has run.
    pub fn tally(&self) -> &Tally {
        &self.script.tally
    }

    pub(super) fn add_note(&self, text: String) {
        self.script.notes.add(text);
    }

    /// Takes the notes that this thread has made with [`note`](super::note).
    pub fn take_own_notes(&self) -> Vec<String> {
        self.script.notes.take(false)
    }

    /// Takes the notes of all threads.
    pub fn take_all_notes(&self) -> Vec<String> {
        self.script.notes.take(true)
    }

    /// The bytes that the script holds now.
    pub fn memory_used(&self) -> u64 {
        self.script.account.used()
    }

    /// Fails if the work must stop. It costs two loads, so call it in every unbounded loop.
    #[inline]
    pub fn check(&self) -> Result<(), Stop> {
        match (self.scope.stop.get(), self.script.account.passed()) {
            (None, None) => Ok(()),
            (Some(&why), _) => Err(why),
            (None, Some(limit)) => Err(self.exceeded(limit)),
        }
    }

    /// Stops this budget and its children. The first reason stands.
    pub fn stop(&self, why: Stop) {
        self.scope.stop(why);
    }

    /// Stops the whole script for passing `limit`, and returns the reason to pass up.
    #[cold]
    pub fn exceeded(&self, limit: Limit) -> Stop {
        let why = Stop::Limit(limit, self.script.limits.get(limit));
        self.root.stop(why);
        why
    }

    /// Stops the script if `bytes` more would not fit. Memory is counted as it is allocated, but an
    /// allocation cannot fail gracefully: call this before one whose size a script chooses.
    #[inline]
    pub fn reserve(&self, bytes: usize) -> Result<(), Stop> {
        self.script
            .account
            .would_pass(bytes as u64)
            .map_or(Ok(()), |limit| Err(self.exceeded(limit)))
    }

    /// Runs one step of a recursion that is now `depth` deep, growing the stack if need be.
    #[inline]
    pub fn nest<T, E: From<Stop>>(
        &self,
        depth: usize,
        step: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        if depth as u64 > self.script.limits.nesting {
            return Err(self.exceeded(Limit::Nesting).into());
        }
        if stacker::remaining_stack().is_some_and(|left| left > RED_ZONE) {
            return step();
        }
        self.reserve(STACK_PIECE)?;
        self.script.account.adjust(STACK_PIECE as i64);
        let result = stacker::grow(STACK_PIECE, step);
        self.script.account.adjust(-(STACK_PIECE as i64));
        result
    }

    /// Runs `work` on this thread under this budget, which its memory, streams and files then obey.
    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<Budget>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }
        let _restore = Restore(CURRENT.replace(Some(self.clone())));
        self.script.account.enter(work)
    }

    /// Runs `work` on another thread under this budget. It counts as a job.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<Task<T>, Stop> {
        self.check()?;
        let slot = self.take(Limit::Jobs, 1)?;
        let budget = self.clone();
        let span = tracing::Span::current();
        let task = threads::start(move || {
            let _slot = slot;
            let _span = span.entered();
            // In embedded mode a source's stream is dropped here, and starts a task that ends its request.
            let _runtime = budget.script.runtime.enter();
            budget.enter(work)
        });
        task.ok_or_else(|| self.exceeded(Limit::ProcessThreads))
    }

    /// Runs `work` on another thread if the process has one to spare. It is for work that only makes a
    /// command quicker and ends with it, so it counts as no job.
    pub fn spawn_if_spare(&self, work: impl FnOnce() + Send + 'static) {
        let budget = self.clone();
        threads::start(move || {
            budget.enter(work);
            Ok(())
        });
    }

    /// Counts one open file until the slot is dropped.
    pub fn open_file(&self) -> Result<Slot, Stop> {
        self.take(Limit::OpenFiles, 1)
    }

    /// Counts `bytes` of the command plane's disk until the slot is dropped.
    pub fn scratch(&self, bytes: u64) -> Result<Slot, Stop> {
        self.take(Limit::Scratch, bytes)
    }

    /// Counts `bytes` of another process's memory until the slot is dropped.
    pub(crate) fn outside_memory(&self, bytes: u64) -> Result<Slot, Stop> {
        self.script.account.adjust(bytes as i64);
        let slot = Slot { script: Arc::clone(&self.script), limit: Limit::Memory, amount: bytes };
        self.check().map(|()| slot)
    }

    /// The bytes of the command plane's disk that the script holds now.
    pub(crate) fn scratch_used(&self) -> u64 {
        self.script.scratch.load(Relaxed)
    }

    pub(crate) fn take(&self, limit: Limit, amount: u64) -> Result<Slot, Stop> {
        let held = self.script.counter(limit).fetch_add(amount, Relaxed).saturating_add(amount);
        let slot = Slot { script: Arc::clone(&self.script), limit, amount };
        if held > self.script.limits.get(limit) { Err(self.exceeded(limit)) } else { Ok(slot) }
    }

    /// Resolves when this budget is stopped.
    pub async fn stopped(&self) -> Stop {
        loop {
            let mut woken = pin!(self.scope.stopped.notified());
            woken.as_mut().enable();
            match self.scope.stop.get() {
                Some(&why) => return why,
                None => woken.await,
            }
        }
    }

    /// Says whose script this is. When the shared memory is full, the tenant that holds most gives way.
    pub fn set_tenant(&self, tenant: &str) {
        self.script.account.set_tenant(tenant);
    }

    /// Says where the script's writes wait. They are stored before anything outside could learn of them.
    pub fn set_pending_writes(&self, writes: Weak<impl PendingWrites + 'static>) {
        self.script.pending_writes.get_or_init(|| writes);
    }

    fn pending_writes(&self) -> Option<Arc<dyn PendingWrites>> {
        self.script.pending_writes.get()?.upgrade()
    }

    /// Stores all that the script has written. Call it before a request or a program is started.
    pub fn store_writes(&self) -> Result<(), Stop> {
        match self.pending_writes() {
            Some(writes) => writes.store_all(),
            None => Ok(()),
        }
    }

    /// How often the script has waited for something outside, which may have told it anything.
    pub fn outside_waits(&self) -> u64 {
        self.script.outside_waits.load(Relaxed)
    }

    /// As [`Budget::wait`], for anything outside Mirage: the script's input, the network or a program.
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> Result<T, Stop> {
        if let Some(writes) = self.pending_writes() {
            writes.store_all_but_streams()?;
        }
        let done = self.wait(future);
        self.script.outside_waits.fetch_add(1, Relaxed);
        done
    }

    /// Blocks this thread on `future`, which is dropped if the budget is stopped first.
    pub fn wait<T>(&self, future: impl Future<Output = T>) -> Result<T, Stop> {
        self.check()?;
        self.script.runtime.block_on(async {
            tokio::select! {
                biased;
                done = future => Ok(done),
                why = self.stopped() => Err(why),
            }
        })
    }

    /// Runs `work` under this budget, which is stopped for `why` if that takes longer than `time`.
    pub fn with_alarm<T>(&self, time: Duration, why: Stop, work: impl FnOnce() -> T) -> T {
        let scope = Arc::clone(&self.scope);
        let alarm = self.script.runtime.spawn(async move {
            tokio::time::sleep(time).await;
            scope.stop(why);
        });
        let result = self.enter(work);
        alarm.abort();
        result
    }

    /// Sleeps, unless the budget is stopped first.
    pub fn sleep(&self, time: Duration) -> Result<(), Stop> {
        self.store_writes()?;
        self.block_on(async { tokio::time::sleep(time).await })
    }
}

/// A share of a counted limit, given back on drop.
pub struct Slot {
    script: Arc<Script>,
    limit: Limit,
    amount: u64,
}

impl Drop for Slot {
    fn drop(&mut self) {
        if self.limit == Limit::Memory {
            self.script.account.adjust(-(self.amount as i64));
        } else {
            self.script.counter(self.limit).fetch_sub(self.amount, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_budget(limits: Limits, test: impl FnOnce(Budget)) {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        test(Budget::new(limits, runtime.handle().clone()).unwrap());
    }

    #[test]
    fn a_signal_stops_only_the_child_and_a_limit_stops_all() {
        with_budget(Limits::default(), |budget| {
            let first = budget.child();
            let second = budget.child().child();
            first.stop(Stop::Signal(15));
            assert_eq!((budget.check(), first.check()), (Ok(()), Err(Stop::Signal(15))));
            let why = first.exceeded(Limit::Jobs);
            assert_eq!((budget.check(), second.check()), (Err(why), Err(why)));
        });
    }

    #[test]
    fn the_deadline_wakes_a_sleeper() {
        with_budget(Limits { timeout: Duration::from_millis(10), ..Limits::default() }, |budget| {
            assert_eq!(budget.sleep(Duration::MAX), Err(Stop::Limit(Limit::Timeout, 1)));
        });
    }

    #[test]
    fn endless_recursion_meets_the_nesting_limit() {
        fn dive(budget: &Budget, depth: usize) -> Result<(), Stop> {
            let frame = std::hint::black_box([0u8; 4096]);
            budget.nest(depth, || dive(budget, depth + 1 + usize::from(frame[0])))
        }
        with_budget(Limits::default(), |budget| {
            assert_eq!(dive(&budget, 0), Err(Stop::Limit(Limit::Nesting, 10_000)));
        });
    }
}
