//! Transactions.

use std::{
    cell::{Cell, RefCell},
    ops::Range,
    sync::Arc,
};

use mirage_backend::PostgresServer;
use mirage_types::{Errno, Error, Result};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::{
    connection::{Attempt, Connection, Failure},
    format::{self, BLOCK},
    locks::{self, Keeper},
    pool::{PATIENCE, Pool, overloaded},
    values,
};
use crate::{
    Storage,
    store::{Database, Lock, Sql, Transaction, new_id, sql::Value},
};

/// How often a transaction is run before a clash counts as its failure.
const TRIES: u32 = 8;

/// Enough that two busy workspaces seldom share one.
const GATES: usize = 1 << 14;

/// An entry of an index has at most 2,704 bytes, and a path shares it with its workspace and mount.
const LONGEST_KEY: usize = 2048;

pub(in crate::store) struct Postgres {
    pool: Pool,
    /// For locks and health checks, which must not queue behind calls.
    spare: Arc<Pool>,
    keeper: Keeper,
    /// The writers of a scope wait here first, so a busy one ties up one connection and not all.
    gates: Vec<Mutex<()>>,
}

/// The advisory lock of a scope.
fn key(scope: &str) -> u32 {
    Sha256::digest(scope).iter().take(4).fold(0, |key, &byte| key << 8 | u32::from(byte))
}

impl Postgres {
    pub(in crate::store) fn open(url: &str, storage: &Storage) -> Result<Self> {
        let password = storage.metadata_password.as_ref().map(|password| password.reveal());
        let server = PostgresServer::new(url, password, storage.metadata_password_file.clone())?;
        let server = Arc::new(server.for_writing());
        let spare = Arc::new(Pool::new(server.clone(), 2));
        spare.with(format::migrate)?;
        Ok(Self {
            pool: Pool::new(server, storage.metadata_connections.get()),
            keeper: Keeper::start(spare.clone())?,
            spare,
            gates: std::iter::repeat_with(Mutex::default).take(GATES).collect(),
        })
    }
}

impl Database for Postgres {
    fn transact(
        &self,
        kind: Transaction,
        scope: &str,
        work: &mut dyn FnMut(&dyn Sql) -> bool,
    ) -> Result<()> {
        let gate =
            self.gates.get(key(scope) as usize % GATES).filter(|_| kind == Transaction::Write);
        let _turn = gate.map(|it| it.try_lock_for(PATIENCE).ok_or_else(overloaded)).transpose()?;
        let mut doubt = None;
        self.pool.with(|connection| {
            let mut tries = 1;
            loop {
                // A commit that got no answer may have been made, so the work must not run again.
                doubt.clone().map_or(Ok(()), Err)?;
                let open = Open::begin(connection, kind, scope);
                let commits = open.failure.borrow().is_none() && work(&open);
                let ended = match open.failure.into_inner() {
                    Some(lost @ Failure::Lost(_)) => Err(lost),
                    Some(failure) => connection.script("ROLLBACK").and(Err(failure)),
                    None if commits && kind == Transaction::Write => {
                        connection.script("COMMIT").inspect_err(|failure| {
                            doubt = matches!(failure, Failure::Lost(_))
                                .then(|| Failure::Lasting(failure.clone().into()));
                        })
                    }
                    None => connection.script("ROLLBACK"),
                };
                match ended {
                    Err(Failure::Clash(_)) if tries < TRIES => tries += 1,
                    ended => return ended.map(drop),
                }
            }
        })
    }

    fn flush(&self) -> Result<()> {
        // Each commit waits for the disk.
        Ok(())
    }

    fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        // In the scope of its name, so whatever the last holder has confirmed there has ended.
        let (holder, mut taken) = (new_id(), Ok(false));
        self.transact(Transaction::Write, name, &mut |sql| {
            taken = locks::take(sql, name, &holder);
            taken == Ok(true)
        })?;
        Ok(taken?.then(|| Box::new(self.keeper.hold(holder)) as Lock))
    }

    fn compact(&self) -> Result<()> {
        // That is autovacuum's work.
        Ok(())
    }

    fn ping(&self) -> Result<()> {
        self.spare.with(format::check)
    }
}

struct Open<'a> {
    connection: &'a Connection,
    kind: Transaction,
    scopes: RefCell<Vec<String>>,
    /// The ids that it has drawn and not used.
    ids: Cell<Range<i64>>,
    /// The first failure. PostgreSQL has then given the transaction up, even if its work goes on.
    failure: RefCell<Option<Failure>>,
}

impl<'a> Open<'a> {
    fn begin(connection: &'a Connection, kind: Transaction, scope: &str) -> Self {
        let (scopes, ids, failure) = Default::default();
        let open = Self { connection, kind, scopes, ids, failure };
        // A failure is noted, and the caller looks at that.
        let _ = match kind {
            Transaction::Write => open.lock("BEGIN ISOLATION LEVEL READ COMMITTED;", scope),
            Transaction::Read => open
                .send(|it| it.script("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").map(drop)),
        };
        open
    }

    fn send<T>(&self, call: impl FnOnce(&Connection) -> Attempt<T>) -> Result<T> {
        let earlier = self.failure.borrow().clone();
        earlier.map_or_else(|| call(self.connection), Err).map_err(|failure| {
            self.failure.replace(Some(failure.clone()));
            failure.into()
        })
    }

    /// Waits for a scope. Ids from before then may lie below its latest revision, so new ones are drawn.
    fn lock(&self, first: &str, scope: &str) -> Result<()> {
        self.scopes.borrow_mut().push(scope.to_owned());
        self.draw(&format!("{first} SELECT pg_advisory_xact_lock({});", key(scope)))
    }

    fn draw(&self, first: &str) -> Result<()> {
        let drawn = self.send(|it| it.script(&format!("{first} SELECT nextval('ids')")))?;
        let start: i64 = drawn.and_then(|text| text.parse().ok()).ok_or(Errno::Io)?;
        self.ids.set(start..start + BLOCK);
        Ok(())
    }
}

impl Sql for Open<'_> {
    fn execute(&self, statement: &str, params: &[Value<'_>]) -> Result<u64> {
        Ok(self.send(|it| it.run(statement, params))?.1)
    }

    fn query(
        &self,
        statement: &str,
        params: &[Value<'_>],
        each: &mut dyn FnMut(&[Value<'_>]) -> Result<()>,
    ) -> Result<()> {
        self.send(|it| it.run(statement, params))?.0.iter().try_for_each(|row| {
            let cells: Result<Vec<values::Cell<'_>>, _> =
                (0..row.len()).map(|index| row.try_get(index)).collect();
            let unreadable =
                |error| -> Error { Errno::Io.because(format_args!("the store: {error}")) };
            each(&Vec::from_iter(cells.map_err(unreadable)?.iter().map(values::Cell::value)))
        })
    }

    fn next_id(&self) -> Result<i64> {
        loop {
            let mut ids = self.ids.take();
            if let Some(id) = ids.next() {
                self.ids.set(ids);
                return Ok(id);
            }
            self.draw("")?;
        }
    }

    fn enter(&self, scope: &str) -> Result<()> {
        if self.kind == Transaction::Read || self.scopes.borrow().iter().any(|it| it == scope) {
            return Ok(());
        }
        self.lock("", scope)
    }

    fn longest_key(&self) -> usize {
        LONGEST_KEY
    }
}
