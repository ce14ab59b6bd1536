//! The store's statements on one connection.

use std::{cell::RefCell, ops::Range};

use mirage_types::{Errno, Result};
use sha2::{Digest, Sha256};

use super::{
    connection::{Attempt, Connection, Failure},
    dialect::Spelled,
    format::ID_BLOCK,
    values::{self, LONGEST_KEY},
};
use crate::store::database::{Batch, Commit, Sql, interface::EachRow, sql::Params};

pub(super) struct Session<'a> {
    connection: &'a Connection,
    /// The first failure. PostgreSQL has then given up any transaction, even if its work goes on.
    failure: RefCell<Option<Failure>>,
}

impl<'a> Session<'a> {
    /// Runs `work`, and says how the connection has fared.
    pub(super) fn run<T>(
        connection: &'a Connection,
        work: impl FnOnce(&Self) -> Result<T>,
    ) -> Attempt<T> {
        let session = Self { connection, failure: RefCell::default() };
        let answer = work(&session);
        match session.failure.into_inner() {
            Some(failure) => Err(failure),
            None => answer.map_err(Failure::Lasting),
        }
    }

    fn send<T>(&self, call: impl FnOnce(&Connection) -> Attempt<T>) -> Result<T> {
        if let Some(earlier) = self.failure.borrow().clone() {
            return Err(earlier.into());
        }
        call(self.connection).map_err(|failure| {
            self.failure.replace(Some(failure.clone()));
            failure.into()
        })
    }

    pub(super) fn script(&self, text: &str) -> Result<Option<String>> {
        self.send(|connection| connection.script(text))
    }
}

impl Sql for Session<'_> {
    fn execute(&self, statement: &str, params: Params) -> Result<u64> {
        let rows = [params];
        let (_, changed) = self.send(|it| it.run(&Spelled::statement(statement, &rows)))?;
        Ok(changed)
    }

    fn query(&self, statement: &str, params: &[Params], each: EachRow<'_>) -> Result<()> {
        let (rows, _) = self.send(|it| it.run(&Spelled::statement(statement, params)))?;
        for row in &rows {
            let columns: Result<Vec<values::Column<'_>>, _> =
                (0..row.len()).map(|index| row.try_get(index)).collect();
            let columns =
                columns.map_err(|error| Errno::Io.because(format_args!("the store: {error}")))?;
            each(&Vec::from_iter(columns.iter().map(values::Column::cell)))?;
        }
        Ok(())
    }

    fn commit(&self, batch: &Batch) -> Result<Commit> {
        self.send(|connection| match connection.run(&Spelled::batch(batch)) {
            Ok((rows, _)) if rows.is_empty() => Ok(Commit::Missed),
            Ok(_) => Ok(Commit::Stored),
            Err(Failure::Clash(_)) => Ok(Commit::Clashed),
            Err(failure) => Err(failure),
        })
    }

    fn reserve_ids(&self) -> Result<Range<i64>> {
        let drawn = self.script("SELECT nextval('ids')")?;
        let start: i64 = drawn.and_then(|text| text.parse().ok()).ok_or(Errno::Io)?;
        Ok(start..start + ID_BLOCK)
    }

    fn lock(&self, name: &str) -> Result<()> {
        let key =
            Sha256::digest(name).iter().take(4).fold(0, |key, &byte| key << 8 | u32::from(byte));
        self.script(&format!("SELECT pg_advisory_xact_lock({key})")).map(drop)
    }

    fn longest_key(&self) -> usize {
        LONGEST_KEY
    }
}
