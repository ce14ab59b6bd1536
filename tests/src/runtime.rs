//! The runtime that the harness's servers and clients share, and waiting.

use std::{
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::runtime::Runtime;

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// How long anything may take before it counts as hung. Test machines can be very busy.
pub(crate) const PATIENCE: Duration = Duration::from_secs(300);

/// Runs a future to its end. Do not call the harness's other blocking functions inside it.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

/// Waits until `condition` holds.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE / 5, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// Does `work` for each item on every core. It is told which worker it is, and `None`s are left out.
pub fn in_parallel<T, R: Send>(
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(usize, T) -> Option<R> + Sync,
) -> Vec<R> {
    let items = Mutex::new(items);
    let results = Mutex::new(Vec::new());
    let next = || items.lock().next();
    thread::scope(|scope| {
        for worker in 0..thread::available_parallelism().map_or(1, usize::from) {
            let work = &work;
            let results = &results;
            scope.spawn(move || {
                let found: Vec<_> =
                    std::iter::from_fn(next).filter_map(|item| work(worker, item)).collect();
                results.lock().extend(found);
            });
        }
    });
    results.into_inner()
}
