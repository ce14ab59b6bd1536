//! Character sets, one character at a time, so that a fault has an exact place.

use encoding_rs::{DecoderResult, EncoderResult, Encoding};

/// The names that `-l` prints. Their usual aliases are accepted too.
pub(super) const NAMES: &str = "ASCII BIG5 CP866 EUC-JP EUC-KR GB18030 GBK ISO-8859-1 ISO-8859-2 \
    ISO-8859-3 ISO-8859-4 ISO-8859-5 ISO-8859-6 ISO-8859-7 ISO-8859-8 ISO-8859-9 ISO-8859-10 ISO-8859-13 \
    ISO-8859-14 ISO-8859-15 ISO-8859-16 KOI8-R KOI8-U MACINTOSH SHIFT_JIS UCS-2 UCS-4 UTF-8 UTF-16 \
    UTF-16BE UTF-16LE UTF-32 UTF-32BE UTF-32LE WINDOWS-874 WINDOWS-1250 WINDOWS-1251 WINDOWS-1252 \
    WINDOWS-1253 WINDOWS-1254 WINDOWS-1255 WINDOWS-1256 WINDOWS-1257 WINDOWS-1258";

#[derive(Clone, Copy)]
pub(super) enum Charset {
    /// Each byte up to this one is the character with its number.
    Direct(u8),
    Utf8,
    /// UTF-16 or UTF-32. `marked` is whether a byte order mark is still to come.
    Wide {
        width: usize,
        big_endian: bool,
        marked: bool,
    },
    Table(&'static Encoding),
}

/// What some bytes start with.
pub(super) enum Decoded {
    /// A character, or a byte order mark, and its length.
    Character(Option<char>, usize),
    /// This many bytes that mean nothing.
    Invalid(usize),
    Incomplete,
}

impl Charset {
    pub(super) fn named(name: &[u8]) -> Option<Self> {
        let plain: Vec<_> = name
            .iter()
            .filter(|byte| byte.is_ascii_alphanumeric())
            .map(u8::to_ascii_uppercase)
            .collect();
        let wide = |width, big_endian, marked| Self::Wide { width, big_endian, marked };
        Some(match &plain[..] {
            b"" | b"UTF8" => Self::Utf8,
            b"ASCII" | b"USASCII" | b"ANSIX341968" => Self::Direct(0x7f),
            b"LATIN1" | b"L1" | b"ISO88591" => Self::Direct(0xff),
            b"UTF16" | b"UNICODE" => wide(2, false, true),
            b"UTF16LE" | b"UCS2" | b"UCS2LE" => wide(2, false, false),
            b"UTF16BE" | b"UCS2BE" => wide(2, true, false),
            b"UTF32" => wide(4, false, true),
            b"UTF32LE" | b"UCS4LE" => wide(4, false, false),
            b"UTF32BE" | b"UCS4" | b"UCS4BE" => wide(4, true, false),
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
        !matches!(self, Self::Wide { .. })
    }

    pub(super) fn decode(&mut self, bytes: &[u8]) -> Decoded {
        let found = |value: u32, length| match char::from_u32(value) {
            None => Decoded::Invalid(length),
            character => Decoded::Character(character, length),
        };
        match (self, bytes) {
            (_, []) => Decoded::Incomplete,
            (Self::Direct(last), [byte, ..]) if byte > last => Decoded::Invalid(1),
            (Self::Direct(_), &[byte, ..]) => found(byte.into(), 1),
            (Self::Utf8, _) => match bstr::decode_utf8(bytes) {
                (None, length) if length == bytes.len() && bytes[0] >= 0xc2 && bytes[0] <= 0xf4 => {
                    Decoded::Incomplete
                }
                (None, length) => Decoded::Invalid(length),
                (character, length) => Decoded::Character(character, length),
            },
            (Self::Wide { width, big_endian, marked }, _) => {
                let width = *width;
                let unit = |index: usize, big_endian: bool| {
                    let unit = bytes.chunks_exact(width).nth(index)?.iter();
                    let join = |all, &byte| all << 8 | u32::from(byte);
                    Some(if big_endian { unit.fold(0, join) } else { unit.rfold(0, join) })
                };
                if bytes.len() >= width
                    && std::mem::take(marked)
                    && let Some(order) =
                        [false, true].into_iter().find(|&order| unit(0, order) == Some(0xfeff))
                {
                    *big_endian = order;
                    return Decoded::Character(None, width);
                }
                match (unit(0, *big_endian), unit(1, *big_endian), width) {
                    (None, ..) | (Some(0xd800..0xdc00), None, 2) => Decoded::Incomplete,
                    (Some(high @ 0xd800..0xdc00), Some(low @ 0xdc00..0xe000), 2) => {
                        found(0x10000 + ((high & 0x3ff) << 10 | low & 0x3ff), 4)
                    }
                    (Some(value), ..) => found(value, width),
                }
            }
            (Self::Table(table), _) => {
                let mut decoder = table.new_decoder_without_bom_handling();
                let mut text = [0; 16];
                for (length, byte) in (1..).zip(bytes.chunks(1)) {
                    match decoder.decode_to_utf8_without_replacement(byte, &mut text, false) {
                        (DecoderResult::Malformed(..), ..) => return Decoded::Invalid(1),
                        (.., 0) => {}
                        _ => return Decoded::Character(bstr::decode_utf8(text).0, length),
                    }
                }
                Decoded::Incomplete
            }
        }
    }

    /// Writes `character`, if the set has it.
    pub(super) fn encode(&mut self, out: &mut Vec<u8>, character: char) -> bool {
        match self {
            Self::Direct(last) if u32::from(character) > u32::from(*last) => return false,
            Self::Direct(_) => out.push(character as u8),
            Self::Utf8 => out.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            Self::Wide { width, big_endian, marked } => {
                let mut put = |unit: u32| match big_endian {
                    true => out.extend(&unit.to_be_bytes()[4 - *width..]),
                    false => out.extend(&unit.to_le_bytes()[..*width]),
                };
                if std::mem::take(marked) {
                    put(0xfeff);
                }
                match *width {
                    2 => character
                        .encode_utf16(&mut [0; 2])
                        .iter()
                        .for_each(|&unit| put(unit.into())),
                    _ => put(character.into()),
                }
            }
            Self::Table(table) => {
                let mut text = [0; 4];
                let mut bytes = [0; 16];
                let text = character.encode_utf8(&mut text);
                match table
                    .new_encoder()
                    .encode_from_utf8_without_replacement(text, &mut bytes, true)
                {
                    (EncoderResult::InputEmpty, _, length) => out.extend(&bytes[..length]),
                    _ => return false,
                }
            }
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
