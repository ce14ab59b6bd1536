//! A pool of threads for scripts, pipeline stages and jobs.
//!
//! Starting a thread costs more than a small script does, so idle threads linger for reuse.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;
use std::{collections::VecDeque, thread};

use parking_lot::{Condvar, Mutex};

use crate::{Error, Result};

pub(super) const MAX_THREADS: u64 = 8192;
/// Stacks count towards `RLIMIT_DATA`, so they start small; `Budget::nest` adds to them.
const STACK: usize = 2 << 20;
const LINGER: Duration = Duration::from_secs(5);

type Work = Box<dyn FnOnce() + Send>;

struct Pool {
    queue: VecDeque<Work>,
    idle: usize,
    threads: u64,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { queue: VecDeque::new(), idle: 0, threads: 0 });
static WAKE: Condvar = Condvar::new();

fn serve(first: Work) {
    first();
    let mut pool = POOL.lock();
    loop {
        if let Some(work) = pool.queue.pop_front() {
            drop(pool);
            work();
            pool = POOL.lock();
            continue;
        }
        pool.idle += 1;
        let timed_out = WAKE.wait_for(&mut pool, LINGER).timed_out();
        pool.idle -= 1;
        if timed_out && pool.queue.is_empty() {
            pool.threads -= 1;
            return;
        }
    }
}

/// Starts `work` at once, never behind other work. `None` if no thread can be had.
pub(super) fn start<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Option<Task<T>> {
    let shared = Arc::new((Mutex::new(None), Condvar::new()));
    let task = Task(Arc::clone(&shared));
    let work: Work = Box::new(move || {
        let result = catch_unwind(AssertUnwindSafe(work));
        *shared.0.lock() = Some(result.unwrap_or_else(|_| Err(Error::fatal("internal error"))));
        shared.1.notify_all();
    });
    let mut pool = POOL.lock();
    if pool.idle > pool.queue.len() {
        pool.queue.push_back(work);
        drop(pool);
        WAKE.notify_one();
        return Some(task);
    }
    if pool.threads >= MAX_THREADS {
        return None;
    }
    pool.threads += 1;
    drop(pool);
    let builder = thread::Builder::new().name("script".to_owned()).stack_size(STACK);
    if builder.spawn(move || serve(work)).is_err() {
        POOL.lock().threads -= 1;
        return None;
    }
    Some(task)
}

/// Work that runs on another thread. Dropping this lets it run on.
pub struct Task<T>(Arc<(Mutex<Option<Result<T>>>, Condvar)>);

impl<T> Task<T> {
    /// Whether [`Task::join`] would return at once.
    pub fn is_finished(&self) -> bool {
        self.0.0.lock().is_some()
    }

    /// Waits at most `time` for the work to end, and says whether it has.
    pub fn wait_for(&self, time: Duration) -> bool {
        let mut result = self.0.0.lock();
        self.0.1.wait_while_for(&mut result, |result| result.is_none(), time);
        result.is_some()
    }

    /// Waits for the work to end. A panic in it comes back as an error.
    pub fn join(self) -> Result<T> {
        let mut result = self.0.0.lock();
        loop {
            if let Some(result) = result.take() {
                return result;
            }
            self.0.1.wait(&mut result);
        }
    }
}
