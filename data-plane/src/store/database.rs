//! What the store needs of a metadata database.

use mirage_types::Result;

use super::Sql;

/// What a transaction may do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Transaction {
    /// Read one consistent state.
    Read,
    /// Read and write, as if no other transaction ran meanwhile.
    Write,
}

/// A held lock. It is released when this is dropped, or when its process dies.
pub(crate) type Lock = Box<dyn Send + Sync>;

/// A metadata database. Every call blocks.
pub(crate) trait Database: Send + Sync {
    /// Runs `work` in a transaction, which is committed if it returns `true`. A commit survives the
    /// death of this process. `work` may be run again after a clash with another transaction.
    fn transact(&self, kind: Transaction, work: &mut dyn FnMut(&dyn Sql) -> bool) -> Result<()>;

    /// Makes every commit so far survive power loss.
    fn flush(&self) -> Result<()>;

    /// Takes the lock of this name among all who share the database, unless it is held.
    fn try_lock(&self, name: &str) -> Result<Option<Lock>>;

    /// Gives the space of deleted rows back to the system.
    fn compact(&self) -> Result<()>;
}
