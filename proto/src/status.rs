//! Errors as gRPC statuses, with the errno in an `ErrorInfo`.

use std::{collections::HashMap, time::Duration};

use mirage_types::{Errno, Error};
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::v1;

const DOMAIN: &str = "mirage";

/// A status travels in a header, and peers commonly refuse more than 8 KiB of those.
const MAX_TEXT: usize = 1024;

/// Somebody has to free space before a quota allows more, so an early retry is of no use.
const QUOTA_DELAY: Duration = Duration::from_secs(60);

fn code_of(errno: Errno) -> Code {
    use Errno as E;
    match errno {
        E::NotFound => Code::NotFound,
        E::Exists => Code::AlreadyExists,
        E::NotPermitted | E::AccessDenied | E::ReadOnly => Code::PermissionDenied,
        E::KeyRejected => Code::Unauthenticated,
        E::Invalid | E::NameTooLong | E::NotUtf8 | E::TooBig => Code::InvalidArgument,
        E::Again | E::TooManyFiles | E::FileTooLarge | E::NoSpace | E::Quota => {
            Code::ResourceExhausted
        }
        E::Unsupported => Code::Unimplemented,
        E::TimedOut => Code::DeadlineExceeded,
        E::Unreachable => Code::Unavailable,
        E::Stale => Code::Aborted,
        E::Cancelled => Code::Cancelled,
        E::Io => Code::Internal,
        _ => Code::FailedPrecondition,
    }
}

/// The status that reports `error`.
pub fn to_status(error: Error) -> Status {
    let mut text = error.to_string();
    if text.len() > MAX_TEXT {
        text.replace_range(text.floor_char_boundary(MAX_TEXT).., "…");
    }
    let mut details = ErrorDetails::with_error_info(error.errno().name(), DOMAIN, HashMap::new());
    if let Some(delay) = error.retry_delay() {
        details.set_retry_info(Some(delay));
    } else if error.errno() == Errno::Quota {
        details.set_retry_info(Some(QUOTA_DELAY));
    }
    Status::with_error_details(code_of(error.errno()), text, details)
}

/// The error that `status` reports. One that Mirage did not send gets the nearest errno.
pub fn from_status(status: &Status) -> Error {
    if let Some(info) = status.get_details_error_info()
        && info.domain == DOMAIN
    {
        let delay = status.get_details_retry_info().and_then(|retry| retry.retry_delay);
        return named(&info.reason, status.message()).retry_after(delay.unwrap_or_default());
    }
    let errno = match status.code() {
        Code::Unavailable | Code::Unknown => Errno::Unreachable,
        Code::DeadlineExceeded => Errno::TimedOut,
        Code::Cancelled => Errno::Cancelled,
        Code::Unimplemented => Errno::Unsupported,
        Code::Unauthenticated => Errno::KeyRejected,
        Code::PermissionDenied => Errno::AccessDenied,
        Code::OutOfRange => Errno::TooBig,
        _ => Errno::Io,
    };
    let first: &dyn std::error::Error = status;
    match std::iter::successors(first.source(), |cause| cause.source()).last() {
        Some(cause) => errno.because(cause),
        None => errno.because(status.message()),
    }
}

fn named(errno: &str, message: &str) -> Error {
    let errno = Errno::from_name(errno).unwrap_or(Errno::Io);
    if message == errno.text() { errno.into() } else { errno.because(message) }
}

impl From<Error> for v1::Failure {
    fn from(error: Error) -> Self {
        Self { errno: error.errno().name().to_owned(), message: error.to_string() }
    }
}

impl From<v1::Failure> for Error {
    fn from(failure: v1::Failure) -> Self {
        named(&failure.errno, &failure.message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_survives_the_wire() {
        for error in [
            Errno::NotEmpty.into(),
            Errno::Stale.because("moved on"),
            Errno::Again.because("busy").retry_after(Duration::from_millis(250)),
        ] {
            assert_eq!(from_status(&to_status(error.clone())), error);
        }
    }

    #[test]
    fn a_long_message_is_cut_and_says_so() {
        let status = to_status(Errno::Invalid.because("é".repeat(5000)));
        assert_eq!(status.message(), "é".repeat(512) + "…");
    }
}
