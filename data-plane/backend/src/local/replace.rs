//! Making or replacing a file or a link. It is made under a temporary name, flushed, and renamed.
//!
//! After a crash, the next attempt must tell its own file from another writer's with the same bytes.
//! So the last six digits of the file's time, which are less than a millisecond, name the change.

use std::{
    fs::File,
    io::{Seek, Write},
};

use jiff::Timestamp;
use mirage_types::{Errno, Result, Stat};
use rustix::fs::{self, AtFlags, OFlags};

use super::{
    attributes::{Attributes, SET_ID, mode, mode_after, refuse_set_id, times, undo_umask},
    place::{Lock, Place, fingerprint},
    root::{entry, os, stat_of},
    version::{overtaken, same_content},
};
use crate::{Content, Outcome};

const MILLISECOND: i128 = 1_000_000;

/// Blocks of zeros of this size become holes in a file that had holes.
const BLOCK: usize = 4096;

/// Whole microseconds, since some filesystems keep no more.
fn signature(place: &Place<'_>) -> i128 {
    i128::from(1 + fingerprint(&place.change.id) % 999) * 1000
}

/// The time to give a new entry that the kernel has given the time `made`.
fn time_for(place: &Place<'_>, made: &Stat) -> Result<Timestamp> {
    if let Some(asked) = place.change.modified {
        return Ok(asked);
    }
    let made = made.modified.unwrap_or_default().as_nanosecond();
    let signed = made - made.rem_euclid(MILLISECOND) + signature(place);
    Timestamp::from_nanosecond(signed).map_err(|error| Errno::Io.because(error))
}

/// What is at a place, if its time says that an earlier attempt may have put it there.
fn earlier_attempt(place: &Place<'_>) -> Result<Option<Stat>> {
    if !place.change.repeated {
        return Ok(None);
    }
    let Some(current) = place.current()? else { return Ok(None) };
    let Some(modified) = current.modified else { return Ok(None) };
    let has_our_time = match place.change.modified {
        Some(asked) => modified == asked,
        None => modified.as_nanosecond().rem_euclid(MILLISECOND) == signature(place),
    };
    Ok((has_our_time && !place.expects(Some(&current))).then_some(current))
}

/// Publishes a file. It has the attributes of its `origin`, or else those of the file that it replaces.
pub(super) fn put(
    place: &Place<'_>,
    content: &dyn Content,
    origin: Option<Attributes>,
) -> Result<Outcome> {
    refuse_set_id(place.change, 0)?;
    if let Some(current) = earlier_attempt(place)?
        && current.is_file()
        && place.holds(&place.open()?, &current, content)?
    {
        return Ok(Outcome::Done(current.version));
    }
    let current = place.current()?;
    if !place.expects(current.as_ref()) {
        return place.conflict();
    }
    let attributes = match (origin, current) {
        (Some(origin), _) => Some(origin),
        (None, Some(current)) if current.is_file() => Some(Attributes::of(&place.open()?)?),
        (None, _) => None,
    };
    let mut file = create(place, attributes.as_ref())?;
    let keeps_holes = attributes.is_some_and(|attributes| attributes.is_sparse);
    for chunk in place.chunks(content, 0..content.size()) {
        if keeps_holes {
            write_with_holes(&mut file, &chunk?)?;
        } else {
            file.write_all(&chunk?)?;
        }
    }
    if file.stream_position()? != content.size() {
        return Err(Errno::Io.because("the staged content is not of its stated length"));
    }
    if keeps_holes {
        file.set_len(content.size())?;
    }
    fs::futimens(&file, &times(time_for(place, &stat_of(&file)?)?)).map_err(os)?;
    file.sync_all()?;
    let ours = stat_of(&file)?;
    // Otherwise the next sync, in another process, could take this one for a writer of the file.
    drop(file);
    let _lock = Lock::take(&place.directory)?;
    let temporary = place.temporary();
    if entry(&place.directory, &temporary)?.is_none_or(|stat| stat.id != ours.id) {
        return Err(Errno::Busy.because("another sync is publishing this change"));
    }
    let outcome = place.move_in(&place.directory, &temporary)?;
    Ok(unless_overtaken(outcome, &ours.version.unwrap_or_default()))
}

/// Someone may write to a file just after its rename. Their version must not pass for ours.
pub(super) fn unless_overtaken(outcome: Outcome, before_rename: &str) -> Outcome {
    match outcome {
        Outcome::Done(Some(version)) if !same_content(&version, before_rename, false) => {
            Outcome::Done(Some(overtaken(&version)))
        }
        outcome => outcome,
    }
}

/// Makes the temporary file, with its final owner, ACL and mode before it holds a byte.
fn create(place: &Place<'_>, attributes: Option<&Attributes>) -> Result<File> {
    let open = |bits: u32| -> Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        Ok(fs::openat(&place.directory, place.temporary(), flags, mode(bits)).map_err(os)?.into())
    };
    match (attributes, place.change.mode) {
        (Some(attributes), _) => {
            let file = open(0o600)?;
            attributes.give_to(&file)?;
            // A write clears the set-ID bits.
            let bits = mode_after(place.change, attributes.mode) & !SET_ID;
            fs::fchmod(&file, mode(bits)).map_err(os)?;
            Ok(file)
        }
        (None, Some(bits)) => {
            let file = open(bits)?;
            undo_umask(&file, &place.directory.try_clone()?.into(), bits)?;
            Ok(file)
        }
        (None, None) => open(0o666),
    }
}

fn write_with_holes(file: &mut File, bytes: &[u8]) -> Result<()> {
    for block in bytes.chunks(BLOCK) {
        if block == &[0; BLOCK][..block.len()] {
            file.seek_relative(block.len() as i64)?;
        } else {
            file.write_all(block)?;
        }
    }
    Ok(())
}

pub(super) fn link(place: &Place<'_>, target: &str) -> Result<Outcome> {
    let _lock = Lock::take(&place.directory)?;
    if let Some(current) = earlier_attempt(place)?
        && current.target.as_deref() == Some(target)
    {
        return Ok(Outcome::Done(current.version));
    }
    let temporary = place.temporary();
    fs::symlinkat(target, &place.directory, &temporary).map_err(os)?;
    let made = entry(&place.directory, &temporary)?.ok_or(Errno::NotFound)?;
    let times = times(time_for(place, &made)?);
    fs::utimensat(&place.directory, &temporary, &times, AtFlags::SYMLINK_NOFOLLOW).map_err(os)?;
    place.move_in(&place.directory, &temporary)
}
