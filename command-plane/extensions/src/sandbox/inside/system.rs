//! The system calls that have no safe wrapper, and errors that say which step has failed.
#![allow(unsafe_code)]

use std::{
    ffi::CString,
    fmt::Display,
    io,
    os::{
        fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
};

use rustix::{
    net::{AddressFamily, SocketType},
    process::Pid,
    thread::UnshareFlags,
};

/// A step's result. The error is for the user.
pub(super) type Step<T> = Result<T, String>;

pub(super) trait Doing<T> {
    /// Says what could not be done.
    fn doing(self, what: impl Display) -> Step<T>;
}

impl<T, E: Display> Doing<T> for Result<T, E> {
    fn doing(self, what: impl Display) -> Step<T> {
        self.map_err(|error| format!("cannot {what}: {error}"))
    }
}

fn checked(result: libc::c_long) -> io::Result<libc::c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Takes over a descriptor that this process was started with.
pub(super) fn inherit(number: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: the call fails if the number is not open, and nothing else in the helper knows of it.
    unsafe {
        checked(libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC).into())?;
        Ok(OwnedFd::from_raw_fd(number))
    }
}

pub(super) fn unshare(flags: UnshareFlags) -> io::Result<()> {
    // SAFETY: the helper has one thread, and never asks for a table of descriptors of its own.
    Ok(unsafe { rustix::thread::unshare_unsafe(flags) }?)
}

/// The child's id, or `None` in the child.
pub(super) fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the helper has one thread, so the child may do anything that it could.
    let id = checked(unsafe { libc::fork() }.into())?;
    Ok(Pid::from_raw(id as i32))
}

/// Ends a forked process, and runs nothing of its parent's.
pub(super) fn exit(status: u8) -> ! {
    // SAFETY: it takes a number.
    unsafe { libc::_exit(status.into()) }
}

/// The exit status that a shell gives for a program that could not be started.
pub(super) fn status_of_failed_exec(error: &io::Error) -> u8 {
    const NOT_FOUND: u8 = 127;
    const CANNOT_RUN: u8 = 126;
    if error.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN }
}

/// Has `number` stand for a descriptor across `exec`. The caller runs a program next.
pub(super) fn pass_as(descriptor: BorrowedFd<'_>, number: u32) -> io::Result<()> {
    // SAFETY: whatever owned that number is never used again.
    checked(unsafe { libc::dup2(descriptor.as_raw_fd(), number.cast_signed()) }.into()).map(drop)
}

/// Has `exec` close every descriptor that is open now.
pub(super) fn close_all_at_exec() -> io::Result<()> {
    // SAFETY: it takes numbers, and closes nothing yet.
    checked(unsafe { libc::syscall(libc::SYS_close_range, 0, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) })
        .map(drop)
}

/// Sets and clears `MOUNT_ATTR_*` bits on the mount at a path, and on all below it.
pub(super) fn change_mounts(path: &Path, set: u64, clear: u64) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let attributes = [set, clear, 0, 0];
    // SAFETY: the array has the layout of `struct mount_attr`, and both pointers outlive the call.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            libc::AT_RECURSIVE,
            attributes.as_ptr(),
            size_of_val(&attributes),
        )
    };
    checked(result).map(drop)
}

pub(super) fn bring_loopback_up() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: `ifreq` is plain data, for which zeros are valid, and it outlives the call.
    let result = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[0] = b'l' as libc::c_char;
        request.ifr_name[1] = b'o' as libc::c_char;
        request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_LOOPBACK) as libc::c_short;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request)
    };
    checked(result.into()).map(drop)
}
