//! The backslash escapes of strings, `-v` values and regular expressions.

use crate::mode::Mode;

/// Reads the octal or hexadecimal escape that `text` starts with, just after its backslash. Returns
/// the byte, and the length of the escape.
pub(crate) fn numeric_escape(text: &[u8]) -> Option<(u8, usize)> {
    let (digits_start, max_digits, radix) = match text.first()? {
        b'0'..=b'7' => (0, 3, 8),
        b'x' => (1, 2, 16),
        _ => return None,
    };
    let mut value = 0;
    let mut length = digits_start;
    for &byte in text[digits_start..].iter().take(max_digits) {
        let Some(digit) = char::from(byte).to_digit(radix) else { break };
        value = value * radix + digit;
        length += 1;
    }
    if length == digits_start {
        return None;
    }
    Some((value as u8, length))
}

/// As [`numeric_escape`], for every escape of a string.
fn escape(text: &[u8], mode: Mode) -> Option<(u8, usize)> {
    let byte = match text.first()? {
        b'a' => b'\x07',
        b'b' => b'\x08',
        b'f' => b'\x0c',
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => b'\x0b',
        &plain @ (b'\\' | b'"') => plain,
        b'x' if mode.is_posix() => b'x',
        _ => return numeric_escape(text),
    };
    Some((byte, 1))
}

/// Replaces the escapes in `text`. An unknown one loses its backslash and is added to `unknown`.
pub(crate) fn unescape(mut text: &[u8], mode: Mode, unknown: &mut Vec<u8>) -> Vec<u8> {
    let mut plain = Vec::with_capacity(text.len());
    while let Some(backslash) = memchr::memchr(b'\\', text) {
        plain.extend_from_slice(&text[..backslash]);
        text = &text[backslash + 1..];
        if let Some((byte, length)) = escape(text, mode) {
            plain.push(byte);
            text = &text[length..];
            continue;
        }
        match text.first() {
            Some(b'\n') => text = &text[1..],
            Some(letter) if !unknown.contains(letter) => unknown.push(*letter),
            Some(_) => {}
            None => plain.push(b'\\'),
        }
    }
    plain.extend_from_slice(text);
    mode.encoding.decode(&plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_escape_is_its_letter_and_is_reported_once() {
        let mut unknown = Vec::new();
        assert_eq!(unescape(br"\x41\1012\t\.\.\", Mode::default(), &mut unknown), b"AA2\t..\\");
        assert_eq!(unknown, b".");
    }
}
