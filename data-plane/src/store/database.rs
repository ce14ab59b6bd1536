//! What the store needs of a metadata database.

use mirage_types::{Errno, Result};

use super::Sql;

/// The format that this version writes.
pub(super) const FORMAT: i64 = 2;

/// The tables of that format.
pub(super) const SCHEMA: &str = include_str!("schema.sql");

/// What brings the tables of format 1 to that format. The records of format 1 are read as they are.
pub(super) const FROM_FORMAT_1: &str = include_str!("format_2.sql");

/// Refuses a format that this version cannot read.
pub(super) fn require_format(format: i64) -> Result<()> {
    if format == FORMAT {
        return Ok(());
    }
    Err(Errno::Unsupported.because(format_args!(
        "its format is {format}, and this version of Mirage reads up to {FORMAT}: upgrade Mirage"
    )))
}

/// What a transaction may do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Transaction {
    /// Read one consistent state.
    Read,
    /// Read and write, while no other writer in its scope does. What writers in other scopes commit
    /// meanwhile may show from one statement to the next.
    Write,
}

/// A held lock. It is released when this is dropped, or when its process dies.
pub(crate) type Lock = Box<dyn Held>;

/// What a [`Lock`] can say.
pub(crate) trait Held: Send + Sync {
    /// Fails if another process has taken this one for dead, and has the lock now. Otherwise nobody
    /// can until this transaction, a write in the scope of the lock's name, has ended.
    fn confirm(&self, _sql: &dyn Sql) -> Result<()> {
        Ok(())
    }
}

/// A metadata database. Every call blocks.
pub(crate) trait Database: Send + Sync {
    /// Runs `work` in a transaction, which is committed if it returns `true`. A commit survives the
    /// death of this process. `work` may be run again after a clash with another transaction.
    fn transact(
        &self,
        kind: Transaction,
        scope: &str,
        work: &mut dyn FnMut(&dyn Sql) -> bool,
    ) -> Result<()>;

    /// As [`Database::transact`], for a few statements and on an async worker, which it must give up
    /// before it waits for anything.
    fn transact_briefly(
        &self,
        kind: Transaction,
        scope: &str,
        work: &mut dyn FnMut(&dyn Sql) -> bool,
    ) -> Result<()> {
        tokio::task::block_in_place(|| self.transact(kind, scope, work))
    }

    /// Whether a brief transaction ever keeps the worker.
    fn may_keep_worker(&self) -> bool {
        false
    }

    /// Makes every commit so far survive power loss.
    fn flush(&self) -> Result<()>;

    /// Takes the lock of this name among all who share the database, unless it is held.
    fn try_lock(&self, name: &str) -> Result<Option<Lock>>;

    /// Gives the space of deleted rows back to the system.
    fn compact(&self) -> Result<()>;

    /// Fails unless it answers, in a format that this version reads. It waits for no other call.
    fn ping(&self) -> Result<()>;
}
