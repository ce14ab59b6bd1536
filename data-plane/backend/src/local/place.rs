//! The entry of a directory that a change is for, and the conditions on changing it.
//!
//! Mirage processes take turns at comparing and changing an entry by locking its directory. Another
//! program takes no lock, so a write that it opens and finishes between the two is lost. A new file
//! has no such window: the kernel refuses to replace anything.

use std::{
    fs::File,
    hash::{DefaultHasher, Hash, Hasher},
    ops::Range,
    os::fd::OwnedFd,
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures::TryStreamExt;
use mirage_types::{Errno, Kind, Result, Stat};
use rustix::{
    fs::{self, AtFlags, FlockOperation, RenameFlags},
    io::Errno as Os,
};
use tokio_util::sync::CancellationToken;

use super::{
    read::read_at,
    root::{entry, open_file, os},
    version::{is_still, sparing_other_names},
    writers::is_open_for_writing,
};
use crate::{Content, Expect, Outcome, Publication};

const TEMPORARY: &str = ".mirage-partial-";

/// Any program may lock a directory, and for as long as it likes.
const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

/// Whether this is the name of a file that is being published, or of a receipt.
pub(super) fn is_temporary(name: &str) -> bool {
    name.strip_prefix(TEMPORARY).is_some_and(|id| id.len() == 16)
}

/// A number that is the same in every attempt at a change.
pub(super) fn fingerprint(parts: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    parts.hash(&mut hasher);
    hasher.finish()
}

pub(super) struct Place<'a> {
    pub(super) directory: OwnedFd,
    pub(super) name: &'a str,
    pub(super) change: &'a Publication,
    pub(super) cancel: &'a CancellationToken,
}

impl Place<'_> {
    /// The name under which new content waits.
    pub(super) fn temporary(&self) -> String {
        format!("{TEMPORARY}{:016x}", fingerprint((&self.change.id, self.name)))
    }

    /// The name of an append's receipt.
    pub(super) fn receipt(&self) -> String {
        format!("{TEMPORARY}{:016x}", fingerprint((&self.change.id, self.name, "receipt")))
    }

    /// Removes one of those two, if it is there.
    pub(super) fn discard(&self, name: &str) {
        let _ = fs::unlinkat(&self.directory, name, AtFlags::empty());
    }

    /// What is there now.
    pub(super) fn current(&self) -> Result<Option<Stat>> {
        entry(&self.directory, self.name)
    }

    pub(super) fn open(&self) -> Result<File> {
        open_file(&self.directory, self.name)
    }

    /// Whether the change expects what is there.
    pub(super) fn expects(&self, current: Option<&Stat>) -> bool {
        let version = current.and_then(|stat| stat.version.as_deref());
        match &self.change.expect {
            Expect::Version(base) => is_still(Some(base), version),
            other => other.allows(version),
        }
    }

    /// Whether what is there may be replaced or deleted, with nobody's bytes lost.
    pub(super) fn may_destroy(&self, current: Option<&Stat>) -> Result<bool> {
        if !self.expects(current) {
            return Ok(false);
        }
        let Some(current) = current.filter(|stat| stat.is_file()) else { return Ok(true) };
        let known = &self.change.known;
        if known.is_overruled || self.change.expect == Expect::Anything {
            return Ok(true);
        }
        let file = match self.open() {
            Err(error) if error.errno() == Errno::AccessDenied => return Ok(true),
            file => file?,
        };
        if is_open_for_writing(&file) {
            return Ok(false);
        }
        if let Some(content) = &known.content
            && !self.holds(&file, current, &**content)?
        {
            return Ok(false);
        }
        // Those checks took time.
        Ok(self.expects(self.current()?.as_ref()))
    }

    /// Whether a file has just these bytes.
    pub(super) fn holds(&self, file: &File, stat: &Stat, content: &dyn Content) -> Result<bool> {
        let size = content.size();
        Ok(stat.size == Some(size) && self.holds_at(file, 0, content, 0..size)?)
    }

    /// Whether a file has a range of `content` at an offset.
    pub(super) fn holds_at(
        &self,
        file: &File,
        mut offset: u64,
        content: &dyn Content,
        range: Range<u64>,
    ) -> Result<bool> {
        for chunk in self.chunks(content, range) {
            let chunk = chunk?;
            let end = offset + chunk.len() as u64;
            match read_at(file, &(offset..end)) {
                Ok(bytes) if bytes == chunk => offset = end,
                Ok(_) => return Ok(false),
                Err(error) if error.errno() == Errno::Stale => return Ok(false),
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }

    /// A range of content, for blocking code. It fails once the sync is cancelled.
    pub(super) fn chunks(
        &self,
        content: &dyn Content,
        range: Range<u64>,
    ) -> impl Iterator<Item = Result<Bytes>> {
        let runtime = tokio::runtime::Handle::current();
        let mut chunks = content.read(range);
        std::iter::from_fn(move || {
            let next = runtime.block_on(self.cancel.run_until_cancelled(chunks.try_next()));
            next.unwrap_or(Err(Errno::Cancelled.into())).transpose()
        })
    }

    /// Renames an entry to this place, if the change's condition holds. The caller has the lock.
    pub(super) fn move_in(&self, from_directory: &OwnedFd, from: &str) -> Result<Outcome> {
        let rename = || fs::renameat(from_directory, from, &self.directory, self.name).map_err(os);
        loop {
            let current = self.current()?;
            if !self.may_destroy(current.as_ref())? {
                return self.conflict();
            }
            match current {
                Some(stat) if stat.kind == Kind::Directory => {
                    return Err(Errno::IsADirectory.into());
                }
                Some(stat) => sparing_other_names(&self.directory, self.name, &stat, rename)?,
                None => {
                    let flags = RenameFlags::NOREPLACE;
                    match fs::renameat_with(from_directory, from, &self.directory, self.name, flags)
                    {
                        Err(Os::EXIST) => continue,
                        // Not every filesystem has the flag.
                        Err(Os::INVAL | Os::NOSYS | Os::NOTSUP) => rename()?,
                        renamed => renamed.map_err(os)?,
                    }
                }
            }
            // The rename is part of the version, as it touches the inode.
            return self.done();
        }
    }

    pub(super) fn done(&self) -> Result<Outcome> {
        Ok(Outcome::Done(self.current()?.and_then(|stat| stat.version)))
    }

    pub(super) fn conflict(&self) -> Result<Outcome> {
        Ok(Outcome::Conflict(self.current()?.and_then(|stat| stat.version)))
    }
}

/// An exclusive lock on a directory, among threads and processes.
pub(super) struct Lock<'a>(&'a OwnedFd);

impl<'a> Lock<'a> {
    pub(super) fn take(directory: &'a OwnedFd) -> Result<Self> {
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
