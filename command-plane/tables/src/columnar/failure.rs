//! Errors and panics on their way out of the `parquet` crate.

use std::{
    cell::{Cell, RefCell},
    fmt,
    panic::{self, AssertUnwindSafe},
    sync::Once,
};

use mirage_runtime::{Error, Result};
use parquet::errors::ParquetError;

use crate::stored::unreadable;

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
    /// An error of ours that is passing through the crate, which keeps only its text.
    static PASSING: RefCell<Option<Error>> = const { RefCell::new(None) };
}

pub(super) fn corrupt(cause: impl fmt::Display) -> Error {
    unreadable(format_args!("corrupt Parquet file: {cause}"))
}

/// Hands an error to the crate, for [`guarded`] to get back.
pub(super) fn pass(error: Error) -> ParquetError {
    let text = error.to_string();
    PASSING.set(Some(error));
    ParquetError::General(text)
}

/// Runs a call into the crate, which panics on some corrupt files.
pub(super) fn guarded<T, E: fmt::Display>(call: impl FnOnce() -> Result<T, E>) -> Result<T> {
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_GUARDED.get() {
                report(info);
            }
        }));
    });
    let outer = IS_GUARDED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(call));
    IS_GUARDED.set(outer);
    match (result, PASSING.take()) {
        (_, Some(ours)) => Err(ours),
        (Ok(Ok(value)), None) => Ok(value),
        (Ok(Err(error)), None) => {
            let text = error.to_string().replace("Parquet argument error: ", "");
            Err(corrupt(text.trim_start_matches("Parquet error: ")))
        }
        (Err(_), None) => Err(corrupt("its values do not fit their description")),
    }
}

#[cfg(test)]
mod tests {
    use mirage_runtime::{Errno, Stop};

    use super::*;

    #[test]
    fn a_panic_is_an_error_about_the_file() {
        let outcome = guarded(|| Ok::<_, ParquetError>("x".parse::<u8>().unwrap()));
        assert_eq!(outcome.unwrap_err().errno(), Some(Errno::Io));
    }

    #[test]
    fn a_stop_stays_a_stop() {
        let outcome = guarded(|| Err::<(), _>(pass(Stop::Cancelled.into())));
        assert!(matches!(outcome, Err(Error::Stop(Stop::Cancelled))));
    }
}
