//! The time of a directory, which moves when a name is made or removed in it.
//!
//! These times are kept beside the overlay. In it, every new file would also be a change to its directory,
//! and two scripts that made files in one directory would conflict. So `undo` does not turn such a time back.

use std::collections::HashMap;

use jiff::Timestamp;
use mirage_types::{Result, Stat, path};

use super::{Operation, staging};
use crate::store::BranchId;

/// What the paths of an isolated script's own times start with.
fn private_prefix(branch: BranchId) -> String {
    branch.0.to_string()
}

fn own_prefix(op: &Operation<'_>) -> String {
    op.script.as_ref().and_then(|script| script.branch).map(private_prefix).unwrap_or_default()
}

/// When a name was last made or removed in a directory.
pub(super) fn get(op: &Operation<'_>, directory: &str) -> Result<Option<Timestamp>> {
    if op.workspace.call.is_unstaged {
        return Ok(None);
    }
    if op.is_isolated()
        && let Some(time) = op.tx.directory_time(&(own_prefix(op) + directory))?
    {
        return Ok(Some(time));
    }
    op.tx.directory_time(directory)
}

fn set(op: &Operation<'_>, directory: &str, time: Option<Timestamp>) -> Result<()> {
    let key = own_prefix(op) + directory;
    if key.len() > op.tx.longest_key() {
        return Ok(());
    }
    op.tx.set_directory_time(&key, time)
}

/// Notes that the name `path` has been made or removed.
pub(super) fn note_name(op: &mut Operation<'_>, path: &str) -> Result<()> {
    let directory = path::split(path).0;
    let now = *op.time.get_or_insert_with(Timestamp::now);
    if get(op, directory)? == Some(now) {
        return Ok(());
    }
    // A time that was asked for no longer holds, so a sync must not publish it.
    if let Some(id) = op.overlay.entry(directory)?.and_then(|entry| entry.inode())
        && let Some(mut inode) = op.overlay.find_inode(id)?.filter(|inode| inode.dated)
    {
        inode.dated = false;
        inode.modified = Some(now);
        staging::save(op, inode)?;
    }
    set(op, directory, Some(now))
}

/// Forgets the time of a directory that is new, has gone, or has been given a time.
pub(super) fn forget(op: &Operation<'_>, directory: &str) -> Result<()> {
    set(op, directory, None)
}

/// Lets a directory keep its time under a new name.
pub(super) fn carry(op: &Operation<'_>, from: &str, to: &str) -> Result<()> {
    set(op, to, get(op, from)?)?;
    forget(op, from)
}

/// Gives a directory's metadata the time of its last new or removed name, if that is later.
pub(super) fn show(stat: &mut Stat, time: Option<Timestamp>) {
    if stat.is_dir() && time > stat.modified {
        stat.modified = time;
        stat.changed = stat.changed.filter(|changed| Some(*changed) > time);
    }
}

/// The times of the directories below `top`, by their paths relative to it.
pub(super) fn below(
    op: &Operation<'_>,
    top: &str,
    max_depth: usize,
) -> Result<HashMap<String, Timestamp>> {
    let mut times = HashMap::new();
    if op.workspace.call.is_unstaged {
        return Ok(times);
    }
    let mut tops = vec![top.to_owned()];
    if op.is_isolated() {
        tops.push(own_prefix(op) + top);
    }
    for top in tops {
        let start = top.trim_end_matches('/').len() + 1;
        for (key, time) in op.tx.directory_times_below(&top, max_depth)? {
            times.insert(key[start..].to_owned(), time);
        }
    }
    Ok(times)
}

/// Drops the times of an isolated script that ends. If its changes are kept, they become the workspace's.
pub(crate) fn end_private(op: &Operation<'_>, branch: BranchId, are_kept: bool) -> Result<()> {
    let prefix = private_prefix(branch);
    let root = format!("{prefix}/");
    let mut times = op.tx.directory_times_below(&root, usize::MAX)?;
    if let Some(time) = op.tx.directory_time(&root)? {
        times.push((root, time));
    }
    for (key, time) in times {
        op.tx.set_directory_time(&key, None)?;
        if are_kept {
            op.tx.set_directory_time(&key[prefix.len()..], Some(time))?;
        }
    }
    Ok(())
}
