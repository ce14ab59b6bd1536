//! One connection, whose calls block.
//!
//! It has a runtime of its own, which its caller's thread drives. So a statement costs no hand-over
//! between threads, and never waits for a worker of the server's runtime, all of which may be waiting for it.

use std::{cell::RefCell, collections::HashMap, sync::Arc, time::Duration};

use futures::TryStreamExt;
use mirage_backend::PostgresServer;
use mirage_types::{Errno, Error};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio_postgres::{
    Client, Row, SimpleQueryMessage, Statement,
    error::{Severity, SqlState},
    types::Type,
};

use super::{dialect::Spelled, values::Parameter};

/// For the whole handshake, whose hashing of the password is slow by design.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(20);

/// The longest wait for a server whose machine is alive. It is above `lock_timeout`.
const REPLY_TIMEOUT: Duration = Duration::from_secs(120);

/// Commits come in many shapes, and each takes memory in the server.
const MAX_PREPARED: usize = 512;

/// Every statement is written for an index, and a plan made while its table was small must not
/// outlast that. A replica that freezes in a transaction loses its locks. A commit is on disk.
const SETTINGS: &str = "
    SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off;
    SET default_transaction_isolation = 'read committed'; SET jit = off; SET idle_in_transaction_session_timeout = '20s'; SET lock_timeout = '60s';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

/// Why a statement failed, by what to do next.
#[derive(Clone)]
pub(super) enum Failure {
    /// The connection is of no more use.
    Lost(Error),
    /// The same, and a commit had been sent on it.
    InDoubt(Error),
    /// Another transaction was in the way, and this one may be run again.
    Clash(Error),
    Lasting(Error),
}

impl Failure {
    /// The failure of a commit.
    pub(super) fn in_doubt(self) -> Self {
        match self {
            Self::Lost(error) => Self::InDoubt(error),
            other => other,
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let (Failure::Lost(error)
        | Failure::InDoubt(error)
        | Failure::Clash(error)
        | Failure::Lasting(error)) = failure;
        error
    }
}

pub(super) type Attempt<T> = Result<T, Failure>;

/// A runtime that may be dropped inside another.
struct Driver(Option<Runtime>);

impl Drop for Driver {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

impl Driver {
    fn wait<T>(
        &self,
        server: &PostgresServer,
        limit: Duration,
        call: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Attempt<T> {
        let call = async { tokio::time::timeout(limit, call).await };
        match self.0.as_ref().map(|runtime| runtime.block_on(call)) {
            Some(Ok(answer)) => answer.map_err(|error| explain(server, &error)),
            _ => Err(lost(server, "no answer")),
        }
    }
}

fn lost(server: &PostgresServer, why: impl std::fmt::Display) -> Failure {
    let advice = PostgresServer::advice(&why.to_string());
    Failure::Lost(
        Errno::Unreachable.because(format_args!("cannot reach {}: {why}{advice}", server.name)),
    )
}

fn explain(server: &PostgresServer, error: &tokio_postgres::Error) -> Failure {
    let Some(refusal) = error.as_db_error() else {
        let cause = std::error::Error::source(error);
        return lost(server, cause.map_or(error.to_string(), |cause| format!("{error}: {cause}")));
    };
    let said = |errno: Errno| errno.because(format_args!("{}: {}", server.name, refusal.message()));
    match *refusal.code() {
        _ if matches!(refusal.parsed_severity(), Some(Severity::Fatal | Severity::Panic)) => {
            lost(server, refusal.message())
        }
        // After a failover, what was the primary may be a standby.
        SqlState::READ_ONLY_SQL_TRANSACTION => lost(server, refusal.message()),
        SqlState::T_R_DEADLOCK_DETECTED
        | SqlState::T_R_SERIALIZATION_FAILURE
        | SqlState::UNIQUE_VIOLATION => Failure::Clash(said(Errno::Again)),
        SqlState::LOCK_NOT_AVAILABLE => Failure::Lasting(said(Errno::Again)),
        SqlState::DISK_FULL => Failure::Lasting(said(Errno::NoSpace)),
        SqlState::PROGRAM_LIMIT_EXCEEDED => Failure::Lasting(said(Errno::NameTooLong)),
        _ => Failure::Lasting(said(Errno::Io)),
    }
}

pub(super) struct Connection {
    client: Client,
    /// A statement is prepared once for each list of its parameters' types.
    prepared: RefCell<HashMap<(String, Vec<Type>), Statement>>,
    server: Arc<PostgresServer>,
    driver: Driver,
}

impl Connection {
    pub(super) fn open(server: &Arc<PostgresServer>) -> Result<Self, Error> {
        let config = server.config()?;
        let driver = Driver(Some(Builder::new_current_thread().enable_all().build()?));
        let client = driver.wait(server, LOGIN_TIMEOUT, async {
            let (client, traffic) = config.connect(server.tls.clone()).await?;
            Handle::current().spawn(traffic);
            client.batch_execute(SETTINGS).await.map(|()| client)
        })?;
        Ok(Self { client, prepared: RefCell::default(), server: server.clone(), driver })
    }

    /// Runs statements that have no parameters, in one round trip. Gives the last value of their rows.
    pub(super) fn script(&self, text: &str) -> Attempt<Option<String>> {
        self.script_within(REPLY_TIMEOUT, text)
    }

    pub(super) fn script_within(&self, limit: Duration, text: &str) -> Attempt<Option<String>> {
        let messages = self.driver.wait(&self.server, limit, self.client.simple_query(text))?;
        Ok(messages.iter().rev().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => row.try_get(0).ok()?.map(str::to_owned),
            _ => None,
        }))
    }

    /// Whether the server has closed it while it was idle. This sends nothing.
    pub(super) fn is_closed(&self) -> bool {
        if let Some(runtime) = &self.driver.0 {
            // One turn of the runtime reads the socket, and the next acts on what it has found.
            runtime.block_on(async {
                tokio::task::yield_now().await;
                tokio::task::yield_now().await;
            });
        }
        self.client.is_closed()
    }

    /// Runs a statement, and gives its rows and how many it changed.
    pub(super) fn run(&self, spelled: &Spelled<'_>) -> Attempt<(Vec<Row>, u64)> {
        let Spelled { text, params } = spelled;
        let types: Vec<Type> = params.iter().map(Parameter::kind).collect();
        let key = (text.clone(), types);
        let known = self.prepared.borrow().get(&key).cloned();
        self.driver.wait(&self.server, REPLY_TIMEOUT, async {
            let statement = match known {
                Some(statement) => statement,
                None => {
                    let statement = self.client.prepare_typed(text, &key.1).await?;
                    self.remember(key, &statement);
                    statement
                }
            };
            let mut stream = std::pin::pin!(self.client.query_raw(&statement, params).await?);
            let rows = stream.as_mut().try_collect().await?;
            Ok((rows, stream.rows_affected().unwrap_or(0)))
        })
    }

    fn remember(&self, key: (String, Vec<Type>), statement: &Statement) {
        let mut prepared = self.prepared.borrow_mut();
        if prepared.len() >= MAX_PREPARED {
            prepared.clear();
        }
        prepared.insert(key, statement.clone());
    }
}
