//! The language of `hexdump -e`. A format is a row of units, such as `16/1 "%02x "`.

use bstr::ByteSlice;
use mirage_format::{Dialect, Spec, unescape};
use mirage_runtime::{Error, Result};

use super::od_type::{CONTROL_NAMES, put_character};
use super::window::printable;

/// The most that a format may read or print for one block.
const MAX_BLOCK: usize = 1 << 20;

/// What a conversion shows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Subject {
    /// Bytes of the input, as `printf` would convert them.
    Value,
    /// `%_a`: the offset of the next byte.
    Offset,
    /// `%_A`: the offset of the end of the input.
    EndOffset,
    /// `%_c`: a byte as itself, or as an escape.
    Escaped,
    /// `%_p`: a byte as itself, or as a dot.
    Printable,
    /// `%_u`: a byte as itself, or by its name.
    Named,
}

struct Field {
    spec: Spec,
    subject: Subject,
    /// How many bytes it reads.
    size: usize,
}

enum Piece {
    Text(Vec<u8>),
    Field(Field),
}

/// A quoted format, and how many times it is applied if that is given.
struct Unit {
    repeats: Option<usize>,
    pieces: Vec<Piece>,
}

/// Formats that are all applied to each block of the input.
pub(super) struct Program {
    formats: Vec<Vec<Unit>>,
    pub block_size: usize,
}

/// Reads a count that may be left out. The outer `None` means that it is invalid.
fn optional_count(text: &[u8]) -> Option<Option<usize>> {
    let digits = text.trim_ascii();
    if digits.is_empty() {
        return Some(None);
    }
    match digits.to_str().ok()?.parse().ok()? {
        count @ 1..=MAX_BLOCK => Some(Some(count)),
        _ => None,
    }
}

impl Field {
    /// Takes the conversion that follows a `%`. `given_size` is the byte count of its unit.
    fn parse(text: &mut &[u8], given_size: Option<usize>) -> Option<Self> {
        let (mut spec, length) = Spec::parse(text);
        *text = &text[length..];
        let conversion = spec.conversion?;
        let mut subject = Subject::Value;
        if conversion == b'_' {
            subject = match text.split_off_first()? {
                b'a' => Subject::Offset,
                b'A' => Subject::EndOffset,
                b'c' => Subject::Escaped,
                b'p' => Subject::Printable,
                b'u' => Subject::Named,
                _ => return None,
            };
        }
        if matches!(subject, Subject::Offset | Subject::EndOffset) {
            let radix = text.split_off_first().filter(|radix| b"dox".contains(radix))?;
            spec.conversion = Some(*radix);
            return Some(Self { spec, subject, size: 0 });
        }
        let size = match (conversion, given_size) {
            (b'_' | b'c', None | Some(1)) => 1,
            (b'd' | b'i' | b'o' | b'u' | b'x' | b'X', None | Some(1 | 2 | 4 | 8)) => {
                given_size.unwrap_or(4)
            }
            (b'e' | b'E' | b'f' | b'g' | b'G', None | Some(4 | 8)) => given_size.unwrap_or(8),
            (b's', _) => given_size.or(spec.precision)?,
            _ => return None,
        };
        Some(Self { spec, subject, size })
    }

    /// Prints an item, of whose bytes the input may have only the first few.
    fn show(&self, bytes: &[u8], out: &mut Vec<u8>) {
        let spec = &self.spec;
        let value = bytes.iter().take(8).rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
        let byte = value as u8;
        match (self.subject, spec.conversion.unwrap_or_default()) {
            (Subject::Printable, _) => spec.write_padded(out, &[printable(byte)]),
            (Subject::Escaped, _) => {
                let mut text = Vec::new();
                put_character(&mut text, byte);
                spec.write_padded(out, &text);
            }
            (Subject::Named, _) => match byte {
                b'\n' => spec.write_padded(out, b"lf"),
                ..b' ' => spec.write_padded(out, CONTROL_NAMES[usize::from(byte)].as_bytes()),
                0x7f => spec.write_padded(out, b"del"),
                0x80.. => Spec { conversion: Some(b'x'), ..*spec }.write_unsigned(out, value),
                _ => spec.write_padded(out, bytes),
            },
            (_, b'c') => spec.write_padded(out, bytes),
            (_, b's') => spec.write_bytes(out, bytes.split_str("\0").next().unwrap_or_default()),
            (_, b'd' | b'i') => {
                let unused_bits = 64 - 8 * self.size;
                spec.write_signed(out, (value << unused_bits).cast_signed() >> unused_bits);
            }
            (_, b'o' | b'u' | b'x' | b'X') => spec.write_unsigned(out, value),
            _ if self.size == 4 => spec.write_float(out, f32::from_bits(value as u32).into()),
            _ => spec.write_float(out, f64::from_bits(value)),
        }
    }
}

impl Unit {
    /// Takes `[REPEATS][/SIZE] "FORMAT"` from the start of `text`.
    fn parse(text: &mut &[u8]) -> Option<Self> {
        let (counts, quoted) = text.split_once_str("\"")?;
        let end = quoted.find_iter("\"").find(|&at| !quoted[..at].ends_with(b"\\"))?;
        *text = quoted[end + 1..].trim_ascii_start();
        let (repeats, size) = counts.split_once_str("/").unwrap_or((counts, b""));
        let repeats = optional_count(repeats)?;
        let size = optional_count(size)?;

        let mut format = Vec::new();
        unescape(&mut format, &quoted[..end], Dialect::Format);
        let mut rest = &format[..];
        let mut pieces = Vec::new();
        while let Some((before, after)) = rest.split_once_str("%") {
            rest = after;
            pieces.push(Piece::Text(before.to_vec()));
            pieces.push(Piece::Field(Field::parse(&mut rest, size)?));
        }
        pieces.push(Piece::Text(rest.to_vec()));
        let unit = Self { repeats, pieces };
        let printed = unit.printed_length().checked_mul(repeats.unwrap_or(1))?;
        (printed <= MAX_BLOCK).then_some(unit)
    }

    /// About how much it prints each time.
    fn printed_length(&self) -> usize {
        let length = |piece: &Piece| match piece {
            Piece::Text(text) => text.len(),
            Piece::Field(Field { spec, .. }) => spec.width + spec.precision.unwrap_or(0) + 1,
        };
        self.pieces.iter().map(length).sum()
    }

    fn fields(&self) -> impl Iterator<Item = &Field> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Field(field) => Some(field),
            Piece::Text(_) => None,
        })
    }

    /// How many bytes it reads each time.
    fn size(&self) -> usize {
        self.fields().map(|field| field.size).sum()
    }

    /// Whether it is printed once, after all the input.
    fn is_final(&self) -> bool {
        self.fields().any(|field| field.subject == Subject::EndOffset)
    }

    /// Prints it for the bytes of `block` from `at`, and moves `at` past them.
    fn show(&self, block: &[u8], at: &mut usize, block_offset: u64, out: &mut Vec<u8>) {
        let repeats = self.repeats.unwrap_or(1);
        for _ in 0..repeats {
            for piece in &self.pieces {
                let field = match piece {
                    Piece::Field(field) => field,
                    Piece::Text(text) => {
                        out.extend_from_slice(text);
                        continue;
                    }
                };
                match field.subject {
                    Subject::EndOffset => field.spec.write_unsigned(out, block_offset),
                    _ if *at >= block.len() => field.spec.write_padded(out, b""),
                    Subject::Offset => field.spec.write_unsigned(out, block_offset + *at as u64),
                    _ => {
                        field.show(&block[*at..block.len().min(*at + field.size)], out);
                        *at += field.size;
                    }
                }
            }
        }
        // White space at the end of a repeated unit only separates its items.
        if repeats > 1
            && let Some(Piece::Text(text)) = self.pieces.last()
            && text.last().is_some_and(u8::is_ascii_whitespace)
        {
            out.pop();
        }
    }
}

/// How many bytes of a block a format reads.
fn total_size(units: &[Unit]) -> usize {
    let sizes = units.iter().map(|unit| unit.size().saturating_mul(unit.repeats.unwrap_or(1)));
    sizes.fold(0, usize::saturating_add)
}

fn parse_format(text: &[u8]) -> Option<Vec<Unit>> {
    let mut rest = text.trim_ascii();
    let mut units = Vec::new();
    while !rest.is_empty() {
        units.push(Unit::parse(&mut rest)?);
    }
    (total_size(&units) <= MAX_BLOCK).then_some(units)
}

impl Program {
    pub fn parse(texts: &[Vec<u8>]) -> Result<Self> {
        let mut formats = Vec::new();
        for text in texts {
            let bad_format = || Error::fatal(format!("bad format {{{}}}", text.as_bstr()));
            formats.push(parse_format(text).ok_or_else(bad_format)?);
        }
        let block_size = formats.iter().map(|units| total_size(units)).max().unwrap_or(0);
        // A last unit without a count of its own is repeated to fill the block.
        for units in &mut formats {
            let unread = block_size - total_size(units);
            if let Some(last) = units.last_mut()
                && last.repeats.is_none()
                && let Some(more) = unread.checked_div(last.size())
            {
                last.repeats = Some(1 + more);
            }
        }
        Ok(Self { formats, block_size })
    }

    pub fn show_block(&self, block: &[u8], offset: u64, out: &mut Vec<u8>) {
        for units in &self.formats {
            let mut at = 0;
            for unit in units.iter().take_while(|unit| !unit.is_final()) {
                unit.show(block, &mut at, offset, out);
            }
        }
    }

    pub fn show_end(&self, offset: u64, out: &mut Vec<u8>) {
        if let Some(unit) = self.formats.iter().flatten().rfind(|unit| unit.is_final()) {
            unit.show(&[], &mut 0, offset, out);
        }
    }
}
