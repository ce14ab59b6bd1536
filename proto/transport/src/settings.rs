//! Reading flags and configuration files.

use std::{path::Path, time::Duration};

use mirage_types::{Errno, Error, Result};
use serde::de::DeserializeOwned;

/// Reads a count of bytes, such as `4096`, `256M` or `2GiB`. Every suffix is a power of 1024.
pub fn parse_size(text: &str) -> Result<u64> {
    size_of_text(text).ok_or_else(|| {
        Errno::Invalid.because("expected a number of bytes, with K, M, G or T after it if you like")
    })
}

fn size_of_text(text: &str) -> Option<u64> {
    let end_of_digits = text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len());
    let (digits, suffix) = text.split_at(end_of_digits);
    let count: u64 = digits.parse().ok()?;
    let suffix = suffix.trim().to_ascii_uppercase();
    let unit = suffix.strip_suffix("IB").or(suffix.strip_suffix('B')).unwrap_or(&suffix);
    let power = ["", "K", "M", "G", "T"].iter().position(|known| *known == unit)?;
    let size = count.checked_mul(1 << (10 * power))?;
    // Databases store sizes as signed numbers.
    i64::try_from(size).is_ok().then_some(size)
}

/// Reads a time in seconds, such as `30` or `0.5`.
pub fn parse_seconds(text: &str) -> Result<Duration> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.ok_or_else(|| Errno::Invalid.because("expected a number of seconds"))
}

/// Reads a YAML file. A mistake in it is one line that says where.
pub fn load_yaml<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let parse = || {
        let options = serde_saphyr::options! { with_snippet: false };
        serde_saphyr::from_str_with_options(&std::fs::read_to_string(path)?, options)
            .map_err(|error| Errno::Invalid.because(error))
    };
    parse().map_err(|error: Error| error.about(path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_the_usual_suffixes() {
        for (text, size) in
            [("0", 0), ("12", 12), ("1k", 1024), ("3 MB", 3 << 20), ("2GiB", 2 << 30)]
        {
            assert_eq!(parse_size(text), Ok(size), "{text}");
        }
        for text in ["", "M", "-1", "1.5G", "1X", "99999999999T"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}
