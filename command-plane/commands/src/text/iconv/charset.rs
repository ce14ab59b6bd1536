//! Character sets, one character at a time, so that a fault has an exact place.

use encoding_rs::{DecoderResult, EncoderResult, Encoding};

/// The names that `-l` prints. Their usual aliases are accepted too.
pub(super) const NAMES: &str = "ASCII BIG5 CP866 EUC-JP EUC-KR GB18030 GBK ISO-8859-1 ISO-8859-2 \
    ISO-8859-3 ISO-8859-4 ISO-8859-5 ISO-8859-6 ISO-8859-7 ISO-8859-8 ISO-8859-9 ISO-8859-10 ISO-8859-13 \
    ISO-8859-14 ISO-8859-15 ISO-8859-16 KOI8-R KOI8-U MACINTOSH SHIFT_JIS UCS-2 UCS-4 UTF-8 UTF-16 \
    UTF-16BE UTF-16LE UTF-32 UTF-32BE UTF-32LE WINDOWS-874 WINDOWS-1250 WINDOWS-1251 WINDOWS-1252 \
    WINDOWS-1253 WINDOWS-1254 WINDOWS-1255 WINDOWS-1256 WINDOWS-1257 WINDOWS-1258";

const BYTE_ORDER_MARK: u32 = 0xfeff;

#[derive(Clone, Copy)]
pub(super) enum Charset {
    /// Each byte up to this one is the character with its number.
    Direct(u8),
    Utf8,
    Wide(Wide),
    Table(&'static Encoding),
}

/// What some bytes start with.
pub(super) enum Decoded {
    /// A character and its length.
    Character(char, usize),
    /// A byte order mark of this length.
    Mark(usize),
    /// This many bytes that mean nothing.
    Invalid(usize),
    Incomplete,
}

impl Decoded {
    fn code_point(value: u32, length: usize) -> Self {
        match char::from_u32(value) {
            Some(character) => Self::Character(character, length),
            None => Self::Invalid(length),
        }
    }
}

#[derive(Clone, Copy)]
enum ByteOrder {
    Little,
    Big,
}

/// UTF-16 or UTF-32.
#[derive(Clone, Copy)]
pub(super) struct Wide {
    /// The bytes of a code unit.
    width: usize,
    order: ByteOrder,
    /// Whether a byte order mark is still to come.
    awaits_mark: bool,
}

impl Wide {
    /// The code unit with this index, if `bytes` hold all of it.
    fn unit(self, bytes: &[u8], index: usize) -> Option<u32> {
        let unit = bytes.chunks_exact(self.width).nth(index)?;
        let append = |value: u32, &byte: &u8| value << 8 | u32::from(byte);
        Some(match self.order {
            ByteOrder::Big => unit.iter().fold(0, append),
            ByteOrder::Little => unit.iter().rfold(0, append),
        })
    }

    fn decode(&mut self, bytes: &[u8]) -> Decoded {
        let Some(first) = self.unit(bytes, 0) else { return Decoded::Incomplete };
        if self.awaits_mark {
            self.awaits_mark = false;
            for order in [ByteOrder::Little, ByteOrder::Big] {
                let guess = Self { order, ..*self };
                if guess.unit(bytes, 0) == Some(BYTE_ORDER_MARK) {
                    self.order = order;
                    return Decoded::Mark(self.width);
                }
            }
        }
        let is_high_surrogate = self.width == 2 && (0xd800..0xdc00).contains(&first);
        match self.unit(bytes, 1) {
            None if is_high_surrogate => Decoded::Incomplete,
            Some(low @ 0xdc00..0xe000) if is_high_surrogate => {
                Decoded::code_point(0x10000 + ((first & 0x3ff) << 10 | low & 0x3ff), 4)
            }
            _ => Decoded::code_point(first, self.width),
        }
    }

    fn put_unit(self, out: &mut Vec<u8>, unit: u32) {
        match self.order {
            ByteOrder::Big => out.extend(&unit.to_be_bytes()[4 - self.width..]),
            ByteOrder::Little => out.extend(&unit.to_le_bytes()[..self.width]),
        }
    }

    fn encode(&mut self, out: &mut Vec<u8>, character: char) {
        if self.awaits_mark {
            self.awaits_mark = false;
            self.put_unit(out, BYTE_ORDER_MARK);
        }
        if self.width == 4 {
            self.put_unit(out, character.into());
            return;
        }
        for &unit in character.encode_utf16(&mut [0; 2]).iter() {
            self.put_unit(out, unit.into());
        }
    }
}

fn decode_utf8(bytes: &[u8]) -> Decoded {
    let starts_sequence = matches!(bytes, [0xc2..=0xf4, ..]);
    match bstr::decode_utf8(bytes) {
        (Some(character), length) => Decoded::Character(character, length),
        (None, length) if starts_sequence && length == bytes.len() => Decoded::Incomplete,
        (None, length) => Decoded::Invalid(length),
    }
}

/// Feeds the table's decoder one byte at a time, until it gives a character.
fn decode_by_table(table: &'static Encoding, bytes: &[u8]) -> Decoded {
    let mut decoder = table.new_decoder_without_bom_handling();
    let mut text = [0; 16];
    for (index, &byte) in bytes.iter().enumerate() {
        let (result, _, written) =
            decoder.decode_to_utf8_without_replacement(&[byte], &mut text, false);
        if let DecoderResult::Malformed(..) = result {
            return Decoded::Invalid(1);
        }
        if let (Some(character), _) = bstr::decode_utf8(&text[..written]) {
            return Decoded::Character(character, index + 1);
        }
    }
    Decoded::Incomplete
}

fn encode_by_table(table: &'static Encoding, out: &mut Vec<u8>, character: char) -> bool {
    let mut buffer = [0; 4];
    let text = character.encode_utf8(&mut buffer);
    let mut bytes = [0; 16];
    let (result, _, written) =
        table.new_encoder().encode_from_utf8_without_replacement(text, &mut bytes, true);
    let is_encoded = result == EncoderResult::InputEmpty;
    if is_encoded {
        out.extend_from_slice(&bytes[..written]);
    }
    is_encoded
}

impl Charset {
    pub(super) fn named(name: &[u8]) -> Option<Self> {
        let plain: Vec<_> = name
            .iter()
            .filter(|byte| byte.is_ascii_alphanumeric())
            .map(u8::to_ascii_uppercase)
            .collect();
        let wide = |width, order| Self::Wide(Wide { width, order, awaits_mark: false });
        let marked =
            |width| Self::Wide(Wide { width, order: ByteOrder::Little, awaits_mark: true });
        Some(match &plain[..] {
            b"" | b"UTF8" => Self::Utf8,
            b"ASCII" | b"USASCII" | b"ANSIX341968" => Self::Direct(0x7f),
            b"LATIN1" | b"L1" | b"ISO88591" => Self::Direct(0xff),
            b"UTF16" | b"UNICODE" => marked(2),
            b"UTF16LE" | b"UCS2" | b"UCS2LE" => wide(2, ByteOrder::Little),
            b"UTF16BE" | b"UCS2BE" => wide(2, ByteOrder::Big),
            b"UTF32" => marked(4),
            b"UTF32LE" | b"UCS4LE" => wide(4, ByteOrder::Little),
            b"UTF32BE" | b"UCS4" | b"UCS4BE" => wide(4, ByteOrder::Big),
            b"LATIN9" => Self::Table(encoding_rs::ISO_8859_15),
            b"CP932" => Self::Table(encoding_rs::SHIFT_JIS),
            b"CP936" => Self::Table(encoding_rs::GBK),
            b"EUCJP" => Self::Table(encoding_rs::EUC_JP),
            b"EUCKR" | b"CP949" => Self::Table(encoding_rs::EUC_KR),
            _ => {
                Self::Table(Encoding::for_label(name).filter(|table| table.is_ascii_compatible())?)
            }
        })
    }

    /// Whether ASCII stands for itself.
    pub(super) fn extends_ascii(self) -> bool {
        !matches!(self, Self::Wide(_))
    }

    pub(super) fn decode(&mut self, bytes: &[u8]) -> Decoded {
        let Some(&first) = bytes.first() else { return Decoded::Incomplete };
        match self {
            Self::Direct(last) if first > *last => Decoded::Invalid(1),
            Self::Direct(_) => Decoded::Character(first.into(), 1),
            Self::Utf8 => decode_utf8(bytes),
            Self::Wide(wide) => wide.decode(bytes),
            Self::Table(table) => decode_by_table(table, bytes),
        }
    }

    /// Writes `character`, if the set has it.
    pub(super) fn encode(&mut self, out: &mut Vec<u8>, character: char) -> bool {
        match self {
            Self::Direct(last) if u32::from(character) > u32::from(*last) => return false,
            Self::Direct(_) => out.push(character as u8),
            Self::Utf8 => out.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            Self::Wide(wide) => wide.encode(out, character),
            Self::Table(table) => return encode_by_table(table, out, character),
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_name_is_known() {
        for name in NAMES.split(' ') {
            assert!(Charset::named(name.as_bytes()).is_some(), "{name}");
        }
    }
}
