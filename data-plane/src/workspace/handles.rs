//! Open files. A handle is a lease on an inode, so it follows renames and outlasts the last name.

use mirage_types::{Errno, Result, Stat};

use super::{Step, Workspace, Write};
use crate::store::{HOUSEKEEPING, Inode, later, leases::TERM, new_id, now, params};

impl Step<'_> {
    /// Whether a handle on this branch holds an inode.
    pub(crate) fn is_open(&self, inode: i64) -> Result<bool> {
        let statement =
            "SELECT 1 FROM leases WHERE workspace = ?1 AND inode = ?2 AND expires > ?3 LIMIT 1";
        self.sql.any(statement, params![self.table.id, inode, now()])
    }

    /// The inode that a handle holds. A script's handle works only for that script.
    pub(super) fn opened(&self, handle: &str) -> Result<Inode> {
        let statement =
            "SELECT inode FROM leases WHERE id = ?1 AND workspace = ?2 AND inode IS NOT NULL
                         AND coalesce(exec, '') = ?3 AND expires > ?4";
        let id = self
            .sql
            .row(statement, params![handle, self.table.id, self.exec.unwrap_or_default(), now()])?;
        self.branch.inode(id.ok_or(Errno::BadDescriptor)?)
    }

    /// Ends a handle, and gives the id of its inode.
    pub(super) fn end_lease(&self, handle: &str) -> Result<Option<i64>> {
        let statement = "DELETE FROM leases WHERE id = ?1 AND workspace = ?2 AND inode IS NOT NULL RETURNING inode";
        self.sql.row(statement, params![handle, self.table.id])
    }

    /// Ends a handle, and drops what only it kept staged.
    pub(crate) fn close(&mut self, handle: &str) -> Result<()> {
        let Some(inode) =
            self.end_lease(handle)?.map(|id| self.branch.find_inode(id)).transpose()?.flatten()
        else {
            return Ok(());
        };
        // Closing changes no file, so it is no step for undo.
        let call = self.call.replace(HOUSEKEEPING);
        self.tidy(inode)?;
        self.call = call;
        Ok(())
    }
}

impl Workspace {
    /// Opens a file as `write` would, and gives the handle.
    pub(crate) async fn open(&self, write: &Write, request: &str) -> Result<(String, Stat)> {
        self.mutate(request, |step| {
            let (inode, handle) = (step.prepare(write, 0o666)?, new_id());
            step.sql.execute(
                "INSERT INTO leases VALUES (?1, ?2, coalesce((SELECT expires FROM execs WHERE id = ?4), ?3), ?4, ?5, NULL)",
                params![handle, self.table.id, later(TERM), step.exec, inode.id],
            )?;
            let stat = inode.stat();
            step.save(inode)?;
            Ok((handle, stat))
        })
        .await
    }

    pub(crate) async fn renew(&self, handle: &str) -> Result<()> {
        self.update(|step| {
            step.opened(handle)?;
            let statement = "UPDATE leases SET expires = ?2 WHERE id = ?1 AND expires < ?2";
            Ok(step.sql.execute(statement, params![handle, later(TERM)]).map(drop)?)
        })
        .await
    }

    pub(crate) async fn close(&self, handle: &str) -> Result<()> {
        self.mutate("", |step| Ok(step.close(handle)?)).await
    }
}
