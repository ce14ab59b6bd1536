//! Making one change to a directory.
//!
//! A file is written under a temporary name and flushed; then the entry is compared and the file is
//! renamed over it. Mirage processes take turns at that last step by locking the directory. Another
//! program takes no lock, so its write between the comparison and the rename is lost. A new file has
//! no such window: the kernel refuses to replace anything.

use std::{
    fs::File,
    hash::{DefaultHasher, Hash, Hasher},
    io::Write,
    os::fd::OwnedFd,
    time::{Duration, Instant},
};

use futures::TryStreamExt;
use jiff::Timestamp;
use mirage_types::{Errno, Kind, Result, Stat, path};
use rustix::{
    fs::{self, AtFlags, FlockOperation, Mode, OFlags, RenameFlags},
    io::Errno as Os,
};
use tokio_util::sync::CancellationToken;

use super::{
    read::read_at,
    root::{
        LIST, Root, SEARCH, entry, is_still, open_file, os, same_content, stat_of, subdirectory,
    },
};
use crate::{Action, Content, Expect, Outcome, Publication, source::check_key};

const TEMPORARY: &str = ".mirage-partial-";
const SET_ID: u32 = 0o6000;

/// Any program may lock a directory, and for as long as it likes.
const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

/// Whether this is the name of a file that is being published.
pub(super) fn is_temporary(name: &str) -> bool {
    name.strip_prefix(TEMPORARY).is_some_and(|id| id.len() == 16)
}

/// Makes a change. The caller flushes the directories above it.
pub(super) fn apply(
    root: &Root,
    change: &Publication,
    cancel: &CancellationToken,
) -> Result<Outcome> {
    check_key(&change.key)?;
    let (parent, name) = path::split(&change.key);
    if is_temporary(name) {
        return Err(Errno::Invalid.because("this name is kept for files being published"));
    }
    let creates = match change.action {
        Action::MakeDirectory => return make_directory(root, change),
        Action::Copy { .. } => return Err(Errno::Unsupported.into()),
        Action::RemoveDirectory if name.is_empty() => return Ok(Outcome::Done(None)),
        _ if name.is_empty() => return Err(Errno::IsADirectory.into()),
        Action::Put(_) | Action::Symlink(_) => true,
        Action::Delete | Action::RemoveDirectory | Action::SetAttributes => false,
    };
    let directory = match root.open(parent, LIST) {
        Err(error) if error.is_absent() => match change.expect {
            _ if matches!(change.action, Action::SetAttributes) => {
                return Ok(Outcome::Conflict(None));
            }
            _ if !creates => return Ok(Outcome::Done(None)),
            Expect::Version(_) => return Ok(Outcome::Conflict(None)),
            Expect::Absent | Expect::Anything => make_all(root, parent)?,
        },
        opened => opened?,
    };
    let mut hasher = DefaultHasher::new();
    (&change.id, name).hash(&mut hasher);
    let temporary = format!("{TEMPORARY}{:016x}", hasher.finish());
    let place = Place { directory, name, temporary, change };
    if change.repeated {
        let _lock = Lock::take(&place.directory)?;
        place.discard();
    }
    let outcome = match &change.action {
        Action::Put(content) => place.put(&**content, cancel),
        Action::Symlink(target) => place.link(target),
        Action::SetAttributes => return place.set_attributes(),
        Action::RemoveDirectory => return place.remove_directory(),
        _ => return place.delete(),
    };
    place.discard();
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

fn make_directory(root: &Root, change: &Publication) -> Result<Outcome> {
    let directory = make_all(root, &change.key)?;
    if let Some(bits) = change.mode {
        fs::fchmod(&directory, mode(bits)).map_err(os)?;
    }
    if let Some(modified) = change.modified {
        fs::futimens(&directory, &times(modified)).map_err(os)?;
    }
    Ok(Outcome::Done(None))
}

fn mode(bits: u32) -> Mode {
    Mode::from_bits_truncate(bits as fs::RawMode)
}

fn times(modified: Timestamp) -> fs::Timestamps {
    let nanoseconds = modified.as_nanosecond();
    let time = fs::Timespec {
        tv_sec: nanoseconds.div_euclid(1_000_000_000) as _,
        tv_nsec: nanoseconds.rem_euclid(1_000_000_000) as _,
    };
    fs::Timestamps { last_access: time, last_modification: time }
}

/// The entry that a change is for.
struct Place<'a> {
    directory: OwnedFd,
    name: &'a str,
    temporary: String,
    change: &'a Publication,
}

impl Place<'_> {
    /// Whether the change's condition is met by an entry with this version.
    fn allows(&self, current: Option<&str>) -> bool {
        match &self.change.expect {
            Expect::Version(base) => is_still(Some(base), current),
            other => other.allows(current),
        }
    }

    fn put(&self, content: &dyn Content, cancel: &CancellationToken) -> Result<Outcome> {
        let mut file = self.create()?;
        let runtime = tokio::runtime::Handle::current();
        let mut chunks = content.read(0..content.size());
        while let Some(chunk) = runtime
            .block_on(cancel.run_until_cancelled(chunks.try_next()))
            .ok_or(Errno::Cancelled)??
        {
            file.write_all(&chunk)?;
        }
        if let Some(modified) = self.change.modified {
            fs::futimens(&file, &times(modified)).map_err(os)?;
        }
        file.sync_all()?;
        let ours = stat_of(&file)?;
        if ours.size != Some(content.size()) {
            return Err(Errno::Io.because("the staged content is not of its stated length"));
        }
        let _lock = Lock::take(&self.directory)?;
        if entry(&self.directory, &self.temporary)?.is_none_or(|stat| stat.id != ours.id) {
            return Err(Errno::Busy.because("another sync is publishing this change"));
        }
        self.swap(|theirs| {
            Ok(theirs.is_file()
                && theirs.size == ours.size
                && self.change.mode.is_none_or(|bits| bits == theirs.mode)
                && same_bytes(&file, &open_file(&self.directory, self.name)?, content.size())?)
        })
    }

    /// Makes the temporary file, with its final owner and mode before it holds a byte.
    fn create(&self) -> Result<File> {
        self.refuse_set_id()?;
        let old = fs::statat(&self.directory, self.name, AtFlags::SYMLINK_NOFOLLOW)
            .ok()
            .filter(|old| fs::FileType::from_raw_mode(old.st_mode).is_file());
        // A write clears the set-ID bits.
        let kept = old.map(|old| Mode::from_raw_mode(old.st_mode) - mode(SET_ID));
        let wanted = self.change.mode.map(mode).or(kept);
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let first = mode(if wanted.is_some() { 0o600 } else { 0o666 });
        let file = fs::openat(&self.directory, &self.temporary, flags, first).map_err(os)?;
        if let Some(old) = old {
            // Only root may give a file away; anyone else comes to own it, as with `sed -i`.
            let _ = std::os::unix::fs::fchown(&file, Some(old.st_uid), Some(old.st_gid));
        }
        if let Some(wanted) = wanted {
            fs::fchmod(&file, wanted).map_err(os)?;
        }
        Ok(file.into())
    }

    fn refuse_set_id(&self) -> Result<()> {
        if self.change.mode.is_some_and(|bits| bits & SET_ID != 0) {
            return Err(Errno::NotPermitted.because("a set-ID file is not published to the host"));
        }
        Ok(())
    }

    fn set_attributes(&self) -> Result<Outcome> {
        self.refuse_set_id()?;
        let _lock = Lock::take(&self.directory)?;
        let Some(current) = entry(&self.directory, self.name)? else {
            return Ok(Outcome::Conflict(None));
        };
        let version = current.version.as_deref();
        if version.is_none() || !(self.allows(version) || self.is_begun(&current)) {
            return Ok(Outcome::Conflict(current.version));
        }
        let file = open_file(&self.directory, self.name)?;
        if let Some(bits) = self.change.mode {
            fs::fchmod(&file, mode(bits)).map_err(os)?;
        }
        if let Some(modified) = self.change.modified {
            fs::futimens(&file, &times(modified)).map_err(os)?;
        }
        file.sync_all()?;
        Ok(Outcome::Done(stat_of(&file)?.version))
    }

    /// Whether an earlier attempt at setting attributes accounts for the file's new version.
    fn is_begun(&self, current: &Stat) -> bool {
        let Publication { expect, repeated, mode, modified, .. } = self.change;
        let (Expect::Version(base), Some(version)) = (expect, &current.version) else {
            return false;
        };
        let retimed = modified.is_some() && *modified == current.modified;
        *repeated
            && mode.is_none_or(|bits| bits == current.mode)
            && same_content(base, version, retimed)
    }

    fn link(&self, target: &str) -> Result<Outcome> {
        let _lock = Lock::take(&self.directory)?;
        fs::symlinkat(target, &self.directory, &self.temporary).map_err(os)?;
        if let Some(modified) = self.change.modified {
            let flags = AtFlags::SYMLINK_NOFOLLOW;
            fs::utimensat(&self.directory, &self.temporary, &times(modified), flags).map_err(os)?;
        }
        self.swap(|theirs| Ok(theirs.target.as_deref() == Some(target)))
    }

    /// Renames the temporary entry into place if the condition holds. If it does not, but the entry
    /// `is_ours` already, an earlier attempt got there.
    fn swap(&self, is_ours: impl Fn(&Stat) -> Result<bool>) -> Result<Outcome> {
        let (directory, from) = (&self.directory, &self.temporary);
        loop {
            let current = entry(directory, self.name)?;
            let version = current.as_ref().and_then(|stat| stat.version.clone());
            if !self.allows(version.as_deref()) {
                let done = current.as_ref().map_or(Ok(false), &is_ours)?;
                return Ok(if done { Outcome::Done(version) } else { Outcome::Conflict(version) });
            }
            let renamed = match current.map(|stat| stat.kind) {
                Some(Kind::Directory) => return Err(Errno::IsADirectory.into()),
                Some(_) => fs::renameat(directory, from, directory, self.name),
                None => {
                    match fs::renameat_with(
                        directory,
                        from,
                        directory,
                        self.name,
                        RenameFlags::NOREPLACE,
                    ) {
                        // Not every filesystem has the flag.
                        Err(Os::INVAL | Os::NOSYS | Os::NOTSUP) => {
                            fs::renameat(directory, from, directory, self.name)
                        }
                        Err(Os::EXIST) => continue,
                        renamed => renamed,
                    }
                }
            };
            renamed.map_err(os)?;
            // The rename is part of the version, as it touches the inode.
            return Ok(Outcome::Done(entry(directory, self.name)?.and_then(|stat| stat.version)));
        }
    }

    fn delete(&self) -> Result<Outcome> {
        let _lock = Lock::take(&self.directory)?;
        let Some(version) = entry(&self.directory, self.name)?.and_then(|stat| stat.version) else {
            return Ok(Outcome::Done(None));
        };
        if !self.allows(Some(&version)) {
            return Ok(Outcome::Conflict(Some(version)));
        }
        match fs::unlinkat(&self.directory, self.name, AtFlags::empty()) {
            Ok(()) | Err(Os::NOENT) => Ok(Outcome::Done(None)),
            Err(errno) => Err(os(errno)),
        }
    }

    fn remove_directory(&self) -> Result<Outcome> {
        match fs::unlinkat(&self.directory, self.name, AtFlags::REMOVEDIR) {
            Ok(()) | Err(Os::NOENT | Os::NOTDIR | Os::NOTEMPTY | Os::EXIST) => {
                Ok(Outcome::Done(None))
            }
            Err(errno) => Err(os(errno)),
        }
    }

    /// Removes the temporary entry, if it is still there.
    fn discard(&self) {
        let _ = fs::unlinkat(&self.directory, &self.temporary, AtFlags::empty());
    }
}

fn same_bytes(ours: &File, theirs: &File, size: u64) -> Result<bool> {
    const STEP: u64 = 1 << 20;
    for start in (0..size).step_by(STEP as usize) {
        let span = start..size.min(start + STEP);
        if read_at(ours, &span)? != read_at(theirs, &span)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// An exclusive lock on a directory, among threads and processes.
struct Lock<'a>(&'a OwnedFd);

impl<'a> Lock<'a> {
    fn take(directory: &'a OwnedFd) -> Result<Self> {
        let start = Instant::now();
        let mut pause = Duration::from_micros(50);
        // Any other error means a filesystem with no locks on directories, such as NFS.
        while fs::flock(directory, FlockOperation::NonBlockingLockExclusive) == Err(Os::WOULDBLOCK)
        {
            if start.elapsed() > LOCK_TIMEOUT {
                return Err(Errno::Busy.because("another program holds a lock on the directory"));
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(5));
        }
        Ok(Self(directory))
    }
}

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        let _ = fs::flock(self.0, FlockOperation::Unlock);
    }
}
