//! Making and removing names.

use mirage_backend::Found;
use mirage_types::{Errno, Follow, Kind, Result, path};

use super::{
    Flow, Halt, Operation, authors, directory_times, facts, listing,
    resolve::{self, Node, Resolved},
    staging::{self, Intent},
    versions,
};
use crate::store::{Base, Entry, Inode};

/// An inode's record lists its names, and is written whole at each change.
const MAX_NAMES: usize = 1000;

/// A path without its trailing slashes, and whether it had any.
pub(super) fn bare(path: &str) -> (&str, bool) {
    match path.trim_end_matches('/') {
        "" => (path, false),
        bare => (bare, bare.len() < path.len()),
    }
}

/// Resolves a name that is to be made.
pub(super) fn vacancy(op: &Operation<'_>, path: &str, kind: Kind) -> Flow<Resolved> {
    let (name, wants_directory) = bare(path);
    let place = match kind {
        Kind::Directory => resolve::for_new_name(op, name, Follow::No)?,
        _ => resolve::resolve(op, name, Follow::No)?,
    };
    match place.kind() {
        Some(_) => Err(Errno::Exists.into()),
        None if wants_directory && kind != Kind::Directory => Err(Errno::NotFound.into()),
        None => Ok(place),
    }
}

pub(super) fn make(op: &mut Operation<'_>, place: &Resolved, mut inode: Inode) -> Result<()> {
    let is_directory = inode.kind == Kind::Directory;
    let entry =
        staging::claim(op, place, if is_directory { Intent::BuildOn } else { Intent::Blind })?;
    staging::attach(op, &place.path, entry, &mut inode)?;
    if is_directory {
        directory_times::forget(op, &place.path)?;
    } else {
        authors::credit_write(op, &mut inode)?;
    }
    directory_times::note_name(op, &place.path)?;
    staging::save(op, inode)
}

pub(super) fn make_directory(op: &mut Operation<'_>, path: &str, mode: u32) -> Flow<()> {
    resolve::check_absolute(path)?;
    let place = vacancy(op, path, Kind::Directory)?;
    Ok(make(op, &place, staging::new_inode(op, Kind::Directory, mode)?)?)
}

fn is_directory(op: &Operation<'_>, path: &str) -> Flow<bool> {
    resolve::resolve(op, path, Follow::Yes).map(|place| place.is_dir()).or_else(Halt::or(false))
}

/// The directory that a link leads to, on the way to one that is to be made.
fn through_link(op: &Operation<'_>, link: &str) -> Flow<String> {
    match resolve::existing(op, link, Follow::Yes) {
        Ok(target) => Ok(target.require_dir().map(|()| target.path)?),
        Err(Halt::Fail(error)) if error.errno() == Errno::NotFound => Err(Errno::Exists.into()),
        Err(halt) => Err(halt),
    }
}

/// As `mkdir -p`.
pub(super) fn make_directories(op: &mut Operation<'_>, path: &str, mode: u32) -> Flow<()> {
    resolve::check_absolute(path)?;
    if is_directory(op, path)? {
        return Ok(());
    }
    let mut current = "/".to_owned();
    let mut names = path.split('/').filter(|name| !name.is_empty()).peekable();
    // Below a directory that the source lacks, it need not be asked again.
    let mut is_new = false;
    while let Some(name) = names.next() {
        let next = path::join(&current, name);
        let is_last = names.peek().is_none();
        let place = match op.overlay.entry(&next)? {
            _ if matches!(name, "." | "..") => resolve::resolve(op, &next, Follow::Yes)?,
            None if is_new => Resolved::unstaged(&next, Node::Missing),
            _ => resolve::at(op, &next)?,
        };
        is_new = place.kind().is_none() && place.entry.is_none();
        current = match place.kind() {
            None => {
                let inode =
                    staging::new_inode(op, Kind::Directory, if is_last { mode } else { 0o755 })?;
                make(op, &place, inode)?;
                place.path
            }
            Some(Kind::Directory) => place.path,
            Some(_) if is_last && !is_directory(op, &place.path)? => {
                return Err(Errno::Exists.into());
            }
            Some(_) => through_link(op, &place.path)?,
        };
    }
    Ok(())
}

pub(super) fn symlink(op: &mut Operation<'_>, path: &str, target: &str) -> Flow<()> {
    path::check(target)?;
    let place = vacancy(op, path, Kind::Symlink)?;
    let inode =
        Inode { target: Some(target.to_owned()), ..staging::new_inode(op, Kind::Symlink, 0o777)? };
    Ok(make(op, &place, inode)?)
}

pub(super) fn link(op: &mut Operation<'_>, from: &str, to: &str) -> Flow<()> {
    let old = resolve::existing(op, from, Follow::No)?;
    let new = vacancy(op, to, Kind::File)?;
    if old.is_dir() {
        return Err(Errno::NotPermitted.into());
    }
    if !op.mounts.is_in(op.mounts.writable(&new.path)?, &old.path) {
        return Err(Errno::CrossDevice.into());
    }
    let mut inode = staging::adopt(op, &old)?;
    if inode.paths.len() >= MAX_NAMES {
        return Err(Errno::Invalid
            .because(format_args!("a file has at most {MAX_NAMES} names"))
            .into());
    }
    inode.follows_source = false;
    if old.entry.is_none() {
        let entry =
            Entry { published: Some(inode.stamp), ..staging::claim(op, &old, Intent::BuildOn)? };
        staging::attach(op, &old.path, entry, &mut inode)?;
    }
    Ok(make(op, &new, inode)?)
}

/// Resolves a name that is to be removed or replaced.
pub(super) fn removable(op: &Operation<'_>, path: &str) -> Flow<Resolved> {
    let (name, wants_directory) = bare(path);
    let place = resolve::resolve(op, name, Follow::No)?;
    if matches!(path::split(name).1, "." | "..") {
        return Err(Errno::Invalid.into());
    }
    if wants_directory && place.kind().is_some() {
        place.require_dir()?;
    }
    if op.mounts.holds_mount(&place.path) {
        return Err(Errno::Busy.into());
    }
    Ok(place)
}

fn has_tombstone_below(op: &Operation<'_>, directory: &str) -> Result<bool> {
    for item in op.overlay.below(directory) {
        let (_, entry) = item?;
        if entry.names.is_none() && !entry.is_whiteout() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The entry that a place has once what is there is gone.
pub(super) fn claim_to_remove(op: &Operation<'_>, place: &Resolved, intent: Intent) -> Flow<Entry> {
    let mut entry = staging::claim(op, place, intent)?;
    // The source may have come to have a directory that was staged as new. If files of its have
    // been removed here, the directory goes with them.
    if place.is_dir() && entry.base == Base::Absent && has_tombstone_below(op, &place.path)? {
        let found = facts::lookup(op, op.mounts.writable(&place.path)?, &place.path)?;
        if matches!(found, Found::At(stat) if stat.is_dir()) {
            entry.rebase(Base::Directory);
        }
    }
    Ok(entry)
}

pub(super) fn delete(
    op: &mut Operation<'_>,
    path: &str,
    recursive: bool,
    expected: Option<&str>,
) -> Flow<()> {
    let top = removable(op, path)?;
    top.stat()?;
    op.mounts.writable(&top.path)?;
    versions::require(op, &top, expected)?;
    // The version that the caller names is the base, whatever was read before it.
    let intent = if expected.is_some() { Intent::BuildOn } else { Intent::Blind };
    let mut members = Vec::new();
    if top.is_dir() {
        members = listing::members(op, &top.path, (!recursive).then_some(1))?;
    }
    if !recursive && !members.is_empty() {
        return Err(Errno::NotEmpty.into());
    }
    for place in members.iter().rev().chain([&top]) {
        let entry = claim_to_remove(op, place, intent)?;
        staging::detach(op, &place.path, place.entry.as_ref())?;
        staging::tombstone(op, &place.path, entry)?;
        if place.is_dir() {
            directory_times::forget(op, &place.path)?;
        }
    }
    Ok(directory_times::note_name(op, &top.path)?)
}
