//! Making one change to a directory.

use std::{
    fs::File,
    os::{fd::OwnedFd, unix::fs::MetadataExt},
};

use mirage_types::{Errno, Result, Stat, path};
use rustix::{
    fs::{self, AtFlags},
    io::Errno as Os,
};
use tokio_util::sync::CancellationToken;

use super::{
    append::Append,
    attributes::{Inheritance, adjust, mode, mode_after, refuse_set_id, undo_umask},
    place::{Lock, Place, is_temporary},
    rename::rename,
    replace,
    root::{LIST, Root, SEARCH, os, subdirectory},
    version::{same_content, sparing_other_names},
};
use crate::{Action, Expect, Outcome, Publication, source::check_key};

/// Makes a change. The caller flushes the directories above it.
pub(super) fn apply(
    root: &Root,
    change: &Publication,
    inheritance: &Inheritance,
    cancel: &CancellationToken,
) -> Result<Outcome> {
    check_key(&change.key)?;
    let (parent, name) = path::split(&change.key);
    if is_temporary(name) {
        return Err(Errno::Invalid.because("this name is kept for files being published"));
    }
    match change.action {
        Action::MakeDirectory => return make_directory(root, change, inheritance),
        Action::RemoveDirectory if name.is_empty() => return Ok(Outcome::Done(None)),
        _ if name.is_empty() => return Err(Errno::IsADirectory.into()),
        _ => {}
    }
    let directory = match root.open(parent, LIST) {
        Err(error) if error.is_absent() => match (&change.action, &change.expect) {
            (Action::Delete | Action::RemoveDirectory | Action::Forget, _) => {
                return Ok(Outcome::Done(None));
            }
            (Action::SetAttributes | Action::Append { .. }, _) | (_, Expect::Version(_)) => {
                return Ok(Outcome::Conflict(None));
            }
            _ => make_all(root, parent)?,
        },
        opened => opened?,
    };
    let place = Place { directory, name, change, cancel };
    if change.repeated {
        let _lock = Lock::take(&place.directory)?;
        place.discard(&place.temporary());
    }
    let outcome = match &change.action {
        Action::Put(content) => replace::put(&place, &**content, inheritance.of(change)?),
        Action::Symlink(target) => replace::link(&place, target),
        Action::Append { content, kept } => {
            Append { place: &place, content: &**content, kept: *kept }.publish()
        }
        Action::Rename { from, version } => return rename(root, &place, from, version),
        Action::SetAttributes => return set_attributes(&place),
        Action::Delete => return delete(&place),
        Action::RemoveDirectory => return remove_directory(&place),
        Action::Forget => {
            place.discard(&place.receipt());
            return Ok(Outcome::Done(None));
        }
        Action::Copy { .. } | Action::MakeDirectory => return Err(Errno::Unsupported.into()),
    };
    place.discard(&place.temporary());
    outcome
}

fn make_all(root: &Root, key: &str) -> Result<OwnedFd> {
    let mut directory = root.open("", SEARCH)?;
    for name in key.split('/').filter(|name| !name.is_empty()) {
        match fs::mkdirat(&directory, name, mode(0o777)) {
            Ok(()) | Err(Os::EXIST) => directory = subdirectory(&directory, name, SEARCH)?,
            Err(errno) => return Err(os(errno)),
        }
    }
    subdirectory(&directory, ".", LIST)
}

/// Makes a directory with its mode from the start, or changes the one that is there.
fn make_directory(root: &Root, change: &Publication, inheritance: &Inheritance) -> Result<Outcome> {
    if change.key.is_empty() {
        adjust(&root.open("", LIST)?.into(), change)?;
        return Ok(Outcome::Done(None));
    }
    let (parent, name) = path::split(&change.key);
    let parent = make_all(root, parent)?;
    let origin = inheritance.of(change)?;
    let first_mode = if origin.is_some() { 0o700 } else { change.mode.unwrap_or(0o777) };
    let is_new = match fs::mkdirat(&parent, name, mode(first_mode)) {
        Ok(()) => true,
        Err(Os::EXIST) => false,
        Err(errno) => return Err(os(errno)),
    };
    let directory = File::from(subdirectory(&parent, name, LIST)?);
    match (origin, change.mode) {
        (Some(origin), _) if is_new => {
            if let Err(error) = origin.give_to(&directory) {
                let _ = fs::unlinkat(&parent, name, AtFlags::REMOVEDIR);
                return Err(error);
            }
            let bits = match change.mode {
                // Someone may have changed the mode under the old name since.
                Some(_) if change.known.has_mode_of_origin => origin.mode | 0o700,
                asked => asked.unwrap_or(origin.mode),
            };
            fs::fchmod(&directory, mode(bits)).map_err(os)?;
        }
        (None, Some(bits)) if is_new => undo_umask(&directory, &parent.into(), bits)?,
        (_, Some(bits)) if change.known.is_new_directory && !change.known.has_mode_of_origin => {
            let present = directory.metadata()?.mode() & 0o777;
            if present & !bits & 0o055 != 0 {
                return Err(Errno::Exists.because(format_args!(
                    "someone has made it with the mode {present:o}, which lets more users in than {bits:o}"
                )));
            }
        }
        _ => {}
    }
    adjust(&directory, change)?;
    Ok(Outcome::Done(None))
}

fn set_attributes(place: &Place<'_>) -> Result<Outcome> {
    let _lock = Lock::take(&place.directory)?;
    let Some(current) = place.current()?.filter(|stat| stat.version.is_some()) else {
        return Ok(Outcome::Conflict(None));
    };
    refuse_set_id(place.change, current.mode)?;
    if !place.expects(Some(&current)) && !is_begun(place.change, &current) {
        return place.conflict();
    }
    let file = place.open()?;
    sparing_other_names(&place.directory, place.name, &current, || adjust(&file, place.change))?;
    let outcome = place.done();
    file.sync_all()?;
    outcome
}

/// Whether an earlier attempt at setting attributes accounts for the file's new version.
fn is_begun(change: &Publication, current: &Stat) -> bool {
    let (Expect::Version(base), Some(version)) = (&change.expect, &current.version) else {
        return false;
    };
    let retimed = change.modified.is_some() && change.modified == current.modified;
    change.repeated
        && mode_after(change, current.mode) == current.mode
        && same_content(base, version, retimed)
}

fn delete(place: &Place<'_>) -> Result<Outcome> {
    let _lock = Lock::take(&place.directory)?;
    let Some(current) = place.current()?.filter(|stat| !stat.is_dir()) else {
        return Ok(Outcome::Done(None));
    };
    if !place.may_destroy(Some(&current))? {
        return place.conflict();
    }
    let unlink = || match fs::unlinkat(&place.directory, place.name, AtFlags::empty()) {
        Ok(()) | Err(Os::NOENT) => Ok(Outcome::Done(None)),
        Err(errno) => Err(os(errno)),
    };
    sparing_other_names(&place.directory, place.name, &current, unlink)
}

fn remove_directory(place: &Place<'_>) -> Result<Outcome> {
    match fs::unlinkat(&place.directory, place.name, AtFlags::REMOVEDIR) {
        Ok(()) | Err(Os::NOENT | Os::NOTDIR | Os::NOTEMPTY | Os::EXIST) => Ok(Outcome::Done(None)),
        Err(errno) => Err(os(errno)),
    }
}
