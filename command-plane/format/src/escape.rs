//! Backslash escapes, in C and in the four dialects of bash.

use bstr::ByteSlice;

/// The byte that a backslash and `letter` stand for in C. Any other letter stands for itself.
pub fn escaped_byte(letter: u8) -> u8 {
    match letter {
        b'a' => 0x07,
        b'b' => 0x08,
        b't' => b'\t',
        b'n' => b'\n',
        b'v' => 0x0b,
        b'f' => 0x0c,
        b'r' => b'\r',
        other => other,
    }
}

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

/// The number in a numeric escape.
#[derive(Clone, Copy, Default)]
struct Number {
    value: u32,
    /// How many digits it has.
    length: usize,
}

impl Number {
    /// Reads at most `most` digits. `radix` must be a power of two.
    fn read(text: &[u8], radix: u32, most: usize) -> Self {
        let mut number = Self::default();
        for &byte in text.iter().take(most) {
            let Some(digit) = char::from(byte).to_digit(radix) else { break };
            number.value = number.value.wrapping_mul(radix) | digit;
            number.length += 1;
        }
        number
    }

    /// Its low byte, and the length of an escape that has `others` bytes besides the digits.
    fn as_byte(self, others: usize) -> (u8, usize) {
        (self.value as u8, others + self.length)
    }
}

/// UTF-8 as first defined, which also encodes surrogates and values of up to 31 bits, as bash does.
fn push_code_point(out: &mut Vec<u8>, value: u32) {
    match value {
        ..0x80 => out.push(value as u8),
        0x8000_0000.. => {}
        _ => {
            let trailing_bytes = (value.ilog2() - 1) / 5;
            let length_mark: u8 = !(0xff >> (trailing_bytes + 1));
            out.push(length_mark | (value >> (6 * trailing_bytes)) as u8);
            for place in (0..trailing_bytes).rev() {
                let six_bits = (value >> (6 * place)) as u8 & 0x3f;
                out.push(0x80 | six_bits);
            }
        }
    }
}

/// Writes the meaning of the escape that `text` starts, just after its backslash. If there is no
/// such escape, that is the backslash itself, and nothing is taken.
pub fn unescape_one(out: &mut Vec<u8>, text: &[u8], dialect: Dialect) -> Escape {
    use Dialect::{AnsiC, Argument, Echo, Format};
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
        ([b'0', rest @ ..], Echo | Argument) => Number::read(rest, 8, 3).as_byte(1),
        ([b'0'..=b'7', ..], Argument | Format | AnsiC) => Number::read(text, 8, 3).as_byte(0),
        ([b'x', b'{', rest @ ..], AnsiC) => {
            let number = Number::read(rest, 16, usize::MAX);
            let is_closed = rest.get(number.length) == Some(&b'}');
            number.as_byte(if is_closed { 3 } else { 2 })
        }
        ([b'x', first, ..], _) if first.is_ascii_hexdigit() => {
            Number::read(&text[1..], 16, 2).as_byte(1)
        }
        ([letter @ (b'u' | b'U'), first, ..], _) if first.is_ascii_hexdigit() => {
            let most_digits = if *letter == b'u' { 4 } else { 8 };
            let number = Number::read(&text[1..], 16, most_digits);
            if number.value != 0 {
                push_code_point(out, number.value);
                return Escape::Took(1 + number.length);
            }
            number.as_byte(1)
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
