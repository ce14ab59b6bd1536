//! A bounded set of connections, each lent out in a read-only transaction.

use std::sync::Arc;

use mirage_types::{Errno, Error, Result};
use parking_lot::Mutex;
use tokio::{
    runtime::Handle,
    sync::{OnceCell, OwnedSemaphorePermit, Semaphore},
    time::timeout,
};
use tokio_postgres::{Client, error::SqlState};
use tokio_util::task::AbortOnDropHandle;

use super::PostgresServer;
use crate::{
    database::TURN_TIMEOUT,
    meter::{self, Cost},
    remote::{REPLY_TIMEOUT, root_cause},
};

/// Connections for listings, apart from the readers' so that slow readers do not hold up `ls`.
const FOR_CATALOG: usize = 2;

/// How many unused connections are kept.
const MOST_IDLE: usize = 2;

/// Settings last only for the transaction, as a pooler needs. A synchronised scan would start where
/// the last one stopped, so that `head` gave other rows each time.
const BEGIN: &str = "BEGIN READ ONLY; SET LOCAL synchronize_seqscans = off; SET LOCAL jit = off;
    SET LOCAL lock_timeout = '10s'; SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'";

/// What a session is for.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Catalog,
    Rows,
}

struct Link {
    client: Client,
    _traffic: AbortOnDropHandle<()>,
}

pub(super) struct Sessions {
    url: String,
    password: Option<String>,
    server: OnceCell<PostgresServer>,
    most_readers: usize,
    readers: Arc<Semaphore>,
    listers: Arc<Semaphore>,
    idle: Mutex<Vec<Link>>,
}

impl Sessions {
    pub(super) fn new(url: &str, password: Option<String>, most_readers: usize) -> Self {
        Self {
            url: url.to_owned(),
            password,
            server: OnceCell::new(),
            most_readers,
            readers: Arc::new(Semaphore::new(most_readers)),
            listers: Arc::new(Semaphore::new(FOR_CATALOG)),
            idle: Mutex::default(),
        }
    }

    async fn server(&self) -> Result<&PostgresServer> {
        let make = async || {
            let url = self.url.clone();
            let password = self.password.clone();
            // It reads the trusted certificates.
            let make = move || PostgresServer::new(&url, password.as_deref(), None);
            tokio::task::spawn_blocking(make).await.map_err(|error| Errno::Io.because(error))?
        };
        self.server.get_or_try_init(make).await
    }

    pub(super) async fn begin(self: &Arc<Self>, purpose: Purpose) -> Result<Session> {
        let server = self.server().await?;
        let (turns, operation, most) = match purpose {
            Purpose::Catalog => (&self.listers, "catalog", FOR_CATALOG),
            Purpose::Rows => (&self.readers, "rows", self.most_readers),
        };
        let Ok(Ok(turn)) = timeout(TURN_TIMEOUT, turns.clone().acquire_owned()).await else {
            return Err(Errno::Again.because(format_args!(
                "{}: all {most} connections for {operation} have stayed in use",
                server.name
            )));
        };
        meter::add(Cost::Request("postgres", operation));
        let start = async {
            // One that was idle may have been closed meanwhile.
            while let Some(link) = self.take_idle() {
                if link.client.batch_execute(BEGIN).await.is_ok() {
                    return Ok(link);
                }
            }
            let connected = server.config()?.connect(server.tls.clone()).await;
            let (client, traffic) = connected.map_err(|error| explain(server, &error))?;
            let traffic = AbortOnDropHandle::new(tokio::spawn(async { drop(traffic.await) }));
            client.batch_execute(BEGIN).await.map_err(|error| explain(server, &error))?;
            Ok::<_, Error>(Link { client, _traffic: traffic })
        };
        let link = timeout(REPLY_TIMEOUT, start).await.map_err(|_| {
            Errno::TimedOut.because(format_args!("no answer from {}", server.name))
        })??;
        Ok(Session { held: Some((link, turn)), sessions: self.clone() })
    }

    fn take_idle(&self) -> Option<Link> {
        self.idle.lock().pop()
    }
}

fn explain(server: &PostgresServer, error: &tokio_postgres::Error) -> Error {
    let Some(refusal) = error.as_db_error() else {
        return match root_cause(error) {
            cause if cause == "password missing" => Errno::AccessDenied.because(format_args!(
                "{} wants a password: name one under secrets, or set PGPASSWORD for the data plane",
                server.name
            )),
            cause => {
                let advice = PostgresServer::advice(&cause);
                Errno::Unreachable
                    .because(format_args!("cannot reach {}: {cause}{advice}", server.name))
            }
        };
    };
    let errno = match *refusal.code() {
        SqlState::INVALID_PASSWORD
        | SqlState::INVALID_AUTHORIZATION_SPECIFICATION
        | SqlState::INSUFFICIENT_PRIVILEGE => Errno::AccessDenied,
        SqlState::TOO_MANY_CONNECTIONS | SqlState::LOCK_NOT_AVAILABLE => Errno::Again,
        SqlState::READ_ONLY_SQL_TRANSACTION => Errno::ReadOnly,
        _ => Errno::Io,
    };
    errno.because(format_args!("{}: {}", server.name, refusal.message()))
}

/// A read-only transaction. Unless it is finished, dropping it stops its statement on the server.
pub(super) struct Session {
    held: Option<(Link, OwnedSemaphorePermit)>,
    sessions: Arc<Sessions>,
}

impl Session {
    pub(super) fn client(&self) -> Result<&Client> {
        self.held.as_ref().map(|(link, _)| &link.client).ok_or(Errno::Io.into())
    }

    pub(super) fn explain(&self, error: &tokio_postgres::Error) -> Error {
        self.sessions.server.get().map_or(Errno::Io.into(), |server| explain(server, error))
    }

    /// Ends the transaction, and keeps its connection for the next.
    pub(super) async fn finish(mut self) {
        let Some((link, _turn)) = self.held.take() else { return };
        if let Ok(Ok(())) = timeout(REPLY_TIMEOUT, link.client.batch_execute("ROLLBACK")).await {
            let mut idle = self.sessions.idle.lock();
            if idle.len() < MOST_IDLE {
                idle.push(link);
            }
        }
    }
}

impl Drop for Session {
    /// The server notices a closed connection only when it next has rows to send, so it is told too.
    fn drop(&mut self) {
        let (Some((link, turn)), Some(server), Ok(runtime)) =
            (self.held.take(), self.sessions.server.get(), Handle::try_current())
        else {
            return;
        };
        let token = link.client.cancel_token();
        let tls = server.tls.clone();
        drop(link);
        runtime.spawn(async move {
            drop(timeout(REPLY_TIMEOUT, token.cancel_query(tls)).await);
            drop(turn);
        });
    }
}
