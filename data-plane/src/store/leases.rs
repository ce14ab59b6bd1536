//! Leases, which keep collection away from what a call is using. One whose holder died expires.

use std::time::Duration;

use mirage_types::Result;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Store, content, later, new_id, params};

/// How long a lease lasts unless it is renewed.
pub(crate) const TERM: Duration = Duration::from_secs(300);

/// A lease that this process renews until it is dropped.
pub(crate) struct Lease {
    pub(super) id: String,
    _held: DropGuard,
}

impl Store {
    /// Leases a log, or with none the blob that will have the lease's id. That blob is removed with
    /// the lease, unless an extent has taken it.
    pub(crate) fn lease(&self, workspace: &str, log: Option<i64>) -> Result<Lease> {
        let id = new_id();
        let statement = "INSERT INTO leases VALUES (?1, ?2, ?3, NULL, NULL, ?4)";
        self.write(|sql| sql.execute(statement, params![id, workspace, later(TERM), log]))?;
        let held = CancellationToken::new();
        let lease = Lease { id: id.clone(), _held: held.clone().drop_guard() };
        let store = self.clone();
        tokio::spawn(async move {
            while held.run_until_cancelled(tokio::time::sleep(TERM / 5)).await.is_some() {
                let statement = "UPDATE leases SET expires = ?2 WHERE id = ?1";
                if let Err(error) =
                    store.write(|sql| sql.execute(statement, params![id, later(TERM)]))
                {
                    tracing::warn!(%error, "a lease was not renewed");
                }
            }
            if let Err(error) = store.end_lease(id) {
                tracing::warn!(%error, "a lease is left to expire");
            }
        });
        Ok(lease)
    }

    fn end_lease(&self, id: String) -> Result<()> {
        let is_loose = self.write(|sql| {
            sql.execute("DELETE FROM leases WHERE id = ?1", params![id])?;
            content::is_loose(sql, &id)
        })?;
        self.remove_blobs(is_loose.then_some(&id))
    }
}
