//! What a file has besides its bytes: its owner, mode, times and extended attributes, ACLs among them.

use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    fs::File,
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use mirage_types::{Errno, Error, Result};
use rustix::{
    buffer::spare_capacity,
    fs::{self, Mode, XattrFlags},
    io::Errno as Os,
};

use super::root::{Root, SEARCH, entry, open_file, os, stat_of, unblock};
use crate::{Ownership, Publication, merge_modes};

pub(super) const SET_ID: u32 = 0o6000;
const SET_GROUP_ID: u32 = 0o2000;

const ACCESS_ACL: &str = "system.posix_acl_access";
const DEFAULT_ACL: &str = "system.posix_acl_default";

/// These vouch for the old bytes, and the kernel drops or renews them at any write.
const TIED_TO_CONTENT: [&str; 3] = ["security.capability", "security.evm", "security.ima"];

/// The attributes of one file or directory.
#[derive(Clone)]
pub(super) struct Attributes {
    owner: u32,
    group: u32,
    pub(super) mode: u32,
    pub(super) is_sparse: bool,
    extended: Vec<(OsString, Vec<u8>)>,
}

/// Linux's limit on the value of an extended attribute, and on the list of their names.
const MAX_EXTENDED: usize = 64 << 10;

fn extended_value(file: &File, name: &OsStr) -> Result<Vec<u8>> {
    let mut value = Vec::with_capacity(MAX_EXTENDED);
    fs::fgetxattr(file, name, spare_capacity(&mut value)).map_err(os)?;
    value.shrink_to_fit();
    Ok(value)
}

fn extended_names(file: &File) -> Result<Vec<OsString>> {
    let mut list = Vec::with_capacity(MAX_EXTENDED);
    match fs::flistxattr(file, spare_capacity(&mut list)) {
        Ok(_) | Err(Os::NOTSUP) => {}
        Err(errno) => return Err(os(errno)),
    }
    let names = list.split(|&byte| byte == 0).filter(|name| !name.is_empty());
    Ok(names.map(|name| OsString::from_vec(name.to_vec())).collect())
}

fn cannot_keep(what: impl std::fmt::Display, cause: impl Into<Error>) -> Error {
    cause.into().about(format_args!("its {what} cannot be kept"))
}

impl Attributes {
    #[allow(clippy::unnecessary_cast, reason = "the widths of fields differ between platforms")]
    pub(super) fn of(file: &File) -> Result<Self> {
        let raw = fs::fstat(file).map_err(os)?;
        let mut extended = Vec::new();
        for name in extended_names(file)? {
            if !TIED_TO_CONTENT.iter().any(|tied| name == *tied) {
                let value = extended_value(file, &name)?;
                extended.push((name, value));
            }
        }
        Ok(Self {
            owner: raw.st_uid,
            group: raw.st_gid,
            mode: raw.st_mode as u32 & 0o7777,
            is_sparse: (raw.st_blocks as u64) * 512 < raw.st_size as u64,
            extended,
        })
    }

    pub(super) fn into_ownership(self) -> Ownership {
        let extended = self.extended.into_iter().map(|(name, value)| (name.into_vec(), value));
        Ownership { owner: self.owner, group: self.group, extended: extended.collect() }
    }

    fn from_ownership(Ownership { owner, group, extended }: Ownership, mode: u32) -> Self {
        let extended = extended.into_iter().map(|(name, value)| (OsString::from_vec(name), value));
        Self { owner, group, mode, is_sparse: false, extended: extended.collect() }
    }

    /// Gives a new file all of these but the mode. It fails if the file would be open to others.
    pub(super) fn give_to(&self, file: &File) -> Result<()> {
        // Only root may give a file away. Anyone else comes to own it, as with `sed -i`.
        let owned = std::os::unix::fs::fchown(file, Some(self.owner), Some(self.group))
            .or_else(|_| std::os::unix::fs::fchown(file, None, Some(self.group)));
        let group_matters = (self.mode >> 3) & 7 != self.mode & 7;
        if let Err(error) = owned
            && group_matters
        {
            return Err(cannot_keep("group", error));
        }
        // The new file may have taken an ACL from its directory.
        for name in extended_names(file)? {
            if name == ACCESS_ACL || name == DEFAULT_ACL {
                fs::fremovexattr(file, &name).map_err(|errno| cannot_keep("ACL", os(errno)))?;
            }
        }
        // An ACL goes last, since it may take away the right to set the others.
        let mut extended: Vec<_> = self.extended.iter().collect();
        extended.sort_by_key(|(name, _)| name == ACCESS_ACL);
        for (name, value) in extended {
            if extended_value(file, name).as_ref() == Ok(value) {
                continue;
            }
            fs::fsetxattr(file, name, value, XattrFlags::empty()).map_err(|errno| {
                cannot_keep(format_args!("attribute {}", name.display()), os(errno))
            })?;
        }
        Ok(())
    }
}

/// The attributes of what a batch's files were moved from. They are read before it changes
/// anything, since two files may trade names.
pub(super) struct Inheritance(Result<HashMap<PathBuf, Result<Attributes>>>);

impl Inheritance {
    pub(super) async fn read(origins: Vec<PathBuf>) -> Self {
        if origins.is_empty() {
            return Self(Ok(HashMap::new()));
        }
        let read_all = move || {
            let mut all = HashMap::new();
            for origin in origins {
                match attributes_at(&origin) {
                    Err(error) if error.is_absent() => {}
                    attributes => drop(all.insert(origin, attributes)),
                }
            }
            Ok(all)
        };
        Self(unblock(read_all).await)
    }

    /// What a change takes from its origin, if it has one that is still there, or from what it brings back.
    pub(super) fn of(&self, change: &Publication) -> Result<Option<Attributes>> {
        if let Some((ownership, mode)) = change.known.ownership.clone().zip(change.mode) {
            return Ok(Some(Attributes::from_ownership(ownership, mode)));
        }
        let Some(origin) = &change.known.origin else { return Ok(None) };
        let all = self.0.as_ref().map_err(Error::clone)?;
        all.get(origin).cloned().transpose()
    }
}

fn attributes_at(origin: &Path) -> Result<Attributes> {
    let parent = origin.parent().ok_or(Errno::NotFound)?;
    let name = origin.file_name().and_then(|name| name.to_str()).ok_or(Errno::NotFound)?;
    let directory = Root::new(parent).open("", SEARCH)?;
    match entry(&directory, name)? {
        Some(stat) if stat.is_file() || stat.is_dir() => {
            Attributes::of(&open_file(&directory, name)?)
        }
        _ => Err(Errno::NotFound.into()),
    }
}

pub(super) fn mode(bits: u32) -> Mode {
    Mode::from_bits_truncate(bits as fs::RawMode)
}

/// The mode that a change gives to a file that has `current`.
pub(super) fn mode_after(change: &Publication, current: u32) -> u32 {
    change.mode.map_or(current, |wanted| merge_modes(wanted, change.known.mode, current))
}

/// Gives a file that was just made with `wanted` that mode, whatever this process's umask is. As for
/// any program, a default ACL of its directory decides instead, and a set-group-ID bit is inherited.
pub(super) fn undo_umask(file: &File, directory: &File, wanted: u32) -> Result<()> {
    let current = stat_of(file)?.mode;
    let wanted = wanted | (current & SET_GROUP_ID);
    if current == wanted || extended_names(directory)?.iter().any(|name| name == DEFAULT_ACL) {
        return Ok(());
    }
    fs::fchmod(file, mode(wanted)).map_err(os)
}

/// Applies a change's mode and time to a file or a directory that is there.
pub(super) fn adjust(file: &File, change: &Publication) -> Result<()> {
    let current = stat_of(file)?.mode;
    let wanted = mode_after(change, current);
    if wanted != current {
        fs::fchmod(file, mode(wanted)).map_err(os)?;
    }
    if let Some(modified) = change.modified {
        fs::futimens(file, &times(modified)).map_err(os)?;
    }
    Ok(())
}

/// Refuses to make a set-ID file. One that has those bits already may be moved with them.
pub(super) fn refuse_set_id(change: &Publication, kept: u32) -> Result<()> {
    if change.mode.is_some_and(|bits| bits & SET_ID & !kept != 0) {
        return Err(Errno::NotPermitted.because("a set-ID file is not published to the host"));
    }
    Ok(())
}

pub(super) fn times(modified: Timestamp) -> fs::Timestamps {
    let nanoseconds = modified.as_nanosecond();
    let time = fs::Timespec {
        tv_sec: nanoseconds.div_euclid(1_000_000_000) as _,
        tv_nsec: nanoseconds.rem_euclid(1_000_000_000) as _,
    };
    fs::Timestamps { last_access: time, last_modification: time }
}
