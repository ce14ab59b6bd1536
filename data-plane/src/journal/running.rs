//! Scripts that have not ended: whether they are alive, and cancelling them.
//!
//! Both go through the script's row in the store, since its command plane and the operator may each
//! be talking to any replica.

use mirage_types::{Errno, Result};

use crate::{
    store::{now, params},
    workspace::Workspace,
};

/// How many microseconds pass before a sign of life is worth a write.
const PULSE: i64 = 4_000_000;

impl Workspace {
    /// Notes that a script is alive, and says whether it has been cancelled.
    pub(crate) fn pulse(&self, exec: &str) -> Result<bool> {
        let (store, id) = (&self.plane.store, &self.table.id);
        let statement = "SELECT seen, canceller FROM execs WHERE id = ?1 AND workspace = ?2";
        let (seen, canceller): (i64, Option<String>) = store
            .read(|sql| sql.row(statement, params![exec, id]))?
            .ok_or_else(|| Errno::Cancelled.because("the script has ended"))?;
        if now() - seen > PULSE {
            let statement = "UPDATE execs SET seen = ?2 WHERE id = ?1";
            store.write_in(id, |sql| sql.execute(statement, params![exec, now()]))?;
        }
        Ok(canceller.is_some())
    }
}
