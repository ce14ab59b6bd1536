//! The order of `sort -V` and `ls -v`.

use std::cmp::Ordering;

/// `name` without its extensions, each a dot and a letter or `~`, then those or digits.
fn stem(name: &[u8]) -> &[u8] {
    let mut stem = name;
    // A dot at the very start makes a hidden name, and no extension.
    while let Some(dot @ 1..) =
        stem.iter().rposition(|&byte| !byte.is_ascii_alphanumeric() && byte != b'~')
        && let [b'.', b'A'..=b'Z' | b'a'..=b'z' | b'~', ..] = stem[dot..]
    {
        stem = &stem[..dot];
    }
    stem
}

// In a key, a tilde comes first, then the end of a run of text, then letters, then other bytes.
const TILDE: u8 = 1;
const END: u8 = 2;
const NOT_A_LETTER: u8 = u8::MAX;

/// Writes `name` as alternating runs of text and numbers.
fn write_parts(out: &mut Vec<u8>, mut name: &[u8]) {
    loop {
        let text_length = name.iter().take_while(|byte| !byte.is_ascii_digit()).count();
        let (text, rest) = name.split_at(text_length);
        write_text(out, text);
        let number_length = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        write_number(out, &rest[..number_length]);
        name = &rest[number_length..];
        if name.is_empty() {
            out.push(END);
            return;
        }
    }
}

fn write_text(out: &mut Vec<u8>, text: &[u8]) {
    for &byte in text {
        match byte {
            b'~' => out.push(TILDE),
            b'A'..=b'Z' | b'a'..=b'z' => out.push(byte),
            _ => out.extend([NOT_A_LETTER, byte]),
        }
    }
    out.push(END);
}

/// Writes a number's length before its digits, so that a longer number is greater.
fn write_number(out: &mut Vec<u8>, digits: &[u8]) {
    let leading_zeros = digits.iter().take_while(|&&digit| digit == b'0').count();
    let digits = &digits[leading_zeros..];
    out.resize(out.len() + digits.len() / 255, u8::MAX);
    out.push((digits.len() % 255) as u8);
    out.extend_from_slice(digits);
}

/// Writes bytes that sort as `name` does under GNU's `filevercmp`. No key is the start of another.
pub fn version_key(out: &mut Vec<u8>, name: &[u8]) {
    out.push(match name {
        b"" => 0,
        b"." => 1,
        b".." => 2,
        [b'.', ..] => 3,
        _ => 4,
    });
    write_parts(out, stem(name));
    write_parts(out, name);
}

/// Compares as GNU's `filevercmp` does. Different names, such as `1` and `01`, may be equal.
pub fn compare_versions(left: &[u8], right: &[u8]) -> Ordering {
    let key = |name: &[u8]| {
        let mut key = Vec::with_capacity(4 * name.len() + 8);
        version_key(&mut key, name);
        key
    };
    key(left).cmp(&key(right))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_tildes_and_extensions_order_as_in_gnu() {
        let names = ["", ".", ".b", "1.0~rc1", "1.0", "1.2.tar.gz", "1.2.1.tar", "1.10", "a", "a-"];
        for pair in names.windows(2) {
            assert!(compare_versions(pair[0].as_bytes(), pair[1].as_bytes()).is_lt(), "{pair:?}");
        }
    }
}
