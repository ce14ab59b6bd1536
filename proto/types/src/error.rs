//! The one error that crosses layers: an errno, and a line that names the cause.

use std::{fmt, io, time::Duration};

/// A result whose error carries an errno.
pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! errnos {
    ($($variant:ident $name:literal $number:literal $on_macos:literal $text:literal,)*) => {
        /// A POSIX error number. Names and numbers are Linux's on every platform.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Errno {
            $(#[doc = concat!("`", $name, "`: ", $text, ".")] $variant,)*
        }

        impl Errno {
            /// The symbolic name, such as `ENOENT`.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// Linux's number for it.
            pub const fn number(self) -> i32 {
                match self { $(Self::$variant => $number,)* }
            }

            /// What glibc's `strerror` says.
            pub const fn text(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }

            /// The errno with this symbolic name.
            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            /// This system's number for it.
            pub const fn os_number(self) -> i32 {
                if cfg!(target_os = "macos") {
                    match self { $(Self::$variant => $on_macos,)* }
                } else {
                    self.number()
                }
            }

            fn from_os(number: i32) -> Option<Self> {
                [$(Self::$variant,)*].into_iter().find(|errno| errno.os_number() == number)
            }
        }
    };
}

// Each has its number on Linux, and on macOS. That has no `EKEYREJECTED`, and `EAUTH` stands for it.
errnos! {
    NotPermitted "EPERM" 1 1 "Operation not permitted",
    NotFound "ENOENT" 2 2 "No such file or directory",
    Io "EIO" 5 5 "Input/output error",
    TooBig "E2BIG" 7 7 "Argument list too long",
    BadDescriptor "EBADF" 9 9 "Bad file descriptor",
    Again "EAGAIN" 11 35 "Resource temporarily unavailable",
    AccessDenied "EACCES" 13 13 "Permission denied",
    Busy "EBUSY" 16 16 "Device or resource busy",
    Exists "EEXIST" 17 17 "File exists",
    CrossDevice "EXDEV" 18 18 "Invalid cross-device link",
    NotADirectory "ENOTDIR" 20 20 "Not a directory",
    IsADirectory "EISDIR" 21 21 "Is a directory",
    Invalid "EINVAL" 22 22 "Invalid argument",
    TooManyFiles "EMFILE" 24 24 "Too many open files",
    FileTooLarge "EFBIG" 27 27 "File too large",
    NoSpace "ENOSPC" 28 28 "No space left on device",
    IllegalSeek "ESPIPE" 29 29 "Illegal seek",
    ReadOnly "EROFS" 30 30 "Read-only file system",
    BrokenPipe "EPIPE" 32 32 "Broken pipe",
    NameTooLong "ENAMETOOLONG" 36 63 "File name too long",
    NotEmpty "ENOTEMPTY" 39 66 "Directory not empty",
    Loop "ELOOP" 40 62 "Too many levels of symbolic links",
    NotUtf8 "EILSEQ" 84 92 "Invalid or incomplete multibyte or wide character",
    Unsupported "ENOTSUP" 95 45 "Operation not supported",
    TimedOut "ETIMEDOUT" 110 60 "Connection timed out",
    Unreachable "EHOSTUNREACH" 113 65 "No route to host",
    Stale "ESTALE" 116 70 "Stale file handle",
    Quota "EDQUOT" 122 69 "Disk quota exceeded",
    Cancelled "ECANCELED" 125 89 "Operation canceled",
    KeyRejected "EKEYREJECTED" 129 80 "Key was rejected by service",
}

impl Errno {
    /// This errno with a cause that says more than its usual text.
    pub fn because(self, cause: impl fmt::Display) -> Error {
        Error { errno: self, cause: Some(cause.to_string().into()), retry_millis: 0 }
    }
}

/// The cause of the `ENOENT` for a link that leads into `/dev`. Only a script has devices, so its
/// runtime then follows the link itself.
pub const LINK_TO_DEVICE: &str = "No such file or directory (a link leads into /dev)";

/// A failed operation. It prints as its cause, or else as `strerror` would.
///
/// The message leaves out the path that was asked for: the caller knows how the user spelled it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    errno: Errno,
    cause: Option<Box<str>>,
    retry_millis: u32,
}

impl Error {
    /// What kind of failure this is.
    pub fn errno(&self) -> Errno {
        self.errno
    }

    /// Whether the path names nothing: `ENOENT`, or `ENOTDIR` on the way to it.
    pub fn is_absent(&self) -> bool {
        matches!(self.errno, Errno::NotFound | Errno::NotADirectory)
    }

    /// Whether its cause is [`LINK_TO_DEVICE`].
    pub fn is_link_to_device(&self) -> bool {
        self.cause.as_deref().is_some_and(|cause| cause.ends_with(LINK_TO_DEVICE))
    }

    /// The same error, with `subject: ` in front of its message.
    #[must_use]
    pub fn about(&self, subject: impl fmt::Display) -> Self {
        Self {
            retry_millis: self.retry_millis,
            ..self.errno.because(format_args!("{subject}: {self}"))
        }
    }

    /// The same error, for a call that did nothing and may succeed after `delay`.
    #[must_use]
    pub fn retry_after(self, delay: Duration) -> Self {
        Self {
            retry_millis: delay.as_micros().div_ceil(1000).try_into().unwrap_or(u32::MAX),
            ..self
        }
    }

    /// How long to wait before trying again, if that is known.
    pub fn retry_delay(&self) -> Option<Duration> {
        (self.retry_millis > 0).then(|| Duration::from_millis(self.retry_millis.into()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.cause.as_deref().unwrap_or(self.errno.text()))
    }
}

impl std::error::Error for Error {}

impl From<Errno> for Error {
    fn from(errno: Errno) -> Self {
        Self { errno, cause: None, retry_millis: 0 }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind as K;
        let error = match error.downcast::<Self>() {
            Ok(ours) => return ours,
            Err(other) => other,
        };
        if let Some(errno) = error.raw_os_error().and_then(Errno::from_os) {
            return errno.into();
        }
        let errno = match error.kind() {
            K::NotFound => Errno::NotFound,
            K::PermissionDenied => Errno::AccessDenied,
            K::AlreadyExists => Errno::Exists,
            K::NotADirectory => Errno::NotADirectory,
            K::IsADirectory => Errno::IsADirectory,
            K::DirectoryNotEmpty => Errno::NotEmpty,
            K::ReadOnlyFilesystem => Errno::ReadOnly,
            K::StorageFull => Errno::NoSpace,
            K::BrokenPipe => Errno::BrokenPipe,
            K::InvalidInput => Errno::Invalid,
            K::TimedOut => Errno::TimedOut,
            _ => Errno::Io,
        };
        errno.because(error)
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn survives_a_trip_through_io_error() {
        let error = Errno::Stale.because("changed while it was read");
        assert_eq!(Error::from(io::Error::from(error.clone())), error);
    }

    #[test]
    fn prints_as_strerror_without_a_cause() {
        let error = Error::from(Errno::NotFound);
        assert_eq!(error.about("/a").to_string(), "/a: No such file or directory");
    }
}
