//! The store as async code calls it.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use mirage_types::{Errno, Error, Result};
use tokio::task::block_in_place;

use super::{Database, Lock, Sql, Transaction, shelf::Shelf};

/// The database and the blobs. Clones are the same store.
///
/// A transaction runs under `block_in_place`, so it can borrow from its caller, and a cancelled
/// call never leaves one running behind its back.
#[derive(Clone)]
pub(crate) struct Store {
    pub(super) database: Arc<dyn Database>,
    pub(super) shelf: Arc<Shelf>,
}

/// The time, as the store keeps it.
pub(crate) fn now() -> i64 {
    Timestamp::now().as_microsecond()
}

/// A duration, as the store keeps it.
pub(crate) fn micros(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}

/// The time after `duration`.
pub(crate) fn later(duration: Duration) -> i64 {
    now().saturating_add(micros(duration))
}

/// A name that nobody can guess, and that nothing else has.
pub(crate) fn new_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// What `work` gave the last time that `transact` ran it.
fn outcome<T, E: From<Error>>(
    mut work: impl FnMut(&dyn Sql) -> Result<T, E>,
    transact: impl FnOnce(&mut dyn FnMut(&dyn Sql) -> bool) -> Result<()>,
) -> Result<T, E> {
    let mut result = Err(Error::from(Errno::Io).into());
    transact(&mut |sql| {
        result = work(sql);
        result.is_ok()
    })?;
    result
}

impl Store {
    /// Runs `work` in a transaction, which is committed if it succeeds. A write waits for the others
    /// in its scope: the id of the workspace whose rows it changes.
    pub(crate) fn transact<T, E: From<Error>>(
        &self,
        kind: Transaction,
        scope: &str,
        work: impl FnMut(&dyn Sql) -> Result<T, E>,
    ) -> Result<T, E> {
        outcome(work, |work| block_in_place(|| self.database.transact(kind, scope, work)))
    }

    /// As [`Store::transact`], for work of a few statements. On SQLite, that takes less time than
    /// handing this thread's other tasks to another would.
    pub(crate) fn transact_briefly<T, E: From<Error>>(
        &self,
        kind: Transaction,
        scope: &str,
        work: impl FnMut(&dyn Sql) -> Result<T, E>,
    ) -> Result<T, E> {
        outcome(work, |work| self.database.transact_briefly(kind, scope, work))
    }

    /// Whether a brief transaction differs from any other.
    pub(crate) fn may_keep_worker(&self) -> bool {
        self.database.may_keep_worker()
    }

    pub(crate) fn read_briefly<T>(&self, work: impl FnMut(&dyn Sql) -> Result<T>) -> Result<T> {
        self.transact_briefly(Transaction::Read, "", work)
    }

    pub(crate) fn read<T>(&self, work: impl FnMut(&dyn Sql) -> Result<T>) -> Result<T> {
        self.transact(Transaction::Read, "", work)
    }

    /// Changes rows that belong to no workspace. All such writes of all replicas take turns.
    pub(crate) fn write<T>(&self, work: impl FnMut(&dyn Sql) -> Result<T>) -> Result<T> {
        self.write_in("", work)
    }

    /// Changes the rows of one workspace.
    pub(crate) fn write_in<T>(
        &self,
        scope: &str,
        work: impl FnMut(&dyn Sql) -> Result<T>,
    ) -> Result<T> {
        self.transact(Transaction::Write, scope, work)
    }

    /// Fails unless the database answers.
    pub(crate) async fn ping(&self) -> Result<()> {
        let database = self.database.clone();
        let ping = tokio::task::spawn_blocking(move || database.ping());
        ping.await.map_err(|error| Errno::Io.because(error))?
    }

    /// Makes every commit so far survive power loss. Blobs are on disk before a row names them.
    pub(crate) fn flush(&self) -> Result<()> {
        block_in_place(|| self.database.flush())
    }

    /// Waits for the lock of this name.
    pub(crate) async fn lock(&self, name: &str) -> Result<Lock> {
        let mut pause = Duration::from_millis(1);
        loop {
            if let Some(lock) = block_in_place(|| self.database.try_lock(name))? {
                return Ok(lock);
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(100));
        }
    }

    /// Gives the space of deleted rows back to the system.
    pub(crate) fn compact(&self) -> Result<()> {
        block_in_place(|| self.database.compact())
    }
}
