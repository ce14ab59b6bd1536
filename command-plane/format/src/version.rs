//! The order of `sort -V` and `ls -v`.

use std::cmp::Ordering;

/// `name` without its extensions, each a dot and a letter or `~`, then those or digits.
fn stem(name: &[u8]) -> &[u8] {
    let mut stem = name;
    while let Some(dot @ 1..) = stem.iter().rposition(|&b| !b.is_ascii_alphanumeric() && b != b'~')
        && let [b'.', b'A'..=b'Z' | b'a'..=b'z' | b'~', ..] = stem[dot..]
    {
        stem = &stem[..dot];
    }
    stem
}

/// Ends a run of text. `~` comes before it, then letters, then the rest.
const END: u8 = 2;

/// Writes `text` as alternating runs of text and numbers, a number being its length and its digits.
fn write_parts(out: &mut Vec<u8>, mut text: &[u8]) {
    loop {
        while let Some((&byte, rest)) = text.split_first().filter(|(b, _)| !b.is_ascii_digit()) {
            match byte {
                b'~' => out.push(END - 1),
                _ if byte.is_ascii_alphabetic() => out.push(byte),
                _ => out.extend([u8::MAX, byte]),
            }
            text = rest;
        }
        out.push(END);
        let digits;
        (digits, text) = text.split_at(text.iter().take_while(|b| b.is_ascii_digit()).count());
        let digits = &digits[digits.iter().take_while(|&&digit| digit == b'0').count()..];
        out.resize(out.len() + digits.len() / 255, u8::MAX);
        out.push((digits.len() % 255) as u8);
        out.extend_from_slice(digits);
        if text.is_empty() {
            return out.push(END);
        }
    }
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
