//! How the bytes outside a program relate to the strings inside it.
//!
//! String functions and regular expressions always work on UTF-8. To make every byte a character of
//! its own, as `-b` and the C locale do, each byte above 127 is replaced on its way in by a character
//! of Unicode's private use area, and is restored on its way out. These characters keep the order of
//! their bytes and have no case, so no other code needs a second mode.

use std::borrow::Cow;

/// Byte `n` is held as the character with this code plus `n`.
const STAND_IN_BASE: u32 = 0xf700;
/// The length of such a character in UTF-8.
const STAND_IN_LENGTH: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Encoding {
    #[default]
    Utf8,
    Bytes,
}

impl Encoding {
    /// Adds bytes from outside the program to a string.
    pub(crate) fn decode_into(self, bytes: &[u8], text: &mut Vec<u8>) {
        if self == Self::Utf8 || bytes.is_ascii() {
            text.extend_from_slice(bytes);
            return;
        }
        for &byte in bytes {
            match char::from_u32(STAND_IN_BASE + u32::from(byte)) {
                Some(stand_in) if !byte.is_ascii() => {
                    text.extend_from_slice(stand_in.encode_utf8(&mut [0; 4]).as_bytes());
                }
                _ => text.push(byte),
            }
        }
    }

    /// The string for bytes from outside the program.
    pub(crate) fn decode(self, bytes: &[u8]) -> Vec<u8> {
        let mut text = Vec::with_capacity(bytes.len());
        self.decode_into(bytes, &mut text);
        text
    }

    /// The bytes that a string of the program stands for.
    #[inline]
    pub(crate) fn encode(self, text: &[u8]) -> Cow<'_, [u8]> {
        if self == Self::Utf8 || text.is_ascii() {
            return Cow::Borrowed(text);
        }
        Cow::Owned(restore_bytes(text))
    }
}

fn restore_bytes(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    loop {
        match *text {
            [] => return bytes,
            // In UTF-8, the last two bytes hold the low 2 and 6 bits of the byte.
            [0xef, middle @ (0x9e | 0x9f), last, ..] => {
                bytes.push(((middle & 0b11) << 6) | (last & 0b11_1111));
                text = &text[STAND_IN_LENGTH..];
            }
            [byte, ..] => {
                bytes.push(byte);
                text = &text[1..];
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_becomes_one_character_and_comes_back() {
        let bytes: Vec<u8> = (0..=255).chain("\u{f7a9}".bytes()).collect();
        let text = Encoding::Bytes.decode(&bytes);
        assert_eq!(str::from_utf8(&text).unwrap().chars().count(), bytes.len());
        assert_eq!(Encoding::Bytes.encode(&text).into_owned(), bytes);
    }
}
