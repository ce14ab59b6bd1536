//! The ways in which control leaves a command early.

use mirage_runtime::{Error, Stop};

pub(crate) type Run<T> = Result<T, Flow>;

/// A jump out of the running command. Any message has been printed already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    /// A builtin, a redirection or an assignment failed with this status.
    Fail(u8),
    /// Leaves this many loops, with this status.
    Break(usize, u8),
    Continue(usize),
    Return(u8),
    Exit(u8),
    /// Gives up the rest of the line that the nearest `eval`, `source` or script is running.
    Discard,
    /// Gives up the line of the outermost script, or all of a `-c` script.
    Reset,
    /// An error that ends the shell, such as an unset variable under `set -u`.
    Fatal,
    Stop(Stop),
}

impl Flow {
    /// Turns a plain failure into the jump that it causes where it happened.
    pub fn or_if_failed(self, jump: Self) -> Self {
        if matches!(self, Self::Fail(_)) { jump } else { self }
    }

    /// The status of a `return`. Any other jump goes on.
    pub fn into_return(self) -> Run<u8> {
        if let Self::Return(status) = self { Ok(status) } else { Err(self) }
    }

    /// The status of a plain failure. Any other jump goes on.
    pub fn into_status(self) -> Run<u8> {
        if let Self::Fail(status) = self { Ok(status) } else { Err(self) }
    }
}

impl From<Stop> for Flow {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

/// The result of a file operation whose failure only means "no".
pub(crate) fn possible<T>(result: Result<T, Error>) -> Run<Option<T>> {
    match result {
        Err(Error::Stop(why)) => Err(why.into()),
        other => Ok(other.ok()),
    }
}
