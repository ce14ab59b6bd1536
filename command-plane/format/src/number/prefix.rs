//! The longest number at the start of some text, as `strtol` and `strtod` find it.

use super::Extended;

/// What [`parse_integer`] found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Integer {
    /// Whether it had a minus sign.
    pub negative: bool,
    /// Its magnitude, or `None` if that does not fit.
    pub magnitude: Option<u64>,
    /// How many bytes it took. 0 means that there was no number.
    pub length: usize,
}

impl Integer {
    /// What `strtoimax` gives. The error is the nearest value, for a number out of range.
    pub fn signed(self) -> Result<i64, i64> {
        let nearest = if self.negative { i64::MIN } else { i64::MAX };
        let magnitude = self.magnitude.ok_or(nearest)?;
        if self.negative {
            0i64.checked_sub_unsigned(magnitude).ok_or(nearest)
        } else {
            i64::try_from(magnitude).map_err(|_| nearest)
        }
    }

    /// What `strtoumax` gives: a negative number wraps. The error is the largest value.
    pub fn unsigned(self) -> Result<u64, u64> {
        let magnitude = self.magnitude.ok_or(u64::MAX)?;
        Ok(if self.negative { magnitude.wrapping_neg() } else { magnitude })
    }
}

/// Skips white space and a sign, and says whether that was a minus.
fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    let spaces = text.iter().take_while(|byte| matches!(byte, b' ' | b'\t'..=b'\r')).count();
    match &text[spaces..] {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        rest => (false, rest),
    }
}

fn split_digits(text: &[u8], radix: u32) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|&&byte| char::from(byte).is_digit(radix)).count())
}

/// The value of `digits`, unless it is too large.
fn value_of(digits: &[u8], radix: u32) -> Option<u64> {
    let mut value = 0u64;
    for &digit in digits {
        let digit = char::from(digit).to_digit(radix)?;
        value = value.checked_mul(radix.into())?.checked_add(digit.into())?;
    }
    Some(value)
}

/// Reads an integer in `radix`, up to 36. With 0, `0x` means hexadecimal and `0` octal.
pub fn parse_integer(text: &[u8], radix: u32) -> Integer {
    let (negative, rest) = split_sign(text);
    let (radix, rest) = match (radix, rest) {
        (0 | 16, [b'0', b'x' | b'X', next, ..]) if next.is_ascii_hexdigit() => (16, &rest[2..]),
        (0, [b'0', ..]) => (8, rest),
        (0, _) => (10, rest),
        _ => (radix.clamp(2, 36), rest),
    };
    let (digits, rest) = split_digits(rest, radix);
    let length = if digits.is_empty() { 0 } else { text.len() - rest.len() };
    Integer { negative, magnitude: value_of(digits, radix), length }
}

/// A float without its sign, as it was written.
pub(super) enum Literal<'a> {
    /// `exponent` is a power of ten in radix 10, and of two in radix 16.
    Finite {
        radix: u32,
        whole: &'a [u8],
        fraction: &'a [u8],
        exponent: i64,
        text: &'a [u8],
    },
    Infinity,
    NotANumber,
}

/// The float at the start of some text.
pub(super) struct Float<'a> {
    pub(super) negative: bool,
    pub(super) literal: Literal<'a>,
    /// How many bytes it took, with the white space and the sign.
    pub(super) length: usize,
}

/// A written exponent is cut to this, so that sums with it cannot overflow.
const LARGEST_EXPONENT: i64 = 1 << 40;

/// Splits off digits with an optional point, and an exponent that starts with `exponent_letter`.
fn split_finite(text: &[u8], radix: u32, exponent_letter: u8) -> Option<(Literal<'_>, &[u8])> {
    let (whole, rest) = split_digits(text, radix);
    let (fraction, mut rest) = match rest {
        [b'.', after @ ..] => split_digits(after, radix),
        _ => (&[][..], rest),
    };
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut exponent = 0;
    if let [letter, b'+' | b'-' | b'0'..=b'9', ..] = rest
        && letter.to_ascii_lowercase() == exponent_letter
    {
        let written = parse_integer(&rest[1..], 10);
        if written.length > 0 {
            let value = written.signed().unwrap_or_else(|nearest| nearest);
            exponent = value.clamp(-LARGEST_EXPONENT, LARGEST_EXPONENT);
            rest = &rest[1 + written.length..];
        }
    }
    let text = &text[..text.len() - rest.len()];
    Some((Literal::Finite { radix, whole, fraction, exponent, text }, rest))
}

/// What follows `word`, if `text` starts with it in either case.
fn strip_word<'a>(text: &'a [u8], word: &[u8]) -> Option<&'a [u8]> {
    let (start, rest) = text.split_at_checked(word.len())?;
    start.eq_ignore_ascii_case(word).then_some(rest)
}

fn split_literal(text: &[u8]) -> Option<(Literal<'_>, &[u8])> {
    if let Some(digits) = strip_word(text, b"0x")
        && let Some(hexadecimal) = split_finite(digits, 16, b'p')
    {
        return Some(hexadecimal);
    }
    if let Some(decimal) = split_finite(text, 10, b'e') {
        return Some(decimal);
    }
    if let Some(rest) = strip_word(text, b"infinity").or(strip_word(text, b"inf")) {
        return Some((Literal::Infinity, rest));
    }
    let rest = strip_word(text, b"nan")?;
    Some((Literal::NotANumber, rest))
}

/// Finds the float at the start of `text`.
pub(super) fn scan(text: &[u8]) -> Option<Float<'_>> {
    let (negative, rest) = split_sign(text);
    let (literal, rest) = split_literal(rest)?;
    Some(Float { negative, literal, length: text.len() - rest.len() })
}

/// Reads a float as `strtod` does, hexadecimal, `inf` and `nan` included, and says how many bytes it
/// took. Where there is none, both are 0.
pub fn parse_float(text: &[u8]) -> (f64, usize) {
    let Some(float) = scan(text) else { return (0.0, 0) };
    let magnitude = match float.literal {
        Literal::Finite { radix: 10, text, .. } => {
            str::from_utf8(text).unwrap_or_default().parse().unwrap_or(0.0)
        }
        other => Extended::from_literal(&other).to_f64(),
    };
    let value = if float.negative { -magnitude } else { magnitude };
    (value, float.length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_follow_their_prefix_and_saturate() {
        assert_eq!(parse_integer(b" -0x1fz", 0).signed(), Ok(-31));
        assert_eq!(parse_integer(b"089", 0).length, 1);
        assert_eq!(parse_integer(b"0x", 0).length, 1);
        assert_eq!(parse_integer(b" +", 10).length, 0);
        assert_eq!(parse_integer(b"9223372036854775808", 10).signed(), Err(i64::MAX));
    }

    #[test]
    fn floats_take_the_longest_prefix() {
        assert_eq!(parse_float(b" 1.5e2x"), (150.0, 6));
        assert_eq!(parse_float(b"1e+"), (1.0, 1));
        assert_eq!(parse_float(b"-0x1.8p1"), (-3.0, 8));
        assert_eq!(parse_float(b"Infinite"), (f64::INFINITY, 3));
        assert_eq!(parse_float(b"."), (0.0, 0));
    }
}
