//! Lists of positions, such as `1,3-5,8-`.

use std::ops::Range;

use bstr::ByteSlice;
use mirage_format::quote_value;
use mirage_runtime::{Error, Result};

use super::values::{decimal, list_items, split_digits};

/// What a list counts. It only changes the messages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Counted {
    Fields,
    Bytes,
}

/// Reads one position, which counts from 1.
fn parse_position(text: &[u8], counted: Counted) -> Result<usize> {
    let (value, range, plural) = match counted {
        Counted::Fields => ("field value", "field", "fields"),
        Counted::Bytes => {
            ("byte/character position", "byte or character", "byte/character positions")
        }
    };
    let (digits, rest) = split_digits(text);
    let message = match (decimal(digits), rest) {
        (_, [b'-', ..]) => format!("invalid {range} range"),
        (_, [_, ..]) => format!("invalid {value} {}", quote_value(rest)),
        (Some(u64::MAX), []) => format!("{value} {} is too large", quote_value(text)),
        (None | Some(0), []) => format!("{plural} are numbered from 1"),
        (Some(number), []) => return Ok(number as usize),
    };
    Err(Error::fatal(message))
}

/// Reads `N`, `N-`, `-M` or `N-M` as a range from 0.
fn parse_range(item: &[u8], counted: Counted) -> Result<Range<usize>> {
    if item == b"-" {
        return Err(Error::fatal("invalid range with no endpoint: -"));
    }
    let (first, last) = match item.split_once_str("-").unwrap_or((item, item)) {
        (b"", last) => (1, parse_position(last, counted)?),
        (first, b"") => (parse_position(first, counted)?, usize::MAX),
        (first, last) => (parse_position(first, counted)?, parse_position(last, counted)?),
    };
    if last < first {
        return Err(Error::fatal("invalid decreasing range"));
    }
    Ok(first - 1..last)
}

/// Reads a list as ranges from 0, sorted, with those that overlap joined.
pub(super) fn parse_list(text: &[u8], counted: Counted) -> Result<Vec<Range<usize>>> {
    let mut ranges = Vec::new();
    for item in list_items(text) {
        ranges.push(parse_range(item, counted)?);
    }
    ranges.sort_by_key(|range| range.start);
    let mut joined: Vec<Range<usize>> = Vec::new();
    for range in ranges {
        match joined.last_mut() {
            Some(last) if range.start < last.end => last.end = last.end.max(range.end),
            _ => joined.push(range),
        }
    }
    Ok(joined)
}

/// The positions that `ranges` leave out.
pub(super) fn complement(ranges: &[Range<usize>]) -> Vec<Range<usize>> {
    let mut gaps = Vec::new();
    let mut start = 0;
    for range in ranges {
        if start < range.start {
            gaps.push(start..range.start);
        }
        start = range.end;
    }
    if start < usize::MAX {
        gaps.push(start..usize::MAX);
    }
    gaps
}
