//! The time of a directory, which moves when a name is made or removed in it.
//!
//! These times are kept beside the overlay. In it, every new file would also be a change to its directory,
//! and two scripts that made files in one directory would conflict. So `undo` does not turn such a time back.

use std::collections::HashMap;

use jiff::Timestamp;
use mirage_types::{Kind, Result, Stat, path};

use super::{Operation, staging};
use crate::store::{BranchId, Inode, Record};

/// In place of an isolated script's own time: it has forgotten the one that the workspace has.
const FORGOTTEN: Timestamp = Timestamp::UNIX_EPOCH;

fn unless_forgotten(time: Timestamp) -> Option<Timestamp> {
    Some(time).filter(|&time| time != FORGOTTEN)
}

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
        return Ok(unless_forgotten(time));
    }
    op.tx.directory_time(directory)
}

fn set(op: &Operation<'_>, directory: &str, time: Option<Timestamp>) -> Result<()> {
    let key = own_prefix(op) + directory;
    if key.len() > op.tx.longest_key() {
        return Ok(());
    }
    if time.is_none() && op.is_isolated() && op.tx.directory_time(directory)?.is_some() {
        return op.tx.set_directory_time(&key, Some(FORGOTTEN));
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
    undate(op, directory, now)?;
    set(op, directory, Some(now))
}

/// A time that was asked for no longer holds once a name is made or removed, so a sync must not publish it.
fn undate(op: &mut Operation<'_>, directory: &str, now: Timestamp) -> Result<()> {
    if let Some(id) = op.overlay.entry(directory)?.and_then(|entry| entry.inode())
        && let Some(inode) = op.overlay.find_inode(id)?.filter(|inode| inode.dated)
        && inode.kind == Kind::Directory
    {
        staging::save(op, Inode { dated: false, modified: Some(now), ..inode })?;
    }
    Ok(())
}

/// Whether a record differs from an earlier one only by what a new or removed name does to a directory.
pub(crate) fn is_only_undated(before: &Record, after: &Record) -> bool {
    let (Record::Inode(before), Record::Inode(after)) = (before, after) else { return false };
    let undated = Inode { dated: false, modified: after.modified, ..before.clone() };
    before.kind == Kind::Directory && before.dated && undated == *after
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
            match unless_forgotten(time) {
                Some(time) => times.insert(key[start..].to_owned(), time),
                None => times.remove(&key[start..]),
            };
        }
    }
    Ok(times)
}

/// Drops the times of an isolated script that ends. If its changes are kept, they become the workspace's.
pub(crate) fn end_private(op: &mut Operation<'_>, branch: BranchId, are_kept: bool) -> Result<()> {
    let prefix = private_prefix(branch);
    let root = format!("{prefix}/");
    let mut times = op.tx.directory_times_below(&root, usize::MAX)?;
    if let Some(time) = op.tx.directory_time(&root)? {
        times.push((root, time));
    }
    for (key, time) in times {
        op.tx.set_directory_time(&key, None)?;
        if !are_kept {
            continue;
        }
        let directory = &key[prefix.len()..];
        let time = unless_forgotten(time);
        if let Some(time) = time {
            undate(op, directory, time)?;
        }
        op.tx.set_directory_time(directory, time)?;
    }
    Ok(())
}
