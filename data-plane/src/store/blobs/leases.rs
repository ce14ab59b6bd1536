//! Leases, which keep collection away from what a call is using. One whose holder died expires.

use std::time::Duration;

use mirage_types::Result;
use tokio::task::block_in_place;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Blobs;
use crate::store::{
    LogId, WorkspaceId,
    database::{Param, Sql, params},
    later, random_name,
};

/// How long a lease lasts unless it is renewed.
pub(crate) const LEASE_TERM: Duration = Duration::from_secs(300);

/// A lease that this process renews until it is dropped.
pub(crate) struct Lease {
    pub(super) id: String,
    _held: DropGuard,
}

impl Blobs {
    fn execute(&self, statement: &str, params: Vec<Param>) -> Result<u64> {
        let sql: &dyn Sql = &*self.database;
        block_in_place(|| sql.execute(statement, params))
    }

    /// Leases a log, or with none the blob that will have the lease's id. That blob is removed with
    /// the lease, unless an extent has taken it.
    pub(crate) fn lease(&self, workspace: &WorkspaceId, log: Option<LogId>) -> Result<Lease> {
        let id = random_name();
        let statement = "INSERT INTO leases VALUES (?1, ?2, ?3, NULL, NULL, ?4)";
        self.execute(statement, params![id, workspace, later(LEASE_TERM), log])?;
        let held = CancellationToken::new();
        tokio::spawn(self.clone().keep_lease(id.clone(), log.is_none(), held.clone()));
        Ok(Lease { id, _held: held.drop_guard() })
    }

    async fn keep_lease(self, id: String, is_for_blob: bool, held: CancellationToken) {
        while held.run_until_cancelled(tokio::time::sleep(LEASE_TERM / 5)).await.is_some() {
            let statement = "UPDATE leases SET expires = ?2 WHERE id = ?1";
            if let Err(error) = self.execute(statement, params![id, later(LEASE_TERM)]) {
                tracing::warn!(%error, "a lease was not renewed");
            }
        }
        match self.execute("DELETE FROM leases WHERE id = ?1", params![id]) {
            Ok(_) if is_for_blob => drop(self.discard(&[id]).await),
            Ok(_) => {}
            Err(error) => tracing::warn!(%error, "a lease is left to expire"),
        }
    }
}
