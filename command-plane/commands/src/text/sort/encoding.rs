//! Turns the text of a key into bytes that compare in the wanted order.
//!
//! No key's bytes are the start of another's, so several keys can follow one another.

use std::cmp::Ordering;

use mirage_format::Extended;

use crate::text::values::{skip_blanks, split_digits, split_while};

/// Reverses the order in which `bytes` compare.
#[inline]
pub(super) fn invert(bytes: &mut [u8]) {
    for byte in bytes {
        *byte = !*byte;
    }
}

/// Text ends with two NULs, so a NUL inside it is followed by 1.
#[inline]
pub(super) fn write_text(out: &mut Vec<u8>, mut text: &[u8]) {
    while let Some(nul) = memchr::memchr(0, text) {
        out.extend_from_slice(&text[..=nul]);
        out.push(1);
        text = &text[nul + 1..];
    }
    out.extend_from_slice(text);
    out.extend([0, 0]);
}

/// For `-g`: what is no number comes first, then NaN, then the numbers.
pub(super) fn write_float(out: &mut Vec<u8>, text: &[u8]) {
    let (value, length) = Extended::parse(text);
    if length == 0 {
        out.push(0);
    } else if value.is_nan() {
        out.extend([1, u8::from(value.is_sign_negative())]);
    } else {
        out.push(2);
        // With its sign bit flipped, a signed integer compares as its bytes do.
        out.extend((value.rank() ^ i128::MIN).to_be_bytes());
    }
}

/// For `-M`: what is no month comes first.
pub(super) fn write_month(out: &mut Vec<u8>, text: &[u8]) {
    let name = skip_blanks(text).get(..3).unwrap_or_default();
    let mut months = b"JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC".chunks(3);
    match months.position(|month| month.eq_ignore_ascii_case(name)) {
        Some(index) => out.push(index as u8 + 1),
        None => out.push(0),
    }
}

/// The first byte of zero. That of a positive number is greater, by the length of its whole part.
const ZERO: u8 = 0x80;
/// The first byte of a positive number whose length needs bytes of its own.
const LONG: u8 = 0xff;

/// A number of any length, without the zeros that do not count.
pub(super) struct Decimal<'a> {
    /// How it compares with zero.
    sign: Ordering,
    whole: &'a [u8],
    fraction: &'a [u8],
    /// The byte after it.
    unit: Option<u8>,
}

impl<'a> Decimal<'a> {
    #[inline]
    pub(super) fn read(text: &'a [u8]) -> Self {
        let (mut sign, text) = match skip_blanks(text) {
            [b'-', rest @ ..] => (Ordering::Less, rest),
            rest => (Ordering::Greater, rest),
        };
        let (_, text) = split_while(text, |byte| byte == b'0');
        let (whole, rest) = split_digits(text);
        let (mut fraction, rest) = match rest {
            [b'.', after @ ..] => split_digits(after),
            _ => (&[][..], rest),
        };
        while let [before @ .., b'0'] = fraction {
            fraction = before;
        }
        if whole.is_empty() && fraction.is_empty() {
            sign = Ordering::Equal;
        }
        Self { sign, whole, fraction, unit: rest.first().copied() }
    }

    /// For `-n`.
    #[inline]
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        if self.sign.is_eq() {
            out.push(ZERO);
            return;
        }
        let start = out.len();
        let length = self.whole.len();
        if length < usize::from(LONG - ZERO - 1) {
            out.push(ZERO + 1 + length as u8);
        } else {
            out.push(LONG);
            out.extend((length as u64).to_be_bytes());
        }
        out.extend_from_slice(self.whole);
        out.extend_from_slice(self.fraction);
        out.push(0);
        if self.sign.is_lt() {
            invert(&mut out[start..]);
        }
    }

    /// For `-h`, where the unit counts before the digits.
    pub(super) fn write_with_unit(&self, out: &mut Vec<u8>) {
        let power = match self.unit {
            Some(b'K' | b'k') => 1,
            Some(b'M') => 2,
            Some(b'G') => 3,
            Some(b'T') => 4,
            Some(b'P') => 5,
            Some(b'E') => 6,
            Some(b'Z') => 7,
            Some(b'Y') => 8,
            _ => 0,
        };
        out.push(match self.sign {
            Ordering::Less => ZERO - power,
            Ordering::Equal => ZERO,
            Ordering::Greater => ZERO + power,
        });
        self.write(out);
    }
}
