//! OpenDAL's errors, as errnos with one line. Its own text would show URLs, which may hold a token.

use std::error::Error as _;

use mirage_types::{Errno, Error};
use opendal::ErrorKind;

use crate::{
    remote::{causes, one_line},
    source::changed,
};

/// An error of ours, to be found again once OpenDAL has passed it on.
pub(super) fn through(error: Error) -> opendal::Error {
    opendal::Error::new(ErrorKind::Unexpected, "the request failed").set_source(error)
}

pub(super) fn failure(error: opendal::Error) -> Error {
    let mut below = std::iter::successors(error.source(), |&cause| cause.source());
    if let Some(ours) = below.find_map(|cause| cause.downcast_ref::<Error>()) {
        return ours.clone();
    }
    let cause = error.source().and_then(|cause| causes(cause).pop());
    let text = cause.map_or(error.message().to_owned(), |it| format!("{}: {it}", error.message()));
    let errno = match error.kind() {
        ErrorKind::NotFound => return Errno::NotFound.into(),
        ErrorKind::ConditionNotMatch | ErrorKind::RangeNotSatisfied => return changed(),
        ErrorKind::PermissionDenied => Errno::AccessDenied,
        ErrorKind::ConfigInvalid => Errno::Invalid,
        ErrorKind::Unsupported => Errno::Unsupported,
        ErrorKind::RateLimited | ErrorKind::Conflict => Errno::Again,
        _ => Errno::Io,
    };
    errno.because(one_line(&text))
}
