//! `printf`, and the formats in `OFMT` and `CONVFMT`.

use mirage_format::Spec;
use mirage_pattern::char_len;
use mirage_runtime::{Budget, Error, Result};

use super::{Text, Value, number};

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

fn write_character(mut spec: Spec, value: &Value, out: &mut Vec<u8>) {
    spec.precision = None;
    if let Value::Index(index) = value {
        return spec.write_chars(out, &index.to_string().as_bytes()[..1]);
    }
    match (value.numeric(), value.as_text()) {
        (Some(code), _) => match u32::try_from(code as i64).ok().and_then(char::from_u32) {
            Some(character) => spec.write_chars(out, character.encode_utf8(&mut [0; 4]).as_bytes()),
            None => spec.write_padded(out, &[code as i64 as u8]),
        },
        (None, Some(text)) if !text.is_empty() => spec.write_chars(out, &text[..char_len(text)]),
        _ => spec.write_padded(out, &[0]),
    }
}

/// The index that a conversion names, as in `%2$s`, and the rest of the conversion.
fn position(text: &[u8]) -> Option<(usize, &[u8])> {
    let (digits, rest) = text.split_at(text.iter().position(|byte| !byte.is_ascii_digit())?);
    let rest = rest.strip_prefix(b"$")?;
    Some((str::from_utf8(digits).ok()?.parse::<usize>().ok()?.wrapping_sub(1), rest))
}

/// Adds `format` to `out`, with `arguments` in the place of its conversions.
pub(crate) fn printf(
    out: &mut Vec<u8>,
    mut format: &[u8],
    arguments: &[Value],
    conversion: &NumberFormat,
    budget: &Budget,
) -> Result<()> {
    let mut in_turn = arguments.iter();
    while let Some(at) = format.iter().position(|&byte| byte == b'%') {
        out.extend_from_slice(&format[..at]);
        let written = &format[at..];
        let named = position(&format[at + 1..]);
        let rest = named.map_or(&written[1..], |(_, rest)| rest);
        let (mut spec, length) = Spec::parse(rest);
        format = &rest[length..];
        let letter = match spec.conversion {
            Some(b'%') => {
                out.push(b'%');
                continue;
            }
            Some(letter) if b"sdfcgeixXouEFGaA".contains(&letter) => letter,
            _ => {
                out.extend_from_slice(&written[..written.len() - format.len()]);
                continue;
            }
        };
        if spec.star_width {
            spec.set_width(in_turn.next().ok_or_else(too_few_arguments)?.number() as i64);
        }
        if spec.star_precision {
            spec.set_precision(in_turn.next().ok_or_else(too_few_arguments)?.number() as i64);
        }
        let value = named.map_or_else(|| in_turn.next(), |(index, _)| arguments.get(index));
        let value = value.ok_or_else(too_few_arguments)?;
        budget.reserve(spec.room().saturating_add(value.as_text().map_or(0, |text| text.len())))?;
        match (letter, value.as_text()) {
            (b's', Some(text)) => spec.write_chars(out, text),
            (b's', None) => spec.write_chars(out, &value.clone().into_text(conversion)),
            (b'c', _) => write_character(spec, value, out),
            _ => write_number(&spec, value.number(), out),
        }
    }
    out.extend_from_slice(format);
    Ok(())
}
