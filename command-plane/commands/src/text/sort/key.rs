//! One `-k`: where it is in a line, and bytes that compare as it should.

use std::hash::BuildHasher;

use mirage_format::{Extended, quote_value, version_key};
use mirage_runtime::{Error, Result};

use crate::text::values::{decimal, is_blank, split_while};

/// One end of a key. Both numbers count what comes before it.
#[derive(Clone, Copy, Default)]
struct Bound {
    fields: usize,
    bytes: usize,
    skip_blanks: bool,
}

/// A part of each line, and how it is compared.
#[derive(Clone, Default)]
pub(super) struct Key {
    start: Bound,
    /// With no `bytes`, the end of the field.
    end: Option<Bound>,
    /// One of `g`, `h`, `M`, `n`, `R` and `V`.
    method: Option<u8>,
    dictionary: bool,
    printable: bool,
    fold: bool,
    pub(super) reverse: bool,
}

fn skip_blanks(text: &[u8]) -> &[u8] {
    split_while(text, is_blank).1
}

/// What is left of `line` from the end of its field number `count`, which is at least 1.
#[inline]
fn after_fields(mut line: &[u8], count: usize, separator: Option<u8>) -> &[u8] {
    if let Some(separator) = separator {
        return memchr::memchr_iter(separator, line).nth(count - 1).map_or(&[], |at| &line[at..]);
    }
    for _ in 0..count.min(line.len()) {
        line = split_while(skip_blanks(line), |byte| !is_blank(byte)).1;
    }
    line
}

impl Bound {
    #[inline]
    fn locate(self, line: &[u8], separator: Option<u8>) -> usize {
        let mut rest = line;
        if self.fields > 0 {
            rest = after_fields(line, self.fields, separator);
            rest = rest.get(usize::from(separator.is_some())..).unwrap_or_default();
        }
        if self.skip_blanks {
            rest = skip_blanks(rest);
        }
        line.len() - rest.len().saturating_sub(self.bytes)
    }
}

impl Key {
    /// Reads `F[.C][OPTS][,F[.C][OPTS]]`.
    pub(super) fn parse(spec: &[u8]) -> Result<Self> {
        let fault = |why: &str| {
            Error::fatal(format_args!("{why}: invalid field specification {}", quote_value(spec)))
        };
        let number = |rest: &mut &[u8], place: &str| {
            let (digits, after) = split_while(rest, |byte| byte.is_ascii_digit());
            let value = decimal(digits).ok_or_else(|| {
                let rest = quote_value(rest);
                Error::fatal(format!("invalid number {place}: invalid count at start of {rest}"))
            });
            *rest = after;
            value.map(|value| value.min(u32::MAX.into()) as usize)
        };
        let mut key = Self::default();
        for (index, mut rest) in spec.splitn(2, |&byte| byte == b',').enumerate() {
            let field = number(&mut rest, if index == 0 { "at field start" } else { "after ','" })?;
            let fields = field.checked_sub(1).ok_or_else(|| fault("field number is zero"))?;
            let mut bytes = None;
            if let Some(after) = rest.strip_prefix(b".") {
                rest = after;
                bytes = Some(number(&mut rest, "after '.'")?);
            }
            let bound = |bytes| Bound { fields, bytes, skip_blanks: rest.contains(&b'b') };
            if index == 0 {
                let bytes = bytes.unwrap_or(1).checked_sub(1);
                key.start = bound(bytes.ok_or_else(|| fault("character offset is zero"))?);
            } else {
                key.end = Some(bound(bytes.unwrap_or(0)));
            }
            for &letter in rest.iter().filter(|&&letter| letter != b'b') {
                if !key.set(letter)? {
                    return Err(fault("stray character in field spec"));
                }
            }
        }
        Ok(key)
    }

    /// Applies an ordering option, and says whether there is one with this letter.
    pub(super) fn set(&mut self, letter: u8) -> Result<bool> {
        let clash = |first: u8, second: u8| {
            let mut pair = [char::from(first), char::from(second)];
            pair.sort_by_key(char::to_ascii_lowercase);
            Err(Error::fatal(format_args!("options '-{}{}' are incompatible", pair[0], pair[1])))
        };
        match (letter, self.method) {
            (b'b', _) => self.start.skip_blanks = true,
            (b'd', _) => self.dictionary = true,
            (b'f', _) => self.fold = true,
            (b'i', _) => self.printable = true,
            (b'r', _) => self.reverse = true,
            (b'R' | b'V', Some(b'R')) | (b'R', Some(b'V')) => self.method = Some(b'R'),
            (b'g' | b'h' | b'M' | b'n' | b'R' | b'V', earlier) => match earlier {
                Some(earlier) if earlier != letter => return clash(earlier, letter),
                _ => self.method = Some(letter),
            },
            _ => return Ok(false),
        }
        match self.method {
            Some(method @ (b'g' | b'h' | b'M' | b'n')) if self.dictionary || self.printable => {
                clash(if self.dictionary { b'd' } else { b'i' }, method)
            }
            _ => Ok(true),
        }
    }

    /// Whether it has no option but, perhaps, `r`.
    pub(super) fn is_plain(&self) -> bool {
        let blanks = self.start.skip_blanks || self.end.is_some_and(|end| end.skip_blanks);
        !(blanks || self.method.is_some() || self.dictionary || self.printable || self.fold)
    }

    /// Takes the `global` options, unless it has any of its own.
    pub(super) fn inherit(&mut self, global: &Self) {
        if self.is_plain() && !self.reverse {
            let skip_blanks = global.start.skip_blanks;
            let start = Bound { skip_blanks, ..self.start };
            let end = self.end.map(|end| Bound { skip_blanks, ..end });
            *self = Self { start, end, ..global.clone() };
        }
    }

    #[inline]
    fn text<'a>(&self, line: &'a [u8], separator: Option<u8>) -> &'a [u8] {
        let end = match self.end {
            None => line.len(),
            Some(Bound { fields, bytes: 0, .. }) => {
                line.len() - after_fields(line, fields + 1, separator).len()
            }
            Some(end) => end.locate(line, separator),
        };
        line.get(self.start.locate(line, separator)..end).unwrap_or_default()
    }

    fn keeps(&self, byte: u8) -> bool {
        match (self.dictionary, self.printable) {
            (true, _) => byte.is_ascii_alphanumeric() || is_blank(byte),
            (_, true) => matches!(byte, b' '..=b'~'),
            _ => true,
        }
    }

    /// Appends bytes that compare as this key of `line` does. None are the start of another's.
    pub(super) fn write(
        &self,
        out: &mut Vec<u8>,
        line: &[u8],
        separator: Option<u8>,
        shuffle: &impl BuildHasher,
        scratch: &mut Vec<u8>,
    ) {
        let start = out.len();
        let mut text = self.text(line, separator);
        if self.dictionary || self.printable || self.fold {
            scratch.clear();
            scratch.extend(text.iter().filter(|&&byte| self.keeps(byte)));
            if self.fold {
                scratch.make_ascii_uppercase();
            }
            text = scratch;
        }
        match self.method {
            Some(b'n') => Decimal::read(text).write(out),
            Some(b'h') => Decimal::read(text).write_with_unit(out),
            Some(b'g') => write_float(out, text),
            Some(b'M') => out.push(month(text)),
            Some(b'V') => version_key(out, text),
            Some(_) => {
                out.extend(shuffle.hash_one(text).to_be_bytes());
                write_text(out, text);
            }
            None => write_text(out, text),
        }
        if self.reverse {
            invert(&mut out[start..]);
        }
    }
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

/// Text ends with two NULs, so a NUL inside it is followed by 1.
fn write_text(out: &mut Vec<u8>, mut text: &[u8]) {
    while let Some(at) = memchr::memchr(0, text) {
        out.extend_from_slice(&text[..=at]);
        out.push(1);
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
    out.extend([0, 0]);
}

fn write_float(out: &mut Vec<u8>, text: &[u8]) {
    match Extended::parse(text) {
        (_, 0) => out.push(0),
        (value, _) if value.is_nan() => out.extend([1, value.is_sign_negative().into()]),
        (value, _) => {
            out.push(2);
            out.extend((value.rank() ^ i128::MIN).to_be_bytes());
        }
    }
}

fn month(text: &[u8]) -> u8 {
    let name = skip_blanks(text).get(..3).unwrap_or_default();
    let mut months = b"JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC".chunks(3);
    months.position(|month| month.eq_ignore_ascii_case(name)).map_or(0, |index| index as u8 + 1)
}

/// A number of any length, without the zeros that do not count.
struct Decimal<'a> {
    sign: i8,
    whole: &'a [u8],
    fraction: &'a [u8],
    unit: Option<u8>,
}

impl<'a> Decimal<'a> {
    fn read(text: &'a [u8]) -> Self {
        let digits = |text| split_while(text, |byte| byte.is_ascii_digit());
        let (sign, text) = match skip_blanks(text) {
            [b'-', rest @ ..] => (-1, rest),
            rest => (1, rest),
        };
        let (whole, rest) = digits(split_while(text, |byte| byte == b'0').1);
        let (mut fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), digits);
        while let [before @ .., b'0'] = fraction {
            fraction = before;
        }
        let sign = if whole.is_empty() && fraction.is_empty() { 0 } else { sign };
        Self { sign, whole, fraction, unit: rest.first().copied() }
    }

    fn write(&self, out: &mut Vec<u8>) {
        if self.sign == 0 {
            return out.push(0x80);
        }
        let start = out.len();
        match self.whole.len() {
            short @ ..0x7e => out.push(0x81 + short as u8),
            long => {
                out.push(0xff);
                out.extend((long as u64).to_be_bytes());
            }
        }
        out.extend_from_slice(self.whole);
        out.extend_from_slice(self.fraction);
        out.push(0);
        if self.sign < 0 {
            invert(&mut out[start..]);
        }
    }

    fn write_with_unit(&self, out: &mut Vec<u8>) {
        let unit = self.unit.map(|unit| if unit == b'k' { b'K' } else { unit });
        let power =
            b"KMGTPEZY".iter().position(|&known| Some(known) == unit).map_or(0, |at| at + 1);
        out.push(0x80u8.wrapping_add_signed(self.sign * power as i8));
        self.write(out);
    }
}
