//! Leases, which keep collection away from what a call is using. One whose holder died expires.

use std::time::Duration;

use mirage_types::{Errno, Result};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Sql, Store, later, new_id, params};

/// How long a lease lasts unless it is renewed.
pub(crate) const TERM: Duration = Duration::from_secs(300);

/// A lease that this process renews until it is dropped.
pub(crate) struct Lease {
    pub(super) id: String,
    _held: DropGuard,
}

impl Lease {
    /// Fails if it has expired and been collected. Otherwise it cannot end before this transaction does.
    pub(super) fn pin(&self, sql: &dyn Sql) -> Result<()> {
        match sql.execute("UPDATE leases SET expires = expires WHERE id = ?1", params![self.id])? {
            0 => {
                Err(Errno::TimedOut
                    .because("the write was out of touch with the store for too long"))
            }
            _ => Ok(()),
        }
    }
}

impl Store {
    /// Leases a log, or with none the blob that will have the lease's id. That blob is removed with
    /// the lease, unless an extent has taken it.
    pub(crate) fn lease(&self, workspace: &str, log: Option<i64>) -> Result<Lease> {
        let id = new_id();
        let statement = "INSERT INTO leases VALUES (?1, ?2, ?3, NULL, NULL, ?4)";
        self.write_in(workspace, |sql| {
            sql.execute(statement, params![id, workspace, later(TERM), log])
        })?;
        let held = CancellationToken::new();
        let lease = Lease { id: id.clone(), _held: held.clone().drop_guard() };
        let (store, workspace) = (self.clone(), workspace.to_owned());
        tokio::spawn(async move {
            while held.run_until_cancelled(tokio::time::sleep(TERM / 5)).await.is_some() {
                let statement = "UPDATE leases SET expires = ?2 WHERE id = ?1";
                if let Err(error) = store
                    .write_in(&workspace, |sql| sql.execute(statement, params![id, later(TERM)]))
                {
                    tracing::warn!(%error, "a lease was not renewed");
                }
            }
            let end = |sql: &dyn Sql| sql.execute("DELETE FROM leases WHERE id = ?1", params![id]);
            match store.write_in(&workspace, end) {
                Ok(_) if log.is_none() => store.discard_blobs(&[id]).await,
                Ok(_) => {}
                Err(error) => tracing::warn!(%error, "a lease is left to expire"),
            }
        });
        Ok(lease)
    }
}
