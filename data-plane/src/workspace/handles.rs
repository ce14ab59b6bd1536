//! Open files. A handle is a lease on an inode, so it follows renames and outlasts the last name.

use mirage_types::{Errno, Follow, Kind, Result, Stat};

use super::{
    Step, Target, Workspace, Write,
    resolve::{Node, Place},
};
use crate::store::{HOUSEKEEPING, Inode, later, leases::TERM, new_id, now, params};

/// Starts a handle that is for reading. Such a one neither holds up a publication nor sets one off.
const READING: &str = "read-";

pub(crate) fn is_for_reading(handle: &str) -> bool {
    handle.starts_with(READING)
}

impl Step<'_> {
    /// For each handle that has an inode open for writing, the script that it belongs to, if any.
    pub(crate) fn open_by(&self, inode: i64) -> Result<Vec<Option<String>>> {
        // The private branch of an atomic script has the same inodes, but its writes are not here.
        let statement =
            "SELECT id, exec FROM leases WHERE workspace = ?1 AND inode = ?2 AND expires > ?3
                         AND NOT EXISTS (SELECT 1 FROM execs WHERE execs.workspace = ?1
                                         AND execs.id = leases.exec AND branch IS NOT NULL)";
        let handles: Vec<(String, Option<String>)> =
            self.sql.rows(statement, params![self.table.id, inode, now()])?;
        let writing = handles.into_iter().filter(|(handle, _)| !is_for_reading(handle));
        Ok(writing.map(|(_, script)| script).collect())
    }

    /// Whether a handle on this branch holds an inode.
    pub(crate) fn is_open(&self, inode: i64) -> Result<bool> {
        let statement =
            "SELECT 1 FROM leases WHERE workspace = ?1 AND inode = ?2 AND expires > ?3 LIMIT 1";
        self.sql.any(statement, params![self.table.id, inode, now()])
    }

    /// A new handle for an inode.
    fn lease(&self, inode: &Inode, prefix: &str) -> Result<String> {
        let handle = format!("{prefix}{}", new_id());
        self.sql.execute(
            "INSERT INTO leases VALUES (?1, ?2, coalesce((SELECT expires FROM execs WHERE workspace = ?2 AND id = ?4), ?3), ?4, ?5, NULL)",
            params![handle, self.table.id, later(TERM), self.exec, inode.id],
        )?;
        Ok(handle)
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
        let mut is_needed = !inode.paths.is_empty();
        for path in &inode.paths {
            is_needed &=
                self.branch.entry(path)?.is_none_or(|it| it.published != Some(inode.stamp));
        }
        let touched = self.touched.len();
        if is_needed {
            inode.paths.iter().chain(&inode.origin).for_each(|path| self.touch(path));
        } else {
            // Closing changes no file, so it is no step for undo.
            let call = self.call.replace(HOUSEKEEPING);
            self.tidy(inode)?;
            self.call = call;
        }
        if is_for_reading(handle) {
            self.touched.truncate(touched);
        }
        Ok(())
    }
}

impl Workspace {
    /// Opens a file as `write` would, and gives the handle. With no `mode` for a new file, there must
    /// be one.
    pub(crate) async fn open(
        &self,
        write: &Write,
        mode: Option<u32>,
        request: &str,
    ) -> Result<(String, Stat)> {
        self.mutate_briefly(request, |step| {
            if let (None, Target::Path(path, _)) = (mode, &write.target)
                && step.resolve(path, Follow::No)?.kind() != Some(Kind::File)
            {
                return Err(Errno::NotFound.into());
            }
            let inode = step.prepare(write, mode.unwrap_or_default())?;
            let opened = (step.lease(&inode, "")?, inode.stat());
            step.save(inode)?;
            Ok(opened)
        })
        .await
    }

    /// Describes a file, and gives a handle if it is staged.
    pub(crate) async fn hold(&self, path: &str) -> Result<(Option<String>, Stat)> {
        let is_staged = |place: &Place| place.entry.is_some() && place.kind() == Some(Kind::File);
        let place = self.inspect(|step| step.existing(path, Follow::No)).await?;
        if !is_staged(&place) {
            return Ok((None, place.stat()?));
        }
        self.update(|step| {
            let place = step.existing(path, Follow::No)?;
            let handle = match &place.node {
                Node::Staged(inode) if is_staged(&place) => Some(step.lease(inode, READING)?),
                _ => None,
            };
            Ok((handle, place.stat()?))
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
        self.mutate_briefly("", |step| Ok(step.close(handle)?)).await
    }
}
