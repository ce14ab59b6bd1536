//! The escapes in JSON's strings.

/// Whether a string may hold control characters as they are. Only one in a program may.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Controls {
    Allowed,
    Refused,
}

/// The first quote, backslash or control character. Eight bytes are tested at a time.
#[inline]
pub(super) fn find_special(text: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    // Sets the top bit of the first byte that is below `limit`, and of no byte before it.
    let below =
        |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7);
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    let (words, rest) = text.as_chunks();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let found = equal(word, b'"') | equal(word, b'\\') | below(word, b' ');
        if found != 0 {
            return Some(8 * index + found.trailing_zeros() as usize / 8);
        }
    }
    let in_rest = rest.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))?;
    Some(8 * words.len() + in_rest)
}

fn code_unit(digits: &[u8; 4]) -> Option<u32> {
    let mut unit = 0;
    for &digit in digits {
        unit = unit * 16 + char::from(digit).to_digit(16)?;
    }
    Some(unit)
}

/// The second half of a surrogate pair that `text` starts with, and what follows it.
fn low_surrogate(text: &[u8]) -> Option<(u32, &[u8])> {
    let (digits, rest) = text.strip_prefix(b"\\u")?.split_first_chunk()?;
    match code_unit(digits)? {
        low @ 0xdc00..0xe000 => Some((low, rest)),
        _ => None,
    }
}

/// The character that `XXXX` or a pair `XXXX\uXXXX` stands for, and what follows it.
fn code_point(text: &[u8]) -> Result<(char, &[u8]), &'static str> {
    let (digits, mut rest) = text.split_first_chunk().ok_or("Invalid \\uXXXX escape")?;
    let mut code = code_unit(digits).ok_or("Invalid characters in \\uXXXX escape")?;
    let is_high_surrogate = (0xd800..0xdc00).contains(&code);
    if is_high_surrogate {
        let (low, after) =
            low_surrogate(rest).ok_or("Invalid \\uXXXX\\uXXXX surrogate pair escape")?;
        code = 0x10000 + (((code & 0x3ff) << 10) | (low & 0x3ff));
        rest = after;
    }
    Ok((char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER), rest))
}

/// Replaces the escapes in the inside of a string.
pub(crate) fn unescape(mut text: &[u8], controls: Controls) -> Result<Vec<u8>, &'static str> {
    let mut plain = Vec::with_capacity(text.len());
    while let Some(at) = find_special(text) {
        plain.extend_from_slice(&text[..at]);
        let (character, rest) = match &text[at..] {
            [b'\\', b'u', rest @ ..] => code_point(rest)?,
            [b'\\', same @ (b'"' | b'\\' | b'/'), rest @ ..] => (char::from(*same), rest),
            [b'\\', b'b', rest @ ..] => ('\x08', rest),
            [b'\\', b'f', rest @ ..] => ('\x0c', rest),
            [b'\\', b'n', rest @ ..] => ('\n', rest),
            [b'\\', b'r', rest @ ..] => ('\r', rest),
            [b'\\', b't', rest @ ..] => ('\t', rest),
            [b'\\', ..] => return Err("Invalid escape"),
            [control, rest @ ..] if controls == Controls::Allowed => (char::from(*control), rest),
            _ => {
                return Err(
                    "Invalid string: control characters from U+0000 through U+001F must be escaped",
                );
            }
        };
        plain.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        text = rest;
    }
    plain.extend_from_slice(text);
    Ok(plain)
}
