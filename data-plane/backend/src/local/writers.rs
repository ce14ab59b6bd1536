//! Noticing other processes that write to a file. Only Linux can tell.

use std::fs::File;

use mirage_types::Stat;

/// Makes the next write through a shared mapping of the file change its version.
///
/// The kernel sets a file's times when a mapped page turns dirty, and not at later writes to it.
/// Starting to write the pages out makes them clean. That happens by itself after a while, so a
/// file that has not changed lately needs nothing.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "rustix has no sync_file_range")]
pub(super) fn watch_mappings(file: &File, stat: &Stat) {
    use std::os::fd::AsRawFd;

    use jiff::{SignedDuration, Timestamp};

    /// Linux writes a dirty page out after 30 seconds, and in laptop mode after ten minutes.
    const DIRTY_FOR: SignedDuration = SignedDuration::from_mins(15);

    let is_recent = |modified| Timestamp::now().duration_since(modified) < DIRTY_FOR;
    if stat.modified.is_some_and(is_recent) {
        let flags = libc::SYNC_FILE_RANGE_WAIT_BEFORE | libc::SYNC_FILE_RANGE_WRITE;
        // SAFETY: the call takes a descriptor that is open, and no pointer.
        unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, flags) };
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn watch_mappings(_: &File, _: &Stat) {}

/// Whether a process has the file open or mapped for writing. `file` must be open only for reading.
///
/// The kernel refuses a read lease on such a file. It gives leases only to the file's owner and to
/// root, so for anyone else the answer is no.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "rustix has no leases")]
pub(super) fn is_open_for_writing(file: &File) -> bool {
    use std::{os::fd::AsRawFd, time::Duration};

    /// NFS, CIFS and SMB2 also refuse a lease that their server has not granted.
    const NETWORK_FILESYSTEMS: [u32; 3] = [0x6969, 0xFF53_4D42, 0xFE53_4D42];
    /// From `asm-generic/fcntl.h`.
    const F_SETSIG: libc::c_int = 10;
    /// A child that has been forked holds its parent's descriptors until it starts its program.
    const PAUSES: [Duration; 2] = [Duration::from_millis(5), Duration::from_millis(50)];

    let fcntl = |command: libc::c_int, argument: libc::c_int| {
        // SAFETY: these commands take a descriptor that is open and an integer.
        unsafe { libc::fcntl(file.as_raw_fd(), command, argument) == 0 }
    };
    let is_refused = || {
        // A writer that opens the file during the lease causes a signal. This one is ignored.
        if !fcntl(F_SETSIG, libc::SIGURG) {
            return false;
        }
        if fcntl(libc::F_SETLEASE, libc::F_RDLCK) {
            fcntl(libc::F_SETLEASE, libc::F_UNLCK);
            return false;
        }
        std::io::Error::last_os_error().raw_os_error() == Some(libc::EAGAIN)
    };
    for pause in PAUSES {
        if !is_refused() {
            return false;
        }
        std::thread::sleep(pause);
    }
    let is_local = |it: rustix::fs::StatFs| !NETWORK_FILESYSTEMS.contains(&(it.f_type as u32));
    is_refused() && rustix::fs::fstatfs(file).is_ok_and(is_local)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn is_open_for_writing(_: &File) -> bool {
    false
}
