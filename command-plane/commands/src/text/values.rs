//! Reads the values of flags, with GNU's messages.

use mirage_format::{SizeError, parse_integer, parse_size, quote_value};
use mirage_runtime::{Args, Error, FlagSet, Result};

/// The error `what: ‘text’`.
pub(crate) fn invalid(what: &str, text: &[u8]) -> Error {
    Error::fatal(format_args!("{what}: {}", quote_value(text)))
}

/// A whole decimal number that is not negative. One that is too large becomes the largest.
pub(crate) fn decimal(text: &[u8]) -> Option<u64> {
    let number = parse_integer(text, 10);
    if number.length == 0 || number.length < text.len() || number.negative {
        return None;
    }
    Some(number.magnitude.unwrap_or(u64::MAX))
}

/// A decimal number of at least `least`. `what` starts the message for anything else.
pub(crate) fn count(text: &[u8], least: u64, what: &str) -> Result<u64> {
    match decimal(text) {
        None => Err(invalid(what, text)),
        Some(value) if value < least => Err(out_of_range(what, text)),
        Some(value) => Ok(value),
    }
}

/// The error for a number that is too small or too large.
pub(crate) fn out_of_range(what: &str, text: &[u8]) -> Error {
    Error::fatal(format_args!("{}: Numerical result out of range", invalid(what, text)))
}

/// A decimal number that may be negative.
pub(crate) fn signed(text: &[u8], what: &str) -> Result<i64> {
    let number = parse_integer(text, 10);
    if number.length == 0 || number.length < text.len() {
        return Err(invalid(what, text));
    }
    number.signed().map_err(|_| invalid(what, text))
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
    let mut abbreviated = Vec::new();
    for &(name, value) in choices {
        if name.as_bytes() == text {
            return Ok(value);
        }
        if name.as_bytes().starts_with(text) {
            abbreviated.push(value);
        }
    }
    let fault = match abbreviated.split_first() {
        None => "invalid",
        Some((first, others)) if others.iter().all(|other| other == first) => return Ok(*first),
        Some(_) => "ambiguous",
    };
    let names: String = choices.iter().map(|(name, _)| format!("\n  - ‘{name}’")).collect();
    Err(Error::fatal(format_args!(
        "{fault} argument {} for ‘{flag}’\nValid arguments are:{names}",
        quote_value(text)
    )))
}

/// The value of a flag that may be repeated only with the same value. `clash` is the message if not.
pub(super) fn sole_value<'a, F: FlagSet>(
    args: &'a Args<F>,
    flag: F,
    clash: &str,
) -> Result<Option<&'a [u8]>> {
    let last = args.value(flag);
    if args.values(flag).any(|value| Some(value) != last) {
        return Err(Error::fatal(clash));
    }
    Ok(last)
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

/// Splits off the decimal digits at the start of `text`.
#[inline]
pub(super) fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    split_while(text, |byte| byte.is_ascii_digit())
}

/// `text` without the blanks at its start.
#[inline]
pub(super) fn skip_blanks(text: &[u8]) -> &[u8] {
    let (_, rest) = split_while(text, is_blank);
    rest
}

/// `text` without its first field and the blanks before that.
#[inline]
pub(super) fn skip_field(text: &[u8]) -> &[u8] {
    let (_, rest) = split_while(skip_blanks(text), |byte| !is_blank(byte));
    rest
}

/// The items of a list such as `1,2 3`.
pub(super) fn list_items(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|byte| b", \t".contains(byte))
}

/// Writes `number` on the right of `width` columns.
#[inline]
pub(crate) fn right_aligned(out: &mut Vec<u8>, number: u64, width: usize) {
    let mut digits = itoa::Buffer::new();
    let digits = digits.format(number).as_bytes();
    out.resize(out.len() + width.saturating_sub(digits.len()), b' ');
    out.extend_from_slice(digits);
}
