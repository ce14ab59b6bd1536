//! The backslash escapes of strings, `-v` values and regular expressions.

/// The byte that the escape at the start of `text` (after its backslash) stands for, and its length.
fn escape(text: &[u8]) -> Option<(u8, usize)> {
    let number = |skip: usize, most: usize, radix: u32| {
        let digits = text[skip..].iter().take(most).map_while(|&b| char::from(b).to_digit(radix));
        let (value, count) =
            digits.fold((0, 0), |(value, n), digit| (value * radix + digit, n + 1));
        (count > 0).then_some((value as u8, skip + count))
    };
    let byte = match text.first()? {
        b'0'..=b'7' => return number(0, 3, 8),
        b'x' => return number(1, 2, 16),
        b'a' => 7,
        b'b' => 8,
        b'f' => 12,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => 11,
        &plain @ (b'\\' | b'"') => plain,
        _ => return None,
    };
    Some((byte, 1))
}

/// Replaces the escapes in `text`. An unknown one loses its backslash and is added to `unknown`.
pub(crate) fn unescape(mut text: &[u8], unknown: &mut Vec<u8>) -> Vec<u8> {
    let mut plain = Vec::with_capacity(text.len());
    while let Some(at) = memchr::memchr(b'\\', text) {
        plain.extend_from_slice(&text[..at]);
        text = &text[at + 1..];
        match (escape(text), text.first()) {
            (Some((byte, length)), _) => {
                plain.push(byte);
                text = &text[length..];
            }
            (None, Some(b'\n')) => text = &text[1..],
            (None, Some(other)) if !unknown.contains(other) => unknown.push(*other),
            (None, Some(_)) => {}
            (None, None) => plain.push(b'\\'),
        }
    }
    plain.extend_from_slice(text);
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_escape_is_its_letter_and_is_reported_once() {
        let mut unknown = Vec::new();
        assert_eq!(unescape(br"\x41\1012\t\.\.\", &mut unknown), b"AA2\t..\\");
        assert_eq!(unknown, b".");
    }
}
