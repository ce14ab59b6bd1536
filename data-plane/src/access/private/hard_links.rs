//! Telling whether a file with several names has a private one.
//!
//! Only the inode tells, so the private directories are listed. That waits until such a file is met on
//! their device, and a listing is used for a while.

use std::{
    collections::{BTreeSet, HashMap},
    fs::{self, Metadata},
    os::unix::fs::{DirEntryExt, MetadataExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use mirage_types::Result;
use parking_lot::Mutex;

use super::recent::Recent;

/// How far a file's time may be from the clock's. Some filesystems count in steps of two seconds.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

pub(super) struct HardLinks {
    tops: BTreeSet<PathBuf>,
    by_device: Mutex<HashMap<u64, Recent<Listing>>>,
}

/// The private files on one device, by their inodes.
struct Listing {
    began: SystemTime,
    files: HashMap<u64, PathBuf>,
}

impl Listing {
    fn of(tops: &BTreeSet<PathBuf>, device: u64) -> Self {
        let mut listing = Self { began: SystemTime::now(), files: HashMap::new() };
        for top in tops {
            listing.add(top, device);
        }
        listing
    }

    fn add(&mut self, path: &Path, device: u64) {
        let Ok(found) = fs::symlink_metadata(path) else { return };
        if found.dev() != device {
            return;
        }
        if !found.is_dir() {
            self.files.insert(found.ino(), path.to_owned());
            return;
        }
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.add(&entry.path(), device);
            } else {
                self.files.insert(entry.ino(), entry.path());
            }
        }
    }

    /// Whether a file may have been made since the listing began.
    fn may_lack(&self, file: &Metadata) -> bool {
        let lately = self.began - CLOCK_SLACK..SystemTime::now() + CLOCK_SLACK;
        file.modified().is_ok_and(|modified| lately.contains(&modified))
    }

    fn holds(&self, file: &Metadata) -> bool {
        // The private file may be gone, and its inode be another's by now.
        let Some(path) = self.files.get(&file.ino()) else { return false };
        fs::symlink_metadata(path).is_ok_and(|private| private.ino() == file.ino())
    }
}

impl HardLinks {
    /// For what is at or below these paths.
    pub(super) fn new(tops: BTreeSet<PathBuf>) -> Self {
        Self { tops, by_device: Mutex::default() }
    }

    /// Whether a file is private under another name. This blocks.
    pub(super) fn is_private(&self, file: &Metadata) -> Result<bool> {
        if file.is_dir() || file.nlink() < 2 {
            return Ok(false);
        }
        let mut listings = self.by_device.lock();
        if let Some(listing) = listings.get(&file.dev())
            && listing.is_fresh()
            && !listing.value.may_lack(file)
        {
            return Ok(listing.value.holds(file));
        }
        let listing = Recent::find(|| Ok(Listing::of(&self.tops, file.dev())))?;
        let is_private = listing.value.holds(file);
        listings.insert(file.dev(), listing);
        Ok(is_private)
    }
}
