//! What the store needs of a database.

use std::ops::Range;

use mirage_types::Result;

use super::{
    Batch, Cell, Commit, Param,
    sql::{FromRow, Params},
};
use crate::store::WorkspaceId;

/// Takes one row of an answer.
pub(in crate::store) type EachRow<'a> = &'a mut dyn FnMut(&[Cell<'_>]) -> Result<()>;

/// Runs statements, either in a transaction or each on its own. Parameters are written `?1`, `?2` and so on.
pub(in crate::store) trait Sql {
    /// Runs a statement, and counts the rows that it changed.
    fn execute(&self, statement: &str, params: Vec<Param>) -> Result<u64>;

    /// Runs a `SELECT`, or a `DELETE` with `RETURNING`, for each list of parameters in one round trip.
    fn query(&self, statement: &str, params: &[Params], each: EachRow<'_>) -> Result<()>;

    /// As [`Sql::query`], for one that may go through many rows.
    fn long_query(&self, statement: &str, params: &[Params], each: EachRow<'_>) -> Result<()> {
        self.query(statement, params, each)
    }

    /// Stores all of a batch or none of it, in one round trip.
    fn commit(&self, batch: &Batch) -> Result<Commit>;

    /// New ids, above all that have been reserved.
    fn reserve_ids(&self) -> Result<Range<i64>>;

    /// Waits for a lock, which is held until the transaction ends.
    fn lock(&self, _name: &str) -> Result<()> {
        Ok(())
    }

    /// The most bytes that a key may have.
    fn longest_key(&self) -> usize {
        usize::MAX
    }
}

impl dyn Sql + '_ {
    /// The rows of a query for each list of parameters. Those of different lists come in any order.
    pub(in crate::store) fn rows_for_each<T: FromRow>(
        &self,
        statement: &str,
        params: Vec<Params>,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        if !params.is_empty() {
            self.query(statement, &params, &mut |row| T::from_row(row).map(|row| rows.push(row)))?;
        }
        Ok(rows)
    }

    pub(in crate::store) fn rows<T: FromRow>(
        &self,
        statement: &str,
        params: Params,
    ) -> Result<Vec<T>> {
        self.rows_for_each(statement, vec![params])
    }

    /// Hands each row of a query that may go through many to `each`.
    pub(in crate::store) fn scan_with<T: FromRow>(
        &self,
        statement: &str,
        params: Params,
        mut each: impl FnMut(T),
    ) -> Result<()> {
        self.long_query(statement, &[params], &mut |row| T::from_row(row).map(&mut each))
    }

    /// The rows of such a query.
    pub(in crate::store) fn scan<T: FromRow>(
        &self,
        statement: &str,
        params: Params,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.scan_with(statement, params, |row| rows.push(row))?;
        Ok(rows)
    }

    /// The row of a query that has at most one.
    pub(in crate::store) fn row<T: FromRow>(
        &self,
        statement: &str,
        params: Params,
    ) -> Result<Option<T>> {
        Ok(self.rows(statement, params)?.pop())
    }

    /// Whether a query, which ends in `LIMIT 1` if it may have many rows, has one.
    pub(in crate::store) fn any(&self, statement: &str, params: Params) -> Result<bool> {
        Ok(self.row::<i64>(statement, params)?.is_some())
    }
}

/// How a transaction is kept apart from others.
#[derive(Clone, Copy)]
pub(in crate::store) enum Isolation<'a> {
    /// It only reads, and sees one state.
    Snapshot,
    /// Nobody else commits to this workspace meanwhile.
    Workspace(&'a WorkspaceId),
    /// It takes turns with the others that name this lock.
    Named(&'a str),
}

/// What a [`Lock`] can say.
pub(in crate::store) trait Held: Send + Sync {
    /// Fails if another process has taken this one for dead, and has the lock now.
    fn confirm(&self, _sql: &dyn Sql) -> Result<()> {
        Ok(())
    }
}

/// A lock that outlasts transactions. It is released when this is dropped, or when its process dies.
pub(crate) struct Lock(pub(super) Box<dyn Held>);

impl Lock {
    pub(in crate::store) fn confirm(&self, sql: &dyn Sql) -> Result<()> {
        self.0.confirm(sql)
    }
}

pub(in crate::store) trait Database: Sql + Send + Sync {
    /// Runs `work` in a transaction, which is committed if it gives `true`. It may be run more than once.
    fn transaction(
        &self,
        isolation: Isolation<'_>,
        work: &mut dyn FnMut(&dyn Sql) -> Result<bool>,
    ) -> Result<()>;

    /// Makes every commit so far survive power loss.
    fn flush(&self) -> Result<()>;

    /// Takes the lock of this name among all who share the database, unless it is held.
    fn try_lock(&self, name: &str) -> Result<Option<Lock>>;

    /// Gives the space of deleted rows back to the system.
    fn compact(&self) -> Result<()>;

    /// Fails unless it answers, in a format that this version reads. It waits for no other call.
    fn ping(&self) -> Result<()>;
}
