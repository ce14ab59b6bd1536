//! The output types of `od`: how one item of a row is shown.

use std::fmt::LowerExp;

use super::window::put_digits;

/// The names of the ASCII control characters, and of the space.
pub(super) const CONTROL_NAMES: [&str; 33] = [
    "nul", "soh", "stx", "etx", "eot", "enq", "ack", "bel", "bs", "ht", "nl", "vt", "ff", "cr",
    "so", "si", "dle", "dc1", "dc2", "dc3", "dc4", "nak", "syn", "etb", "can", "em", "sub", "esc",
    "fs", "gs", "rs", "us", "sp",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Style {
    Named,
    Character,
    Signed,
    Unsigned,
    Octal,
    Hex,
    Float,
}

/// One type, such as `x1z`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Type {
    style: Style,
    /// The bytes in an item.
    pub size: usize,
    /// Whether the row's printable characters follow it.
    pub with_text: bool,
}

impl Type {
    /// The types that a value of `-t` lists.
    pub fn parse(mut text: &[u8]) -> Option<Vec<Self>> {
        let mut types = Vec::new();
        while let Some(letter) = text.split_off_first() {
            let (style, usual) = match letter {
                b'a' => (Style::Named, 1),
                b'c' => (Style::Character, 1),
                b'd' => (Style::Signed, 4),
                b'u' => (Style::Unsigned, 4),
                b'o' => (Style::Octal, 4),
                b'x' => (Style::Hex, 4),
                b'f' => (Style::Float, 8),
                _ => return None,
            };
            let given = match (style, text.first()) {
                (Style::Named | Style::Character, _) => None,
                (Style::Float, Some(b'4' | b'F')) => Some(4),
                (Style::Float, Some(b'8' | b'D')) => Some(8),
                (Style::Float, _) => None,
                (_, Some(b'1' | b'C')) => Some(1),
                (_, Some(b'2' | b'S')) => Some(2),
                (_, Some(b'4' | b'I')) => Some(4),
                (_, Some(b'8' | b'L')) => Some(8),
                _ => None,
            };
            if given.is_some() {
                text = &text[1..];
            }
            let with_text = text.starts_with(b"z");
            if with_text {
                text = &text[1..];
            }
            types.push(Self { style, size: given.unwrap_or(usual), with_text });
        }
        Some(types)
    }

    /// The columns that the longest item takes.
    pub fn width(self) -> usize {
        // The widths are for items of 1, 2, 4 and 8 bytes.
        let by_size = match self.style {
            Style::Named | Style::Character => [3; 4],
            Style::Signed => [4, 6, 11, 20],
            Style::Unsigned => [3, 5, 10, 20],
            Style::Octal => [3, 6, 11, 22],
            Style::Hex => [2, 4, 8, 16],
            Style::Float => [0, 0, 15, 24],
        };
        by_size[self.size.ilog2() as usize]
    }

    /// Appends the item whose bits are `value`.
    pub fn show(self, value: u64, out: &mut Vec<u8>) {
        match self.style {
            Style::Named => match value as u8 & 0x7f {
                0x7f => out.extend_from_slice(b"del"),
                byte @ ..=b' ' => out.extend_from_slice(CONTROL_NAMES[byte as usize].as_bytes()),
                byte => out.push(byte),
            },
            Style::Character => put_character(out, value as u8),
            Style::Signed => {
                let spare = 64 - 8 * self.size;
                let signed = (value << spare).cast_signed() >> spare;
                out.extend_from_slice(itoa::Buffer::new().format(signed).as_bytes());
            }
            Style::Unsigned => out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
            Style::Octal => put_digits(out, value, 3, self.width()),
            Style::Hex => put_digits(out, value, 4, self.width()),
            Style::Float => {
                let negative = value >> (8 * self.size - 1) == 1;
                let text = match self.size {
                    4 => shortest(f32::from_bits(value as u32).abs(), f32::DIGITS),
                    _ => shortest(f64::from_bits(value).abs(), f64::DIGITS),
                };
                if negative {
                    out.push(b'-');
                }
                out.extend_from_slice(text.as_bytes());
            }
        }
    }
}

/// Appends a byte as itself, as a C escape or in octal.
pub(super) fn put_character(out: &mut Vec<u8>, byte: u8) {
    match byte {
        0 => out.extend_from_slice(b"\\0"),
        7..=13 => out.extend([b'\\', b"abtnvfr"[byte as usize - 7]]),
        b' '..=b'~' => out.push(byte),
        _ => put_digits(out, byte.into(), 3, 3),
    }
}

/// The fewest digits that read back as `number`, laid out as by `%g` with at least `precision`.
fn shortest<F: LowerExp + ToString>(number: F, precision: u32) -> String {
    let scientific = format!("{number:e}");
    let Some((digits, exponent)) = scientific.split_once('e') else {
        return scientific.to_lowercase();
    };
    let exponent: i32 = exponent.parse().unwrap_or(0);
    let count = digits.bytes().filter(u8::is_ascii_digit).count() as i32;
    if (-4..count.max(precision as i32)).contains(&exponent) {
        number.to_string()
    } else {
        format!("{digits}e{exponent:+03}")
    }
}
