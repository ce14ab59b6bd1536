//! Whether a sample is text, and in which encoding.

use super::sample::{Endian, Sample};

pub(super) struct Decoded {
    /// The encoding in the words of `file`.
    pub encoding: &'static str,
    /// The encoding as MIME names it.
    pub charset: &'static str,
    /// The characters, without a byte order mark.
    pub text: String,
}

/// The sample's characters, unless it has control characters that no text has.
pub(super) fn decode(sample: Sample<'_>) -> Option<Decoded> {
    let decoded =
        wide(sample.bytes).or_else(|| utf8(sample)).unwrap_or_else(|| single_byte(sample));
    let is_text = |byte: u8| !byte.is_ascii_control() || matches!(byte, 7..=13 | 0x1a | 0x1b);
    decoded.text.bytes().all(is_text).then_some(decoded)
}

/// UTF-16 and UTF-32 are known only by their byte order marks.
fn wide(bytes: &[u8]) -> Option<Decoded> {
    let utf16 = |encoding: &'static encoding_rs::Encoding| encoding.decode(bytes).0.into_owned();
    let (encoding, charset, text) = match bytes {
        [0xff, 0xfe, 0, 0, rest @ ..] => {
            ("Unicode text, UTF-32, little-endian", "utf-32le", utf32(rest, Endian::Little)?)
        }
        [0, 0, 0xfe, 0xff, rest @ ..] => {
            ("Unicode text, UTF-32, big-endian", "utf-32be", utf32(rest, Endian::Big)?)
        }
        [0xff, 0xfe, ..] => {
            ("Unicode text, UTF-16, little-endian", "utf-16le", utf16(encoding_rs::UTF_16LE))
        }
        [0xfe, 0xff, ..] => {
            ("Unicode text, UTF-16, big-endian", "utf-16be", utf16(encoding_rs::UTF_16BE))
        }
        _ => return None,
    };
    Some(Decoded { encoding, charset, text })
}

fn utf32(bytes: &[u8], endian: Endian) -> Option<String> {
    let starts = (0..bytes.len() / 4).map(|index| 4 * index);
    starts.map(|at| char::from_u32(endian.read(bytes, at, 4)? as u32)).collect()
}

fn utf8(sample: Sample<'_>) -> Option<Decoded> {
    let text = match str::from_utf8(sample.bytes) {
        Ok(text) => text,
        // The sample ends in the middle of a character.
        Err(error) if !sample.whole && error.error_len().is_none() => {
            str::from_utf8(&sample.bytes[..error.valid_up_to()]).ok()?
        }
        Err(_) => return None,
    };
    let (encoding, charset, text) = match text.strip_prefix('\u{feff}') {
        Some(text) => ("Unicode text, UTF-8 (with BOM)", "utf-8", text),
        None if text.is_ascii() => ("ASCII", "us-ascii", text),
        None => ("Unicode text, UTF-8", "utf-8", text),
    };
    Some(Decoded { encoding, charset, text: text.to_owned() })
}

fn single_byte(sample: Sample<'_>) -> Decoded {
    let text = sample.bytes.iter().map(|&byte| char::from(byte)).collect();
    // ISO 8859 keeps these bytes for control characters.
    if sample.bytes.iter().any(|byte| (0x80..0xa0).contains(byte)) {
        Decoded { encoding: "Non-ISO extended-ASCII", charset: "unknown-8bit", text }
    } else {
        Decoded { encoding: "ISO-8859", charset: "iso-8859-1", text }
    }
}
