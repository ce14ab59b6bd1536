//! Which scripts have written a file and which have deleted one, so that a sync can publish a script's
//! deletes after its writes.

use std::collections::BTreeSet;

use mirage_types::Result;

use super::Operation;
use crate::store::{CallId, Cause, Entry, Inode, JobId};

/// A file's writers are weeded each time that there are so many more.
const WEED_EVERY: usize = 64;

/// The script that an operation is part of, or else its call.
fn job(op: &mut Operation<'_>) -> Result<JobId> {
    if let Some(job) = op.workspace.call.job {
        return Ok(job);
    }
    match op.cause()? {
        Cause::Call(call) => Ok(call.into()),
        Cause::Publication | Cause::Housekeeping => Ok(CallId::default().into()),
    }
}

/// Notes that this script has written a file or a link. In `/tmp` nobody asks.
pub(super) fn credit_write(op: &mut Operation<'_>, inode: &mut Inode) -> Result<()> {
    if inode.paths.iter().all(|path| op.mounts.is_temporary(path)) {
        return Ok(());
    }
    let job = job(op)?;
    if inode.writers.insert(job) && inode.writers.len().is_multiple_of(WEED_EVERY) {
        let needed = possible_deleters(op)?;
        inode.writers.retain(|&it| it == job || it.is_named() || needed.contains(&it));
    }
    Ok(())
}

/// Notes that this script has deleted the base of an entry.
pub(super) fn credit_delete(op: &mut Operation<'_>, entry: &mut Entry) -> Result<()> {
    // The first scripts are those that may have read it.
    if entry.deleters.len() < WEED_EVERY {
        entry.deleters.insert(job(op)?);
    }
    Ok(())
}

/// The scripts that have staged a delete, or may still.
fn possible_deleters(op: &Operation<'_>) -> Result<BTreeSet<JobId>> {
    let mut jobs: BTreeSet<JobId> = op.tx.execs()?.iter().map(|exec| exec.call.into()).collect();
    for item in op.overlay.below("/") {
        let (_, entry) = item?;
        jobs.extend(entry.deleters);
    }
    Ok(jobs)
}
