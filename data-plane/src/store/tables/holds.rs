//! Keeping a workspace's state while a call on another workspace reads it.

use mirage_types::{Errno, Result};

use crate::store::{BranchId, Overlay, Store, Transaction, database::params, now};

impl Overlay<'_> {
    /// Makes a branch that keeps its present state, until it is released or `expires`.
    pub(crate) fn hold(&self, expires: i64) -> Result<BranchId> {
        let branch = self.fork()?;
        self.tx.write("INSERT INTO holds VALUES (?1, ?2)", params![branch, expires]);
        Ok(branch)
    }
}

impl Transaction<'_> {
    /// Fails unless such a branch will still be there at this time.
    pub(crate) fn require_held(&self, branch: BranchId, time: i64) -> Result<()> {
        if self
            .sql
            .any("SELECT 1 FROM holds WHERE branch = ?1 AND expires > ?2", params![branch, time])?
        {
            return Ok(());
        }
        Err(Errno::TimedOut.because("reading the other workspace took too long"))
    }
}

impl Store {
    pub(crate) async fn release_hold(&self, branch: BranchId) -> Result<()> {
        self.sql(|sql| sql.execute("DELETE FROM holds WHERE branch = ?1", params![branch]))?;
        self.release_logs(self.drop_branch(branch)?).await.map(drop)
    }

    /// Leaves the branches of calls that were cut off to collection.
    pub(crate) fn forget_expired_holds(&self) -> Result<()> {
        self.delete_where(("holds", "branch", "0"), "expires <= ?1", params![now()]).map(drop)
    }
}
