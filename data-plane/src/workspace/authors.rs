//! Who made a change: the agent, which may undo it, and the script, whose deletes wait for its writes.

use std::collections::BTreeSet;

use mirage_types::Result;

use super::Step;
use crate::store::{Entry, Inode, params};

/// A file's writers are weeded each time that there are so many more.
const WEED_EVERY: usize = 64;

/// What a caller says of itself. Neither part gives it any right.
#[derive(Clone, Default)]
pub(crate) struct Author {
    /// Tells apart agents that have one credential. It may be empty.
    pub(crate) label: String,
    /// Makes raw calls count as one script, as those of a FUSE mount do. It is negative, so that no
    /// call has it for its id.
    pub(crate) job: Option<i64>,
}

impl Step<'_> {
    /// The script that this call is part of, or else the call itself.
    fn script(&mut self) -> Result<i64> {
        match self.job {
            Some(job) => Ok(job),
            None => self.call_id(),
        }
    }

    /// Notes that this script has written a file or a link that is to be published.
    pub(super) fn credit_write(&mut self, inode: &mut Inode) -> Result<()> {
        if inode.paths.iter().all(|path| self.table.published(path).is_none()) {
            return Ok(());
        }
        let script = self.script()?;
        if inode.writers.insert(script) && inode.writers.len().is_multiple_of(WEED_EVERY) {
            let needed = self.possible_deleters()?;
            inode.writers.retain(|&it| it == script || it < 0 || needed.contains(&it));
        }
        Ok(())
    }

    /// Notes that this script has deleted the base of an entry.
    pub(super) fn credit_delete(&mut self, entry: &mut Entry) -> Result<()> {
        // The first scripts are those that may have read it.
        if entry.deleters.len() < WEED_EVERY {
            entry.deleters.insert(self.script()?);
        }
        Ok(())
    }

    /// The scripts that have staged a delete, or may still.
    fn possible_deleters(&self) -> Result<BTreeSet<i64>> {
        let statement = "SELECT call FROM execs WHERE workspace = ?1";
        let mut scripts = BTreeSet::from_iter(self.sql.rows(statement, params![self.table.id])?);
        for item in self.branch.below("/") {
            let (_, entry) = item?;
            scripts.extend(entry.deleters);
        }
        Ok(scripts)
    }
}
