//! `printf`, and the formats in `OFMT` and `CONVFMT`.

use mirage_format::Spec;
use mirage_pattern::char_len;
use mirage_runtime::{Budget, Error, Result};

use super::{Encoding, Text, Value, number};

/// How a number that is not whole becomes a string.
pub(crate) struct NumberFormat {
    before: Vec<u8>,
    spec: Option<Spec>,
    after: Vec<u8>,
}

impl Default for NumberFormat {
    fn default() -> Self {
        Self { before: Vec::new(), spec: Some(Spec::new(b'g', Some(6))), after: Vec::new() }
    }
}

impl NumberFormat {
    pub(crate) fn new(mut format: &[u8], budget: &Budget) -> Result<Self> {
        let mut this = Self { spec: None, ..Self::default() };
        while let Some((&byte, rest)) = format.split_first() {
            let (spec, length) = if byte == b'%' { Spec::parse(rest) } else { Default::default() };
            format = &rest[length..];
            match (spec.conversion, this.spec) {
                (None | Some(b'%'), None) => this.before.push(byte),
                (None | Some(b'%'), Some(_)) => this.after.push(byte),
                (Some(_), None) => this.spec = Some(spec),
                (Some(_), Some(_)) => return Err(too_few_arguments()),
            }
            budget.reserve(spec.room())?;
        }
        Ok(this)
    }

    #[inline]
    pub(crate) fn write(&self, number: f64, out: &mut Vec<u8>) {
        if !number::write_plain(number, out) {
            out.extend_from_slice(&self.before);
            if let Some(spec) = &self.spec {
                write_number(spec, number, out);
            }
            out.extend_from_slice(&self.after);
        }
    }

    pub(crate) fn text(&self, number: f64) -> Text {
        if let Some(integer) = number::integer(number) {
            return itoa::Buffer::new().format(integer).into();
        }
        let mut text = Vec::new();
        self.write(number, &mut text);
        text.into()
    }
}

fn too_few_arguments() -> Error {
    Error::fatal("not enough arguments to satisfy format string")
}

fn write_number(spec: &Spec, number: f64, out: &mut Vec<u8>) {
    const TWO_TO_THE_64: f64 = u64::MAX as f64;
    let letter = spec.conversion.unwrap_or(b'g');
    let whole = number.trunc();
    match letter {
        _ if !number.is_finite() => {
            let mut word = Vec::new();
            number::write_plain(number, &mut word);
            if letter.is_ascii_uppercase() {
                word.make_ascii_uppercase();
            }
            out.extend_from_slice(&word);
        }
        b'd' | b'i' => match number::integer(whole) {
            Some(integer) => spec.write_signed(out, integer),
            None => spec.write_digits(out, whole < 0.0, format!("{:.0}", whole.abs()).as_bytes()),
        },
        b'o' | b'u' | b'x' | b'X' if (i64::MIN as f64..0.0).contains(&whole) => {
            spec.write_signed(out, whole as i64);
        }
        b'o' | b'u' | b'x' | b'X' if (0.0..TWO_TO_THE_64).contains(&whole) => {
            spec.write_unsigned(out, whole as u64);
        }
        _ => spec.write_float(out, number),
    }
}

/// `%c`: the first character of a string, or the character that has a number as its code.
fn write_character(mut spec: Spec, value: &Value, encoding: Encoding, out: &mut Vec<u8>) {
    spec.precision = None;
    if let Value::Index(index) = value {
        return spec.write_chars(out, &index.to_string().as_bytes()[..1]);
    }
    let Some(code) = value.numeric() else {
        return match value.as_text() {
            Some(text) if !text.is_empty() => spec.write_chars(out, &text[..char_len(text)]),
            _ => spec.write_padded(out, &[0]),
        };
    };
    let code = code as i64;
    if encoding == Encoding::Bytes && !(0..128).contains(&code) {
        return spec.write_chars(out, &encoding.decode(&[code as u8]));
    }
    match u32::try_from(code).ok().and_then(char::from_u32) {
        Some(character) => spec.write_chars(out, character.encode_utf8(&mut [0; 4]).as_bytes()),
        None => spec.write_padded(out, &[code as u8]),
    }
}

/// Reads the `2$` of `%2$s`. Returns the index of the argument, and the text that follows.
fn position(text: &[u8]) -> Option<(usize, &[u8])> {
    let digit_count = text.iter().position(|byte| !byte.is_ascii_digit())?;
    let (digits, rest) = text.split_at(digit_count);
    let rest = rest.strip_prefix(b"$")?;
    let number: usize = str::from_utf8(digits).ok()?.parse().ok()?;
    Some((number.wrapping_sub(1), rest))
}

/// Parses a conversion that names its argument, whose `*`s name theirs too, as in `%1$*2$d`.
/// Returns it with the text that follows it.
fn parse_positional<'f>(mut format: &'f [u8], arguments: &[Value]) -> Result<(Spec, &'f [u8])> {
    let mut plain = Vec::new();
    let mut star_values = Vec::new();
    while let Some((&byte, rest)) = format.split_first() {
        plain.push(byte);
        format = rest;
        if byte == b'*' {
            let (index, rest) = position(format).ok_or_else(mixed_positions)?;
            star_values.push(arguments.get(index).ok_or_else(too_few_arguments)?);
            format = rest;
        } else if !b"0123456789.-+ #'hlLjzt".contains(&byte) {
            break;
        }
    }
    let (mut spec, _) = Spec::parse(&plain);
    fill_stars(&mut spec, &mut star_values.into_iter())?;
    Ok((spec, format))
}

/// Takes a width and a precision from `values`, where the conversion has a `*` for them.
#[inline]
fn fill_stars<'v>(spec: &mut Spec, values: &mut impl Iterator<Item = &'v Value>) -> Result<()> {
    if spec.star_width {
        spec.set_width(values.next().ok_or_else(too_few_arguments)?.number() as i64);
    }
    if spec.star_precision {
        spec.set_precision(values.next().ok_or_else(too_few_arguments)?.number() as i64);
    }
    Ok(())
}

fn mixed_positions() -> Error {
    Error::fatal("must use `count$' on all formats or none")
}

/// What `printf` needs besides its arguments.
pub(crate) struct Printf<'a> {
    /// `CONVFMT`, for a number that meets `%s`.
    pub conversion: &'a NumberFormat,
    pub encoding: Encoding,
    pub budget: &'a Budget,
}

impl Printf<'_> {
    /// Adds `format` to `out`, with `arguments` in the place of its conversions.
    pub(crate) fn write(
        &self,
        mut format: &[u8],
        arguments: &[Value],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let mut unused = arguments.iter();
        let mut uses_positions = false;
        while let Some(percent) = format.iter().position(|&byte| byte == b'%') {
            out.extend_from_slice(&format[..percent]);
            let from_percent = &format[percent..];
            let named = position(&from_percent[1..]);
            let (mut spec, rest) = match named {
                Some((_, rest)) => parse_positional(rest, arguments)?,
                None => {
                    let (spec, length) = Spec::parse(&from_percent[1..]);
                    (spec, &from_percent[1 + length..])
                }
            };
            format = rest;
            match spec.conversion {
                Some(b'%') => {
                    out.push(b'%');
                    continue;
                }
                Some(letter) if b"sdfcgeixXouEFGaA".contains(&letter) => {}
                _ => {
                    out.extend_from_slice(&from_percent[..from_percent.len() - rest.len()]);
                    continue;
                }
            }
            let value = match named {
                Some((index, _)) if unused.len() == arguments.len() => {
                    uses_positions = true;
                    arguments.get(index)
                }
                None if !uses_positions => {
                    fill_stars(&mut spec, &mut unused)?;
                    unused.next()
                }
                _ => return Err(mixed_positions()),
            };
            self.convert(spec, value.ok_or_else(too_few_arguments)?, out)?;
        }
        out.extend_from_slice(format);
        Ok(())
    }

    #[inline]
    fn convert(&self, spec: Spec, value: &Value, out: &mut Vec<u8>) -> Result<()> {
        let text = value.as_text();
        let text_length = text.map_or(0, |text| text.len());
        self.budget.reserve(spec.room().saturating_add(text_length))?;
        match (spec.conversion, text) {
            (Some(b's'), Some(text)) => spec.write_chars(out, text),
            (Some(b's'), None) => spec.write_chars(out, &value.clone().into_text(self.conversion)),
            (Some(b'c'), _) => write_character(spec, value, self.encoding, out),
            _ => write_number(&spec, value.number(), out),
        }
        Ok(())
    }
}
