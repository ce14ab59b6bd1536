//! Backslash escapes, in the four dialects of bash.

use bstr::ByteSlice;

/// Which escapes there are. All have `\a \b \e \E \f \n \r \t \v \\ \xHH \uHHHH \UHHHHHHHH`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// `echo -e`: also `\0NNN`, and `\c` to stop.
    Echo,
    /// An argument of `printf %b`: as `Echo`, and also `\NNN`.
    Argument,
    /// The format of `printf`: also `\NNN`, `\'`, `\"` and `\?`.
    Format,
    /// `$'…'`: as `Format`, and also `\cX` for a control character. A NUL stops it.
    AnsiC,
}

/// What an escape asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Escape {
    /// Go on after this many bytes, not counting the backslash.
    Took(usize),
    /// Write nothing more.
    Stop,
}

/// The value of at most `most` digits, and how many there were.
fn number(text: &[u8], radix: u32, most: usize) -> (u32, usize) {
    let digits = text.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
    digits.fold((0, 0), |(value, count), digit| (value.wrapping_mul(radix) | digit, count + 1))
}

/// UTF-8 as first defined, which also encodes surrogates and values of up to 31 bits, as bash does.
fn push_code_point(out: &mut Vec<u8>, value: u32) {
    match value {
        ..0x80 => out.push(value as u8),
        0x8000_0000.. => {}
        _ => {
            let trailing = (value.ilog2() - 1) / 5;
            out.push(!(0xff >> (trailing + 1)) | (value >> (6 * trailing)) as u8);
            out.extend((0..trailing).rev().map(|at| 0x80 | (value >> (6 * at)) as u8 & 0x3f));
        }
    }
}

/// Writes the meaning of the escape that `text` starts, just after its backslash. If there is no
/// such escape, that is the backslash itself, and nothing is taken.
pub fn unescape_one(out: &mut Vec<u8>, text: &[u8], dialect: Dialect) -> Escape {
    use Dialect::{AnsiC, Argument, Echo, Format};
    let after = |skipped: usize, (value, count): (u32, usize)| (value as u8, skipped + count);
    let (byte, length) = match (text, dialect) {
        ([b'a', ..], _) => (0x07, 1),
        ([b'b', ..], _) => (0x08, 1),
        ([b'e' | b'E', ..], _) => (0x1b, 1),
        ([b'f', ..], _) => (0x0c, 1),
        ([b'n', ..], _) => (b'\n', 1),
        ([b'r', ..], _) => (b'\r', 1),
        ([b't', ..], _) => (b'\t', 1),
        ([b'v', ..], _) => (0x0b, 1),
        ([b'\\', ..], _) => (b'\\', 1),
        ([same @ (b'\'' | b'"' | b'?'), ..], Format | AnsiC) => (*same, 1),
        ([b'c', ..], Echo | Argument) => return Escape::Stop,
        ([b'c', b'?', ..], AnsiC) => (0x7f, 2),
        ([b'c', b'\\', b'\\', ..], AnsiC) => (0x1c, 3),
        ([b'c', letter, ..], AnsiC) => (letter & 0x1f, 2),
        ([b'0', rest @ ..], Echo | Argument) => after(1, number(rest, 8, 3)),
        ([b'0'..=b'7', ..], Argument | Format | AnsiC) => after(0, number(text, 8, 3)),
        ([b'x', b'{', rest @ ..], AnsiC) => {
            let found = number(rest, 16, usize::MAX);
            after(2 + usize::from(rest.get(found.1) == Some(&b'}')), found)
        }
        ([b'x', first, ..], _) if first.is_ascii_hexdigit() => after(1, number(&text[1..], 16, 2)),
        ([letter @ (b'u' | b'U'), first, ..], _) if first.is_ascii_hexdigit() => {
            match number(&text[1..], 16, if *letter == b'u' { 4 } else { 8 }) {
                found @ (0, _) => after(1, found),
                (value, count) => {
                    push_code_point(out, value);
                    return Escape::Took(1 + count);
                }
            }
        }
        _ => (b'\\', 0),
    };
    if byte == 0 && dialect == AnsiC {
        return Escape::Stop;
    }
    out.push(byte);
    Escape::Took(length)
}

/// Writes `text` with its escapes replaced. Returns `false` if one of them stopped it.
pub fn unescape(out: &mut Vec<u8>, mut text: &[u8], dialect: Dialect) -> bool {
    while let Some((plain, rest)) = text.split_once_str("\\") {
        out.extend_from_slice(plain);
        match unescape_one(out, rest, dialect) {
            Escape::Took(length) => text = &rest[length..],
            Escape::Stop => return false,
        }
    }
    out.extend_from_slice(text);
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dialects_differ_on_octal_quotes_and_c() {
        for (dialect, expected) in [
            (Dialect::Echo, "é€\\101A\\'\\x"),
            (Dialect::Argument, "é€AA\\'\\x"),
            (Dialect::Format, "é€A\u{8}1'\\x\\cAz"),
            (Dialect::AnsiC, "é€A\u{8}1'\\x\u{1}z"),
        ] {
            let mut out = Vec::new();
            unescape(&mut out, br"\u00e9\U20ac\101\0101\'\x\cAz", dialect);
            assert_eq!(out.as_bstr(), expected, "{dialect:?}");
        }
    }
}
