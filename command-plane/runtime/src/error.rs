//! Why a command ends early.

use std::{fmt, io};

use mirage_types::Errno;

use crate::{Limit, Stop};

/// The result of anything that a command does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a command, or one step of it, failed.
///
/// Only [`Error::File`] is about one operand and may be reported before carrying on; see
/// [`Context::attempt`](crate::Context::attempt). The others end the command, and must be passed up.
#[derive(Clone, Debug)]
pub enum Error {
    /// A file could not be opened, read or changed.
    File(mirage_types::Error),
    /// Output could not be written. A broken pipe ends the command quietly, with status 141.
    Write(mirage_types::Error),
    /// The script, or this part of it, must stop.
    Stop(Stop),
    /// The command cannot go on: it prints `name: message` and exits with its `failure` status.
    Fatal(Box<str>),
    /// The command has said what it had to, and exits with this status.
    Exit(u8),
}

impl Error {
    /// A failure that ends the command with this message.
    pub fn fatal(message: impl fmt::Display) -> Self {
        Self::Fatal(message.to_string().into())
    }

    /// The errno of a failed file operation.
    pub fn errno(&self) -> Option<Errno> {
        match self {
            Self::File(error) => Some(error.errno()),
            _ => None,
        }
    }

    /// Makes a file error fatal, as `subject: cause`. Other errors pass unchanged.
    #[must_use]
    pub fn about(self, subject: impl fmt::Display) -> Self {
        match self {
            Self::File(error) => Self::fatal(error.about(subject)),
            other => other,
        }
    }

    /// What it is to the caller of an RPC that runs no script.
    pub fn for_caller(self) -> mirage_types::Error {
        match self {
            Self::File(error) | Self::Write(error) => error,
            Self::Stop(Stop::Limit(Limit::Timeout, _)) => Errno::TimedOut.because(self),
            Self::Stop(Stop::Limit(Limit::ProcessMemory | Limit::ProcessThreads, _)) => {
                Errno::Again.because(self)
            }
            Self::Stop(Stop::Limit(..)) => Errno::FileTooLarge.because(self),
            _ => Errno::Io.because(self),
        }
    }

    /// Whether the reader of the output has gone.
    pub fn is_broken_pipe(&self) -> bool {
        matches!(self, Self::Write(error) if error.errno() == Errno::BrokenPipe)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(error) => error.fmt(f),
            Self::Write(error) => write!(f, "write error: {error}"),
            Self::Stop(stop) => stop.fmt(f),
            Self::Fatal(message) => f.write_str(message),
            Self::Exit(status) => write!(f, "exit status {status}"),
        }
    }
}

impl std::error::Error for Error {}

impl From<mirage_types::Error> for Error {
    fn from(error: mirage_types::Error) -> Self {
        Self::File(error)
    }
}

impl From<Errno> for Error {
    fn from(errno: Errno) -> Self {
        Self::File(errno.into())
    }
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

/// Gets back an error of ours that went through a library's `Read` or `Write`. The library's own
/// errors, such as corrupt data, become [`Error::File`].
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast::<Self>().unwrap_or_else(|other| Self::File(other.into()))
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}
