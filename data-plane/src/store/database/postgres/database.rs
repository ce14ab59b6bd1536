//! Statements and transactions on a pool, and what happens when a connection is lost.

use std::{ops::Range, sync::Arc};

use mirage_backend::PostgresServer;
use mirage_transport::auth::Secret;
use mirage_types::{Errno, Result};

use super::{
    connection::Failure,
    format,
    locks::{self, Keeper},
    pool::Pool,
    session::Session,
    values::LONGEST_KEY,
};
use crate::store::{
    Revision, Storage,
    database::{
        Batch, Commit, Database, Isolation, Lock, Sql, interface::EachRow, params, sql::Params,
    },
    random_name,
};

/// How often a transaction is run before a clash counts as its failure.
const TRIES: u32 = 8;

pub(in crate::store) struct Postgres {
    pool: Pool,
    /// For locks and health checks, which must not queue behind calls.
    spare: Arc<Pool>,
    keeper: Keeper,
}

impl Postgres {
    pub(in crate::store) fn open(url: &str, storage: &Storage) -> Result<Self> {
        let password = storage.metadata_password.as_ref().map(Secret::expose);
        let server = PostgresServer::new(url, password, storage.metadata_password_file.clone())?;
        let server = Arc::new(server.for_writing());
        let spare = Arc::new(Pool::new(server.clone(), 2)?);
        spare.with(format::migrate)?;
        Ok(Self {
            pool: Pool::new(server, storage.metadata_connections.get())?,
            keeper: Keeper::start(spare.clone())?,
            spare,
        })
    }

    /// Runs statements that are safe to repeat on a new connection.
    fn with<T>(&self, mut work: impl FnMut(&Session<'_>) -> Result<T>) -> Result<T> {
        self.pool.with(|connection| Session::run(connection, &mut work))
    }
}

fn begin(session: &Session<'_>, isolation: Isolation<'_>) -> Result<()> {
    if let Isolation::Snapshot = isolation {
        return session.script("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").map(drop);
    }
    session.script("BEGIN")?;
    match isolation {
        Isolation::Workspace(id) => session
            .execute("SELECT 1 FROM workspaces WHERE id = ?1 FOR UPDATE", params![id])
            .map(drop),
        Isolation::Named(name) => session.lock(name),
        Isolation::Snapshot => Ok(()),
    }
}

impl Sql for Postgres {
    fn execute(&self, statement: &str, params: Params) -> Result<u64> {
        self.with(|session| session.execute(statement, params.clone()))
    }

    fn query(&self, statement: &str, params: &[Params], each: EachRow<'_>) -> Result<()> {
        self.with(|session| session.query(statement, params, each))
    }

    /// A commit that got no answer is sent again, which its condition makes safe.
    fn commit(&self, batch: &Batch) -> Result<Commit> {
        let mut attempts = 0;
        self.with(|session| {
            attempts += 1;
            let commit = session.commit(batch)?;
            let Some(new) =
                batch.head.as_ref().filter(|_| attempts > 1 && commit != Commit::Stored)
            else {
                return Ok(commit);
            };
            let sql: &dyn Sql = session;
            let head: Option<Revision> =
                sql.row("SELECT head FROM workspaces WHERE id = ?1", params![new.workspace])?;
            if head == Some(new.head) {
                return Ok(Commit::Stored);
            }
            // Others have committed since, perhaps on top of the first attempt.
            Err(Errno::Unreachable.because("the connection to PostgreSQL was lost during a commit"))
        })
    }

    fn reserve_ids(&self) -> Result<Range<i64>> {
        self.with(|session| session.reserve_ids())
    }

    fn longest_key(&self) -> usize {
        LONGEST_KEY
    }
}

impl Database for Postgres {
    fn transaction(
        &self,
        isolation: Isolation<'_>,
        work: &mut dyn FnMut(&dyn Sql) -> Result<bool>,
    ) -> Result<()> {
        self.pool.with(|connection| {
            let mut tries = 1;
            loop {
                let worked = Session::run(connection, |session| {
                    begin(session, isolation)?;
                    work(session)
                });
                let ended = match worked {
                    Err(lost @ Failure::Lost(_)) => Err(lost),
                    Err(failure) => connection.script("ROLLBACK").and(Err(failure)),
                    Ok(false) => connection.script("ROLLBACK"),
                    // A commit that got no answer may have been made, so the work must not run again.
                    Ok(true) => connection.script("COMMIT").map_err(Failure::in_doubt),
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
        let holder = random_name();
        if !locks::take(self, name, &holder)? {
            return Ok(None);
        }
        Ok(Some(Lock(Box::new(self.keeper.hold(holder)))))
    }

    fn compact(&self) -> Result<()> {
        // That is autovacuum's work.
        Ok(())
    }

    fn ping(&self) -> Result<()> {
        self.spare.with(format::check)
    }
}
