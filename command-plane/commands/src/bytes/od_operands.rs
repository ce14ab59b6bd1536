//! The operands of `od`, of which the last may be an offset, as in its oldest versions.

use bstr::ByteSlice;
use mirage_runtime::{Args, Error, Result};

use super::od::Opt;
use crate::text::operands::at_most;

/// With any of these, every operand is a file, unless `--traditional` is given too.
const MODERN_FLAGS: &[Opt] =
    &[Opt::Radix, Opt::Skip, Opt::Length, Opt::Strings, Opt::Format, Opt::Duplicates, Opt::Width];

pub(super) struct Operands<'a> {
    pub names: Vec<&'a [u8]>,
    pub offset: Option<u64>,
    /// A second address that is shown for the first byte, and counts up from there.
    pub label: Option<u64>,
}

/// Reads a number that is octal, unless `0x` comes before it or `.` after it. `b` and `B` are blocks.
fn parse_offset(word: &[u8]) -> Option<u64> {
    let text = word.to_str().ok()?;
    let text = text.strip_prefix('+').unwrap_or(text);
    if let Some(digits) = text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        return u64::from_str_radix(digits, 16).ok();
    }
    let (number, unit) = match text.as_bytes().last()? {
        b'b' => (&text[..text.len() - 1], 512),
        b'B' => (&text[..text.len() - 1], 1024),
        _ => (text, 1),
    };
    let count = match number.strip_suffix('.') {
        Some(digits) => digits.parse(),
        None => u64::from_str_radix(number, 8),
    };
    count.ok()?.checked_mul(unit)
}

/// Takes the last word if it is an offset.
fn pop_offset(words: &mut Vec<&[u8]>) -> Option<u64> {
    let offset = parse_offset(words.last()?)?;
    words.pop();
    Some(offset)
}

impl<'a> Operands<'a> {
    pub fn new(args: &'a Args<Opt>) -> Result<Self> {
        let mut names = args.operands();
        let mut offset = None;
        let mut label = None;
        if args.has(Opt::Traditional) {
            offset = pop_offset(&mut names);
            if offset.is_some()
                && let Some(earlier) = pop_offset(&mut names)
            {
                label = offset;
                offset = Some(earlier);
            }
            at_most(&names, 1).map_err(|error| {
                Error::fatal(format!("{error}: compatibility mode supports at most one file"))
            })?;
        } else if args.last_of(MODERN_FLAGS).is_none() && matches!(names[..], [[b'+', ..]] | [_, _])
        {
            offset = pop_offset(&mut names);
        }
        if names.is_empty() {
            names.push(b"-");
        }
        Ok(Self { names, offset, label })
    }
}
