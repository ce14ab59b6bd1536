//! A file's version: its inode, its size, its time of modification, and its inode's time of change.
//!
//! A writer can put the time of modification back, but not the inode's. That one also moves when
//! another name of the file is removed or renamed. Where this process is the cause, it remembers
//! that the two versions have the same bytes, so that a sync does not conflict with itself.

use std::{os::fd::OwnedFd, sync::LazyLock};

use mirage_types::{Result, Stat};
use parking_lot::ReentrantMutex;
use quick_cache::sync::Cache;
use rustix::fs::{self, Mode, OFlags};

use super::root::{os, stat_of};

/// How many of this process's own changes are remembered. Forgetting one can only cause a conflict.
const REMEMBERED: usize = 200_000;

/// For a version that this process has caused, the first one with the same bytes.
static FIRST_VERSIONS: LazyLock<Cache<String, String>> = LazyLock::new(|| Cache::new(REMEMBERED));

/// Held from such a change to its note, so that whoever sees the new version waits for that. A
/// rename takes it twice if both the file and what it replaces have several names.
static TURN: ReentrantMutex<()> = ReentrantMutex::new(());

/// Opens an entry only to describe it.
#[cfg(target_os = "linux")]
const DESCRIBE: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const DESCRIBE: OFlags = OFlags::NONBLOCK;

#[allow(clippy::unnecessary_cast, reason = "the widths of these fields differ between platforms")]
pub(super) fn modified(raw: &fs::Stat) -> i128 {
    i128::from(raw.st_mtime as i64) * 1_000_000_000 + raw.st_mtime_nsec as i128
}

#[allow(clippy::unnecessary_cast, reason = "as above")]
pub(super) fn changed(raw: &fs::Stat) -> i128 {
    i128::from(raw.st_ctime as i64) * 1_000_000_000 + raw.st_ctime_nsec as i128
}

/// What a version is made of.
#[allow(clippy::unnecessary_cast, reason = "as above")]
pub(super) fn stamp(raw: &fs::Stat) -> [u64; 4] {
    [raw.st_ino as u64, raw.st_size as u64, modified(raw) as u64, changed(raw) as u64]
}

/// The stamp in hexadecimal, with dashes. `format!` would take a third of the time of a walk.
pub(super) fn of(raw: &fs::Stat) -> String {
    let mut text = String::with_capacity(17 * 4);
    for number in stamp(raw) {
        let places = (0..=number.max(1).ilog(16)).rev();
        text.extend(places.filter_map(|at| char::from_digit((number >> (4 * at)) as u32 & 15, 16)));
        text.push('-');
    }
    text.pop();
    text
}

/// A version that no file has, for one that holds more than its publisher knows of.
pub(super) fn overtaken(version: &str) -> String {
    format!("{version}-overtaken")
}

/// Whether two versions agree in inode and size and, unless the file was `retimed`, in time of
/// modification.
pub(super) fn same_content(a: &str, b: &str, retimed: bool) -> bool {
    let fields = if retimed { 2 } else { 3 };
    a.split('-').take(fields).eq(b.split('-').take(fields))
}

/// Whether a file whose version is `now` is still at `seen`.
pub(super) fn is_still(seen: Option<&str>, now: Option<&str>) -> bool {
    if seen == now {
        return true;
    }
    let (Some(seen), Some(now)) = (seen, now) else { return false };
    if !same_content(seen, now, false) {
        return false;
    }
    // In a store of format 1, the version of a file with several names has no fourth field.
    if seen.split('-').count() == 3 {
        return true;
    }
    let _turn = TURN.lock();
    first_version(seen) == first_version(now)
}

fn first_version(version: &str) -> String {
    FIRST_VERSIONS.get(version).unwrap_or_else(|| version.to_owned())
}

/// Makes a change to one name of the file `before`, which leaves its other names as they were.
pub(super) fn sparing_other_names<T>(
    directory: &OwnedFd,
    name: &str,
    before: &Stat,
    change: impl FnOnce() -> Result<T>,
) -> Result<T> {
    if before.links < 2 || !before.is_file() {
        return change();
    }
    let flags = DESCRIBE | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let file = fs::openat(directory, name, flags, Mode::empty()).map_err(os)?;
    let _turn = TURN.lock();
    let old = stat_of(&file)?.version.unwrap_or_default();
    let answer = change()?;
    let new = stat_of(&file)?.version.unwrap_or_default();
    if same_content(&old, &new, false) {
        FIRST_VERSIONS.insert(new, first_version(&old));
    }
    Ok(answer)
}
