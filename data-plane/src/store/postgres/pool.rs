//! A bounded set of connections, handed out in the order in which they were asked for.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use mirage_backend::PostgresServer;
use mirage_types::{Errno, Error, Result};
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::connection::{Attempt, Connection, Failure};

/// How long a call waits for its turn.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

/// For this long after a connection could not be made, calls fail without trying.
const REST: Duration = Duration::from_millis(100);

pub(super) struct Pool {
    server: Arc<PostgresServer>,
    /// Held by the caller who is next, so that a newcomer cannot overtake.
    queue: Mutex<()>,
    state: Mutex<State>,
    returned: Condvar,
}

struct State {
    idle: Vec<Connection>,
    /// How many more may be in use.
    free: usize,
    outage: Option<(Instant, Error)>,
}

pub(super) fn overloaded() -> Error {
    Errno::Again.because("too many calls are waiting for PostgreSQL")
}

/// The right to use one connection.
struct Seat<'a>(&'a Pool);

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.0.state.lock().free += 1;
        self.0.returned.notify_one();
    }
}

impl Pool {
    pub(super) fn new(server: Arc<PostgresServer>, size: usize) -> Self {
        let state = Mutex::new(State { idle: Vec::new(), free: size, outage: None });
        Self { server, queue: Mutex::default(), state, returned: Condvar::new() }
    }

    fn seat(&self) -> Result<Seat<'_>> {
        let deadline = Instant::now() + PATIENCE;
        let next = self.queue.try_lock_until(deadline).ok_or_else(overloaded)?;
        let mut state = self.state.lock();
        self.returned.wait_while_until(&mut state, |state| state.free == 0, deadline);
        state.free = state.free.checked_sub(1).ok_or_else(overloaded)?;
        drop(state);
        MutexGuard::unlock_fair(next);
        Ok(Seat(self))
    }

    fn connect(&self) -> Result<Connection> {
        if let Some((since, error)) = &self.state.lock().outage
            && since.elapsed() < REST
        {
            return Err(error.clone());
        }
        let opened = Connection::open(&self.server);
        self.state.lock().outage =
            opened.as_ref().err().map(|error| (Instant::now(), error.clone()));
        opened
    }

    /// Runs `work` on a connection, which it must leave outside any transaction. If that is lost
    /// while it was idle or meanwhile, `work` runs once more on a new one.
    pub(super) fn with<T>(&self, mut work: impl FnMut(&Connection) -> Attempt<T>) -> Result<T> {
        let _seat = self.seat()?;
        let mut idle = self.state.lock().idle.pop();
        loop {
            let is_new = idle.is_none();
            let connection = idle.take().map_or_else(|| self.connect(), Ok)?;
            match work(&connection) {
                Err(Failure::Lost(error)) => {
                    // The others have most likely gone the same way.
                    drop(std::mem::take(&mut self.state.lock().idle));
                    if is_new {
                        return Err(error);
                    }
                }
                done => {
                    self.state.lock().idle.push(connection);
                    return Ok(done?);
                }
            }
        }
    }
}
