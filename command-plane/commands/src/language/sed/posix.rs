//! What `--posix` takes out of a script.

use mirage_pattern::Dialect;

use super::cursor::Cursor;

/// The letters of the commands that GNU has added.
pub(super) const GNU_COMMANDS: &[u8] = b"eFQRTvWz";

/// The letters of the commands that take a range of lines only in GNU's sed.
pub(super) const ONE_ADDRESS_COMMANDS: &[u8] = b"ailr=";

/// Makes GNU's operators in a regular expression, such as `\w` and `\+`, plain characters.
pub(super) fn without_gnu_operators(regex: &[u8], dialect: Dialect) -> Vec<u8> {
    let is_gnu_operator = |letter: u8| {
        b"wWsSbB<>`'".contains(&letter) || (dialect == Dialect::Basic && b"+?|".contains(&letter))
    };
    let mut cursor = Cursor::new(regex);
    let mut plain = Vec::new();
    while let Some(byte) = cursor.take() {
        plain.push(byte);
        if byte == b'[' {
            // A bracket that does not end is reported when the expression is compiled.
            cursor.bracket(&mut plain);
        } else if byte == b'\\'
            && let Some(letter) = cursor.take()
        {
            if is_gnu_operator(letter) {
                plain.pop();
            }
            plain.push(letter);
        }
    }
    plain
}

/// Makes the escapes that change case, such as `\U`, plain letters.
pub(super) fn without_case_escapes(mut replacement: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    loop {
        let (kept, length) = match replacement {
            [] => return plain,
            [b'\\', b'U' | b'L' | b'E' | b'u' | b'l', ..] => (&replacement[1..2], 2),
            [b'\\', _, ..] => (&replacement[..2], 2),
            _ => (&replacement[..1], 1),
        };
        plain.extend_from_slice(kept);
        replacement = &replacement[length..];
    }
}
