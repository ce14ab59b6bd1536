//! Reads numbers from text, and writes those that need no format.

/// Every power of ten that has at most as many digits as [`decimal`] adds up exactly.
const TENS: [f64; 16] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

fn trim_start(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|byte| matches!(byte, b' ' | b'\t'..=b'\r')).count()..]
}

/// The unsigned decimal number that `text` starts with, and its length.
#[inline]
pub(crate) fn decimal(text: &[u8]) -> Option<(f64, usize)> {
    let mut end = 0;
    let mut mantissa = 0u64;
    let mut point = None;
    while let Some(&byte) = text.get(end) {
        match byte {
            b'0'..=b'9' => mantissa = mantissa.wrapping_mul(10).wrapping_add((byte - b'0').into()),
            b'.' if point.is_none() => point = Some(end),
            _ => break,
        }
        end += 1;
    }
    let digits = end - usize::from(point.is_some());
    if digits == 0 {
        return None;
    }
    let exponent_mark_length = match &text[end..] {
        [b'e' | b'E', b'0'..=b'9', ..] => 1,
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => 2,
        // Both operands are exact, so the quotient is rounded correctly.
        _ if digits < TENS.len() => {
            let value = mantissa as i64 as f64;
            let Some(point) = point else { return Some((value, end)) };
            return Some((value / TENS[digits - point], end));
        }
        _ => 0,
    };
    end += exponent_mark_length;
    end += text[end..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    Some((str::from_utf8(&text[..end]).ok()?.parse().ok()?, end))
}

/// The number that `text` starts with, and what follows it.
#[inline]
fn leading(text: &[u8]) -> Option<(f64, &[u8])> {
    let (sign, unsigned) = match trim_start(text) {
        [b'-', rest @ ..] => (-1.0, rest),
        [b'+', rest @ ..] => (1.0, rest),
        bare => {
            let (value, length) = decimal(bare)?;
            return Some((value, &bare[length..]));
        }
    };
    let (value, length) = decimal(unsigned).or_else(|| not_finite(unsigned))?;
    Some((value.copysign(sign), &unsigned[length..]))
}

/// `inf` or `nan`, and its length. They count as numbers only after a sign.
fn not_finite(text: &[u8]) -> Option<(f64, usize)> {
    let word = text.trim_ascii_end();
    if word.eq_ignore_ascii_case(b"inf") {
        Some((f64::INFINITY, word.len()))
    } else if word.eq_ignore_ascii_case(b"nan") {
        Some((f64::NAN, word.len()))
    } else {
        None
    }
}

/// The value of a string: that of the number that it starts with, or 0.
#[inline]
pub(crate) fn prefix(text: &[u8]) -> f64 {
    leading(text).map_or(0.0, |(value, _)| value)
}

/// The value of a string that is a number and nothing else but blanks.
#[inline]
pub(crate) fn whole(text: &[u8]) -> Option<f64> {
    let (value, rest) = leading(text)?;
    if trim_start(rest).is_empty() { Some(value) } else { None }
}

/// The number that `text` starts with, read as in a program, where it may be octal or hexadecimal.
/// The length is 0 if it does not start with a digit or a point.
pub(crate) fn literal(text: &[u8]) -> (f64, usize) {
    if let [b'0', b'x' | b'X', digit, ..] = text
        && digit.is_ascii_hexdigit()
    {
        let (value, length) = in_radix(&text[2..], 16);
        return (value, 2 + length);
    }
    let (value, length) = decimal(text).unwrap_or_default();
    let (octal, octal_length) = in_radix(text, 8);
    if text.starts_with(b"0") && octal_length == length {
        return (octal, length);
    }
    (value, length)
}

/// The value of the digits that `text` starts with, and how many they are.
fn in_radix(text: &[u8], radix: u32) -> (f64, usize) {
    let mut value = 0.0;
    let mut length = 0;
    for &byte in text {
        let Some(digit) = char::from(byte).to_digit(radix) else { break };
        value = value * f64::from(radix) + f64::from(digit);
        length += 1;
    }
    (value, length)
}

/// `number` as an integer, if it is one that fits.
#[inline]
pub(crate) fn integer(number: f64) -> Option<i64> {
    let integer = number as i64;
    (integer as f64 == number && integer != i64::MAX).then_some(integer)
}

/// Writes `number` if it is whole or not finite, and says whether it was.
#[inline]
pub(crate) fn write_plain(number: f64, out: &mut Vec<u8>) -> bool {
    if let Some(integer) = integer(number) {
        out.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes());
    } else if !number.is_finite() {
        out.push(if number.is_sign_negative() { b'-' } else { b'+' });
        out.extend_from_slice(if number.is_nan() { b"nan" } else { b"inf" });
    } else if number.abs() >= i64::MAX as f64 {
        out.extend_from_slice(format!("{number:.0}").as_bytes());
    } else {
        return false;
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_path_rounds_as_the_library_does() {
        for text in ["0.1", "2.675", "123456789.012345", "9007199254740993", "1e22", ".5e-3", "5."]
        {
            assert_eq!(whole(text.as_bytes()), text.parse().ok(), "{text}");
        }
    }

    #[test]
    fn only_a_whole_decimal_looks_like_a_number() {
        assert_eq!(whole(b" -3 \n"), Some(-3.0));
        for text in ["", ".", "+", "1e", "0x1A", "inf", "3 4"] {
            assert_eq!(whole(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn a_literal_with_an_eight_is_not_octal() {
        assert_eq!([b"017", b"018", b"0xf"].map(|text| literal(text).0), [15.0, 18.0, 15.0]);
    }
}
