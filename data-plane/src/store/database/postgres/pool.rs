//! A bounded set of connections, for callers that block.

use std::{sync::Arc, time::Duration};

use deadpool::managed::{self, Metrics, Object, PoolError, QueueMode, RecycleError, RecycleResult};
use mirage_backend::PostgresServer;
use mirage_types::{Errno, Error, Result};
use tokio::runtime::Handle;

use super::connection::{Attempt, Connection, Failure};

/// How long a call waits for a connection.
const WAIT_TIMEOUT: Duration = Duration::from_secs(30);

struct Connector(Arc<PostgresServer>);

impl managed::Manager for Connector {
    type Type = Connection;
    type Error = Error;

    async fn create(&self) -> Result<Connection> {
        Connection::open(&self.0)
    }

    async fn recycle(&self, connection: &mut Connection, _: &Metrics) -> RecycleResult<Error> {
        if connection.is_closed() { Err(RecycleError::message("closed")) } else { Ok(()) }
    }
}

pub(super) struct Pool {
    connections: managed::Pool<Connector>,
    /// Its timer ends a wait.
    runtime: Handle,
}

impl Pool {
    pub(super) fn new(server: Arc<PostgresServer>, size: usize) -> Result<Self> {
        // The connection that was used last has the most statements prepared.
        let builder =
            managed::Pool::builder(Connector(server)).max_size(size).queue_mode(QueueMode::Lifo);
        let connections = builder.build().map_err(|error| Errno::Io.because(error))?;
        Ok(Self { connections, runtime: Handle::current() })
    }

    fn get(&self) -> Result<Object<Connector>> {
        let waiting = {
            let _timer = self.runtime.enter();
            tokio::time::timeout(WAIT_TIMEOUT, self.connections.get())
        };
        // Not Tokio's `block_on`, within which a new connection could not drive its own runtime.
        match futures::executor::block_on(tokio::task::unconstrained(waiting)) {
            Ok(Ok(connection)) => Ok(connection),
            Ok(Err(PoolError::Backend(error))) => Err(error),
            _ => Err(Errno::Again.because("too many calls are waiting for PostgreSQL")),
        }
    }

    /// Runs `work` on a connection, which it must leave outside any transaction. If that connection is
    /// lost, `work` runs once more on a new one.
    pub(super) fn with<T>(&self, mut work: impl FnMut(&Connection) -> Attempt<T>) -> Result<T> {
        let mut is_repeat = false;
        loop {
            let connection = self.get()?;
            let (error, may_repeat) = match work(&connection) {
                Err(Failure::Lost(error)) => (error, !is_repeat),
                Err(Failure::InDoubt(error)) => (error, false),
                done => return Ok(done?),
            };
            drop(Object::take(connection));
            // The others have most likely gone the same way.
            drop(self.connections.retain(|_, _| false));
            if !may_repeat {
                return Err(error);
            }
            tracing::info!(%error, "trying again on a new connection");
            is_repeat = true;
        }
    }
}
