//! One `-k`: where it is in a line, and bytes that compare as it should.

use std::hash::BuildHasher;

use bstr::ByteSlice;
use mirage_format::{quote_value, version_key};
use mirage_runtime::{Error, Result};

use super::encoding::{Decimal, invert, write_float, write_month, write_text};
use crate::text::values::{decimal, is_blank, skip_blanks, skip_field, split_digits};

/// How a key is compared, if not as plain text. Each has the value of its option's letter.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
enum Method {
    General = b'g',
    Human = b'h',
    Month = b'M',
    Numeric = b'n',
    Random = b'R',
    Version = b'V',
}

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
    method: Option<Method>,
    dictionary: bool,
    printable: bool,
    fold: bool,
    pub(super) reverse: bool,
}

/// What is left of `line` from the end of its field number `count`, which is at least 1.
#[inline]
fn after_fields(mut line: &[u8], count: usize, separator: Option<u8>) -> &[u8] {
    if let Some(separator) = separator {
        return match memchr::memchr_iter(separator, line).nth(count - 1) {
            Some(field_end) => &line[field_end..],
            None => &[],
        };
    }
    for _ in 0..count.min(line.len()) {
        line = skip_field(line);
    }
    line
}

impl Bound {
    #[inline]
    fn locate(self, line: &[u8], separator: Option<u8>) -> usize {
        let mut rest = line;
        if self.fields > 0 {
            rest = after_fields(line, self.fields, separator);
            // A separator belongs to no field, where blanks belong to the field that follows them.
            if separator.is_some() {
                rest = rest.get(1..).unwrap_or_default();
            }
        }
        if self.skip_blanks {
            rest = skip_blanks(rest);
        }
        line.len() - rest.len().saturating_sub(self.bytes)
    }
}

/// One side of the comma in a key, as it is written: `F[.C][OPTS]`.
struct Position<'a> {
    /// How many fields come before it.
    fields: usize,
    character: Option<usize>,
    letters: &'a [u8],
}

fn invalid_spec(spec: &[u8], why: &str) -> Error {
    Error::fatal(format_args!("{why}: invalid field specification {}", quote_value(spec)))
}

/// Splits off the number at the start of `text`. `place` says where that is, for a message.
fn split_number<'a>(text: &'a [u8], place: &str) -> Result<(usize, &'a [u8])> {
    let (digits, rest) = split_digits(text.strip_prefix(b"+").unwrap_or(text));
    let Some(number) = decimal(digits) else {
        let text = quote_value(text);
        return Err(Error::fatal(format!(
            "invalid number {place}: invalid count at start of {text}"
        )));
    };
    Ok((number.min(u32::MAX.into()) as usize, rest))
}

impl<'a> Position<'a> {
    fn parse(text: &'a [u8], place: &str, spec: &[u8]) -> Result<Self> {
        let (field, rest) = split_number(text, place)?;
        if field == 0 {
            return Err(invalid_spec(spec, "field number is zero"));
        }
        let Some(after_point) = rest.strip_prefix(b".") else {
            return Ok(Self { fields: field - 1, character: None, letters: rest });
        };
        let (character, letters) = split_number(after_point, "after '.'")?;
        Ok(Self { fields: field - 1, character: Some(character), letters })
    }

    fn bound(&self, bytes: usize) -> Bound {
        Bound { fields: self.fields, bytes, skip_blanks: self.letters.contains(&b'b') }
    }
}

fn incompatible(first: u8, second: u8) -> Error {
    let mut letters = [first, second];
    letters.sort_by_key(u8::to_ascii_lowercase);
    Error::fatal(format_args!("options '-{}' are incompatible", letters.as_bstr()))
}

impl Key {
    /// Reads `F[.C][OPTS][,F[.C][OPTS]]`.
    pub(super) fn parse(spec: &[u8]) -> Result<Self> {
        let mut sides = spec.splitn_str(2, ",");
        let start = Position::parse(sides.next().unwrap_or_default(), "at field start", spec)?;
        let Some(bytes_before) = start.character.unwrap_or(1).checked_sub(1) else {
            return Err(invalid_spec(spec, "character offset is zero"));
        };
        let mut key = Self { start: start.bound(bytes_before), ..Self::default() };
        key.set_letters(start.letters, spec)?;
        if let Some(text) = sides.next() {
            let end = Position::parse(text, "after ','", spec)?;
            key.end = Some(end.bound(end.character.unwrap_or(0)));
            key.set_letters(end.letters, spec)?;
        }
        Ok(key)
    }

    /// Applies the options of one side, apart from `b`, which belongs to that side's bound.
    fn set_letters(&mut self, letters: &[u8], spec: &[u8]) -> Result<()> {
        for &letter in letters {
            if letter != b'b' && !self.set(letter)? {
                return Err(invalid_spec(spec, "stray character in field spec"));
            }
        }
        Ok(())
    }

    /// Applies an ordering option, and says whether there is one with this letter.
    pub(super) fn set(&mut self, letter: u8) -> Result<bool> {
        match letter {
            b'b' => self.start.skip_blanks = true,
            b'd' => self.dictionary = true,
            b'f' => self.fold = true,
            b'i' => self.printable = true,
            b'r' => self.reverse = true,
            b'g' => self.set_method(Method::General)?,
            b'h' => self.set_method(Method::Human)?,
            b'M' => self.set_method(Method::Month)?,
            b'n' => self.set_method(Method::Numeric)?,
            b'R' => self.set_method(Method::Random)?,
            b'V' => self.set_method(Method::Version)?,
            _ => return Ok(false),
        }
        match self.method {
            None | Some(Method::Random | Method::Version) => Ok(true),
            Some(method) if self.dictionary => Err(incompatible(b'd', method as u8)),
            Some(method) if self.printable => Err(incompatible(b'i', method as u8)),
            Some(_) => Ok(true),
        }
    }

    fn set_method(&mut self, method: Method) -> Result<()> {
        self.method = Some(match (self.method, method) {
            (Some(Method::Random), Method::Version) | (Some(Method::Version), Method::Random) => {
                Method::Random
            }
            (Some(earlier), _) if earlier != method => {
                return Err(incompatible(earlier as u8, method as u8));
            }
            _ => method,
        });
        Ok(())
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
        if self.dictionary {
            return byte.is_ascii_alphanumeric() || is_blank(byte);
        }
        !self.printable || matches!(byte, b' '..=b'~')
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
            Some(Method::Numeric) => Decimal::read(text).write(out),
            Some(Method::Human) => Decimal::read(text).write_with_unit(out),
            Some(Method::General) => write_float(out, text),
            Some(Method::Month) => write_month(out, text),
            Some(Method::Version) => version_key(out, text),
            Some(Method::Random) => {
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
