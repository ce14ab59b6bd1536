//! Lists of positions, such as `1,3-5,8-`.

use std::ops::Range;

use bstr::ByteSlice;
use mirage_format::quote_value;
use mirage_runtime::{Error, Result};

use super::values::decimal;

/// What a list counts. It only changes the messages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Counted {
    Fields,
    Bytes,
}

/// Reads a list as ranges from 0, sorted, with those that overlap joined.
pub(super) fn parse_list(text: &[u8], counted: Counted) -> Result<Vec<Range<usize>>> {
    let (value, range, all) = match counted {
        Counted::Fields => ("field value", "field", "fields"),
        Counted::Bytes => {
            ("byte/character position", "byte or character", "byte/character positions")
        }
    };
    let position = |text: &[u8]| {
        if let Some(at) = text.iter().position(|byte| !byte.is_ascii_digit()) {
            return Err(Error::fatal(match text[at] {
                b'-' => format!("invalid {range} range"),
                _ => format!("invalid {value} {}", quote_value(&text[at..])),
            }));
        }
        match decimal(text) {
            Some(u64::MAX) => {
                Err(Error::fatal(format!("{value} {} is too large", quote_value(text))))
            }
            None | Some(0) => Err(Error::fatal(format!("{all} are numbered from 1"))),
            Some(number) => Ok(number as usize),
        }
    };
    let mut ranges = Vec::new();
    for item in text.split(|byte| b", \t".contains(byte)) {
        let (first, last) = match item.split_once_str("-").unwrap_or((item, item)) {
            _ if item == b"-" => return Err(Error::fatal("invalid range with no endpoint: -")),
            (b"", last) => (1, position(last)?),
            (first, b"") => (position(first)?, usize::MAX),
            (first, last) => (position(first)?, position(last)?),
        };
        if last < first {
            return Err(Error::fatal("invalid decreasing range"));
        }
        ranges.push(first - 1..last);
    }
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    Ok(ranges)
}

/// The positions that `ranges` leave out.
pub(super) fn complement(ranges: &[Range<usize>]) -> Vec<Range<usize>> {
    let starts = [0].into_iter().chain(ranges.iter().map(|range| range.end));
    let ends = ranges.iter().map(|range| range.start).chain([usize::MAX]);
    starts.zip(ends).map(|(start, end)| start..end).filter(|range| !range.is_empty()).collect()
}
