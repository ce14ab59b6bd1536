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
        let exact = self.magnitude.and_then(|magnitude| match self.negative {
            true => 0i64.checked_sub_unsigned(magnitude),
            false => magnitude.try_into().ok(),
        });
        exact.ok_or(if self.negative { i64::MIN } else { i64::MAX })
    }

    /// What `strtoumax` gives: a negative number wraps. The error is the largest value.
    pub fn unsigned(self) -> Result<u64, u64> {
        let wrap =
            |magnitude: u64| if self.negative { magnitude.wrapping_neg() } else { magnitude };
        self.magnitude.map(wrap).ok_or(u64::MAX)
    }
}

/// Skips white space and a sign, and says whether that was a minus.
fn signed(text: &[u8]) -> (bool, &[u8]) {
    match &text[text.iter().take_while(|byte| matches!(byte, b' ' | b'\t'..=b'\r')).count()..] {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        rest => (false, rest),
    }
}

fn digits(text: &[u8], radix: u32) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|&&byte| char::from(byte).is_digit(radix)).count())
}

/// Reads an integer in `radix`, up to 36. With 0, `0x` means hexadecimal and `0` octal.
pub fn parse_integer(text: &[u8], radix: u32) -> Integer {
    let (negative, rest) = signed(text);
    let (radix, rest) = match (radix, rest) {
        (0 | 16, [b'0', b'x' | b'X', next, ..]) if next.is_ascii_hexdigit() => (16, &rest[2..]),
        (0, [b'0', ..]) => (8, rest),
        (0, _) => (10, rest),
        _ => (radix.clamp(2, 36), rest),
    };
    let (found, rest) = digits(rest, radix);
    let magnitude = found.iter().try_fold(0u64, |value, &digit| {
        value.checked_mul(radix.into())?.checked_add(char::from(digit).to_digit(radix)?.into())
    });
    Integer {
        negative,
        magnitude,
        length: if found.is_empty() { 0 } else { text.len() - rest.len() },
    }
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

fn finite(text: &[u8], radix: u32, marker: u8) -> Option<(Literal<'_>, &[u8])> {
    let (whole, rest) = digits(text, radix);
    let (fraction, mut rest) =
        rest.strip_prefix(b".").map_or((&[][..], rest), |r| digits(r, radix));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut exponent = 0;
    if let [letter, b'+' | b'-' | b'0'..=b'9', ..] = rest
        && letter.to_ascii_lowercase() == marker
        && let found @ Integer { length: 1.., .. } = parse_integer(&rest[1..], 10)
    {
        exponent = found.signed().unwrap_or_else(|nearest| nearest).clamp(-(1 << 40), 1 << 40);
        rest = &rest[1 + found.length..];
    }
    let text = &text[..text.len() - rest.len()];
    Some((Literal::Finite { radix, whole, fraction, exponent, text }, rest))
}

/// The float at the start of `text`: whether it is negative, its form, and its length.
pub(super) fn scan(text: &[u8]) -> Option<(bool, Literal<'_>, usize)> {
    let (negative, rest) = signed(text);
    let word = |word: &[u8]| {
        rest.split_at_checked(word.len()).filter(|(head, _)| head.eq_ignore_ascii_case(word))
    };
    let (literal, rest) = word(b"0x")
        .and_then(|(_, rest)| finite(rest, 16, b'p'))
        .or_else(|| finite(rest, 10, b'e'))
        .or_else(|| word(b"infinity").or(word(b"inf")).map(|(_, rest)| (Literal::Infinity, rest)))
        .or_else(|| word(b"nan").map(|(_, rest)| (Literal::NotANumber, rest)))?;
    Some((negative, literal, text.len() - rest.len()))
}

/// Reads a float as `strtod` does, hexadecimal, `inf` and `nan` included, and says how many bytes it
/// took. Where there is none, both are 0.
pub fn parse_float(text: &[u8]) -> (f64, usize) {
    let Some((negative, literal, length)) = scan(text) else { return (0.0, 0) };
    let magnitude = match literal {
        Literal::Finite { radix: 10, text, .. } => {
            str::from_utf8(text).ok().and_then(|text| text.parse().ok()).unwrap_or(0.0)
        }
        other => Extended::from_literal(&other).to_f64(),
    };
    (if negative { -magnitude } else { magnitude }, length)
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
