//! Reads the values of flags, with GNU's messages.

use mirage_format::{SizeError, Spec, parse_integer, parse_size, quote_value};
use mirage_runtime::{Error, Result};

/// The error `what: ‘text’`.
pub(crate) fn invalid(what: &str, text: &[u8]) -> Error {
    Error::fatal(format_args!("{what}: {}", quote_value(text)))
}

/// A whole decimal number that is not negative. One that is too large becomes the largest.
pub(crate) fn decimal(text: &[u8]) -> Option<u64> {
    let number = parse_integer(text, 10);
    (number.length > 0 && number.length == text.len() && !number.negative)
        .then(|| number.magnitude.unwrap_or(u64::MAX))
}

/// A decimal number of at least `least`. `what` starts the message for anything else.
pub(crate) fn count(text: &[u8], least: u64, what: &str) -> Result<u64> {
    Some(decimal(text).ok_or_else(|| invalid(what, text))?)
        .filter(|&value| value >= least)
        .ok_or_else(|| out_of_range(what, text))
}

/// The error for a number that is too small or too large.
pub(crate) fn out_of_range(what: &str, text: &[u8]) -> Error {
    Error::fatal(format_args!("{}: Numerical result out of range", invalid(what, text)))
}

/// A decimal number that may be negative.
pub(crate) fn signed(text: &[u8], what: &str) -> Result<i64> {
    let number = parse_integer(text, 10);
    let value = number.signed().ok().filter(|_| number.length > 0 && number.length == text.len());
    value.ok_or_else(|| invalid(what, text))
}

/// A number that may have a suffix such as `K` or `MB`.
pub(crate) fn size(text: &[u8], what: &str) -> Result<u64> {
    parse_size(text).map_err(|error| match error {
        SizeError::Invalid => invalid(what, text),
        SizeError::TooLarge => Error::fatal(format_args!("{}: {error}", invalid(what, text))),
    })
}

/// The choice that `text` names or abbreviates. Several names may stand for one choice.
pub(crate) fn choice<T: Copy + PartialEq>(
    flag: &str,
    text: &[u8],
    choices: &[(&str, T)],
) -> Result<T> {
    let near: Vec<_> =
        choices.iter().filter(|(name, _)| name.as_bytes().starts_with(text)).collect();
    match (near.iter().find(|(name, _)| name.len() == text.len()), near.as_slice()) {
        (Some((_, value)), _) => Ok(*value),
        (None, [(_, value), others @ ..]) if others.iter().all(|other| other.1 == *value) => {
            Ok(*value)
        }
        _ => {
            let fault = if near.is_empty() { "invalid" } else { "ambiguous" };
            let names: String = choices.iter().map(|(name, _)| format!("\n  - ‘{name}’")).collect();
            Err(Error::fatal(format_args!(
                "{fault} argument {} for ‘{flag}’\nValid arguments are:{names}",
                quote_value(text)
            )))
        }
    }
}

/// The byte that ends a line, given whether `-z` was.
pub(crate) fn line_end(zero: bool) -> u8 {
    if zero { 0 } else { b'\n' }
}

/// Whether a byte parts fields where no separator is given. A newline can, under `-z`.
#[inline]
pub(crate) fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n')
}

/// Splits off the longest start of `text` whose bytes all pass `test`.
#[inline]
pub(crate) fn split_while(text: &[u8], test: impl Fn(u8) -> bool) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|&byte| !test(byte)).unwrap_or(text.len()))
}

/// Writes `number` on the right of `width` columns.
#[inline]
pub(crate) fn right_aligned(out: &mut Vec<u8>, number: u64, width: usize) {
    let mut digits = itoa::Buffer::new();
    let digits = digits.format(number).as_bytes();
    out.resize(out.len() + width.saturating_sub(digits.len()), b' ');
    out.extend_from_slice(digits);
}

/// Splits a printf format around its only conversion, whose letter must be one of `letters`.
pub(crate) fn one_conversion(text: &[u8], letters: &[u8]) -> Result<(Vec<u8>, Spec, Vec<u8>)> {
    let fault = |what: &str| Error::fatal(format_args!("format {} {what}", quote_value(text)));
    let mut before = Vec::new();
    let mut found = None;
    let mut after = Vec::new();
    let mut rest = text;
    while let Some(&byte) = rest.split_off_first() {
        if byte != b'%' || rest.starts_with(b"%") {
            rest = &rest[usize::from(byte == b'%')..];
            if found.is_some() { &mut after } else { &mut before }.push(byte);
            continue;
        }
        let (spec, length) = Spec::parse(rest);
        match if spec.star_width || spec.star_precision { Some(b'*') } else { spec.conversion } {
            _ if found.is_some() => return Err(fault("has too many % directives")),
            None => return Err(fault("ends in %")),
            Some(letter) if letters.contains(&letter) => found = Some(spec),
            Some(other) => {
                return Err(fault(&format!("has unknown %{} directive", char::from(other))));
            }
        }
        rest = &rest[length..];
    }
    Ok((before, found.ok_or_else(|| fault("has no % directive"))?, after))
}
