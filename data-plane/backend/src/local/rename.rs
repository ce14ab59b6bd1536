//! Publishing a move as a rename, which keeps all that the file is: its owner, its other names, its
//! holes, and the processes that have it open.

use mirage_types::{Errno, Result, Stat, path};
use rustix::fs::{self, AtFlags};

use super::{
    attributes::{adjust, refuse_set_id, times},
    place::{Lock, Place},
    replace::unless_overtaken,
    root::{LIST, Root, entry, os, stat_of},
    version::{is_still, same_content, sparing_other_names},
};
use crate::{
    Outcome,
    source::{changed, check_key},
};

/// Gives the file at `from` the name of `place`.
pub(super) fn rename(root: &Root, place: &Place<'_>, from: &str, version: &str) -> Result<Outcome> {
    check_key(from)?;
    if place.change.repeated && has_arrived(root, place, from, version)? {
        return finish(place);
    }
    let (parent, name) = path::split(from);
    let directory = match root.open(parent, LIST) {
        Err(error) if error.is_absent() => return Err(changed()),
        directory => directory?,
    };
    // Two renames in opposite directions must take their locks in one order.
    let mut directories = vec![
        (stat_of(&directory)?.id, &directory),
        (stat_of(&place.directory)?.id, &place.directory),
    ];
    directories.sort_by_key(|(id, _)| *id);
    directories.dedup_by_key(|(id, _)| *id);
    let _locks: Vec<Lock<'_>> =
        directories.iter().map(|(_, directory)| Lock::take(directory)).collect::<Result<_>>()?;

    let moved = entry(&directory, name)?.ok_or_else(changed)?;
    if !is_still(Some(version), moved.version.as_deref()) {
        return Err(changed());
    }
    refuse_set_id(place.change, moved.mode)?;
    // Between two hard links of one file, a rename does nothing. So this must be a copy and a delete.
    if place.current()?.is_some_and(|current| current.id == moved.id) && moved.links > 1 {
        return Err(Errno::CrossDevice.into());
    }
    let before = moved.version.as_deref().unwrap_or_default();
    let renamed = || Ok(unless_overtaken(place.move_in(&directory, name)?, before));
    match sparing_other_names(&directory, name, &moved, renamed)? {
        Outcome::Done(_) if has_attributes(place) => finish(place),
        outcome => Ok(outcome),
    }
}

/// Whether an earlier attempt has made the rename.
fn has_arrived(root: &Root, place: &Place<'_>, from: &str, version: &str) -> Result<bool> {
    let is_the_file = |stat: &Stat| {
        let retimed = place.change.modified.is_some() && place.change.modified == stat.modified;
        same_content(version, stat.version.as_deref().unwrap_or_default(), retimed)
    };
    let has_left = !matches!(root.lookup(from)?, crate::Found::At(stat) if is_the_file(&stat));
    Ok(has_left && place.current()?.as_ref().is_some_and(is_the_file))
}

fn has_attributes(place: &Place<'_>) -> bool {
    let change = place.change;
    change.modified.is_some() || change.mode.is_some_and(|mode| Some(mode) != change.known.mode)
}

/// Applies the mode and the time that were staged with the move.
fn finish(place: &Place<'_>) -> Result<Outcome> {
    if !has_attributes(place) {
        return place.done();
    }
    if place.current()?.as_ref().is_some_and(Stat::is_file) {
        adjust(&place.open()?, place.change)?;
    } else if let Some(modified) = place.change.modified {
        fs::utimensat(&place.directory, place.name, &times(modified), AtFlags::SYMLINK_NOFOLLOW)
            .map_err(os)?;
    }
    place.done()
}
