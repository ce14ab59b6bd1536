//! One `%` conversion: its parsing, and the writing of integers and text.

use bstr::ByteSlice;

/// One conversion, such as `%-8.3f`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spec {
    /// `-`: pad on the right.
    pub left: bool,
    /// `+`: always write a sign.
    pub plus: bool,
    /// A space: write one where there is no sign.
    pub space: bool,
    /// `#`: the alternative form.
    pub alternate: bool,
    /// `0`: pad numbers with zeros.
    pub zero: bool,
    /// The least number of bytes to write.
    pub width: usize,
    /// What follows the `.`.
    pub precision: Option<usize>,
    /// The width is `*`: pass the next argument to [`Spec::set_width`].
    pub star_width: bool,
    /// The precision is `*`: pass the next argument to [`Spec::set_precision`].
    pub star_precision: bool,
    /// The letter, whatever it is. `None` if the format ended first.
    pub conversion: Option<u8>,
}

/// Widths and precisions stop at C's `INT_MAX`, so sums of them cannot overflow.
const LARGEST: usize = i32::MAX as usize;

/// A width or a precision, as it is written.
struct Count {
    value: usize,
    is_star: bool,
}

impl Count {
    fn take(rest: &mut &[u8]) -> Self {
        if let Some(after) = rest.strip_prefix(b"*") {
            *rest = after;
            return Self { value: 0, is_star: true };
        }
        let mut value = 0;
        while let [digit @ b'0'..=b'9', after @ ..] = rest {
            value = (value * 10 + usize::from(digit - b'0')).min(LARGEST);
            *rest = after;
        }
        Self { value, is_star: false }
    }
}

/// The length of the largest `u64` in octal.
const MOST_DIGITS: usize = 22;

impl Spec {
    /// Parses what follows a `%`, and says how many bytes that took, the letter included. C's length
    /// modifiers (`hh`, `l`, `L`, `j`, `z`, `t`) are skipped.
    pub fn parse(text: &[u8]) -> (Self, usize) {
        Self::scan(text, b"hlLjzt")
    }

    /// [`Spec::parse`] for `find` and `stat`, where `%h` and `%l` are conversions.
    pub fn parse_directive(text: &[u8]) -> (Self, usize) {
        Self::scan(text, b"")
    }

    fn scan(text: &[u8], modifiers: &[u8]) -> (Self, usize) {
        let mut spec = Self::default();
        let mut rest = text;
        while let Some((flag, after)) = rest.split_first() {
            match flag {
                b'-' => spec.left = true,
                b'+' => spec.plus = true,
                b' ' => spec.space = true,
                b'#' => spec.alternate = true,
                b'0' => spec.zero = true,
                // The C locale does not group digits.
                b'\'' => {}
                _ => break,
            }
            rest = after;
        }
        let width = Count::take(&mut rest);
        spec.width = width.value;
        spec.star_width = width.is_star;
        if let Some(after) = rest.strip_prefix(b".") {
            rest = after;
            let precision = Count::take(&mut rest);
            spec.precision = Some(precision.value);
            spec.star_precision = precision.is_star;
        }
        while let Some((byte, after)) = rest.split_first()
            && modifiers.contains(byte)
        {
            rest = after;
        }
        spec.conversion = rest.split_off_first().copied();
        (spec, text.len() - rest.len())
    }

    /// A conversion with only a letter and a precision, such as `%.6g`.
    pub fn new(conversion: u8, precision: Option<usize>) -> Self {
        Self { conversion: Some(conversion), precision, ..Self::default() }
    }

    /// Gives `*` its width. A negative one pads on the right.
    pub fn set_width(&mut self, width: i64) {
        self.left |= width < 0;
        self.width = width.unsigned_abs().min(LARGEST as u64) as usize;
    }

    /// Gives `.*` its precision. A negative one is as if there were none.
    pub fn set_precision(&mut self, precision: i64) {
        self.precision = usize::try_from(precision).ok().map(|value| value.min(LARGEST));
    }

    /// The most bytes that a write adds, apart from the text given to it. Reserve them first.
    pub fn room(&self) -> usize {
        let digits = match self.conversion {
            Some(b's' | b'c' | b'b' | b'q' | b'Q') => 0,
            // The largest `long double` has 4,933 digits before its point.
            _ => self.precision.unwrap_or(0) + 5000,
        };
        self.width.max(digits)
    }

    /// Writes a signed integer in decimal. For `o`, `u`, `x` and `X`, its bits are read as unsigned.
    pub fn write_signed(&self, out: &mut Vec<u8>, value: i64) {
        match self.conversion {
            Some(b'o' | b'u' | b'x' | b'X') => self.write_unsigned(out, value.cast_unsigned()),
            _ => {
                let mut buffer = itoa::Buffer::new();
                let digits = buffer.format(value.unsigned_abs());
                self.write_digits(out, value < 0, digits.as_bytes());
            }
        }
    }

    /// Writes decimal `digits` of any length as `%d` would.
    pub fn write_digits(&self, out: &mut Vec<u8>, negative: bool, digits: &[u8]) {
        self.write_integer(out, self.sign(negative), digits);
    }

    /// Writes an unsigned integer: in octal for `o`, hexadecimal for `x` and `X`, or else decimal.
    pub fn write_unsigned(&self, out: &mut Vec<u8>, value: u64) {
        let (radix, prefix): (u64, &[u8]) = match self.conversion {
            Some(b'o') => (8, b""),
            Some(b'x') => (16, b"0x"),
            Some(b'X') => (16, b"0X"),
            _ => return self.write_integer(out, b"", itoa::Buffer::new().format(value).as_bytes()),
        };
        let alphabet = if prefix == b"0X" { b"0123456789ABCDEF" } else { b"0123456789abcdef" };
        let mut buffer = [b'0'; MOST_DIGITS];
        let mut start = MOST_DIGITS;
        let mut remaining = value;
        while remaining > 0 {
            start -= 1;
            buffer[start] = alphabet[(remaining % radix) as usize];
            remaining /= radix;
        }
        let significant_digits = MOST_DIGITS - start;
        let digits = &buffer[start.min(MOST_DIGITS - 1)..];
        let starts_with_zero = match self.precision {
            Some(least) => least > significant_digits,
            None => value == 0,
        };
        let prefix = match (self.alternate, radix) {
            (true, 8) if !starts_with_zero => b"0",
            (true, 16) if value != 0 => prefix,
            _ => b"",
        };
        self.write_integer(out, prefix, digits);
    }

    fn write_integer(&self, out: &mut Vec<u8>, prefix: &[u8], digits: &[u8]) {
        let digits = if self.precision == Some(0) && digits == b"0" { b"" } else { digits };
        let zeros = match self.precision {
            Some(least) => least.saturating_sub(digits.len()),
            None => self.zeros(prefix.len() + digits.len()),
        };
        self.write_number(out, prefix, zeros, digits);
    }

    /// Writes text, counting width and precision in bytes, as C and bash do.
    pub fn write_bytes(&self, out: &mut Vec<u8>, text: &[u8]) {
        let length = text.len().min(self.precision.unwrap_or(usize::MAX));
        self.write_padded(out, &text[..length]);
    }

    /// Writes all of `text`, padded to the width in bytes: for `%c`, which ignores the precision.
    pub fn write_padded(&self, out: &mut Vec<u8>, text: &[u8]) {
        self.pad(out, text.len(), |out| out.extend_from_slice(text));
    }

    /// Writes text, counting width and precision in characters, as gawk does.
    pub fn write_chars(&self, out: &mut Vec<u8>, text: &[u8]) {
        if text.is_ascii() {
            return self.write_bytes(out, text);
        }
        let mut characters = 0;
        let mut length = 0;
        for (_, end, _) in text.char_indices().take(self.precision.unwrap_or(usize::MAX)) {
            characters += 1;
            length = end;
        }
        self.pad(out, characters, |out| out.extend_from_slice(&text[..length]));
    }

    pub(super) fn sign(&self, negative: bool) -> &'static [u8] {
        if negative {
            b"-"
        } else if self.plus {
            b"+"
        } else if self.space {
            b" "
        } else {
            b""
        }
    }

    /// How many zeros the `0` flag adds to a number of this length.
    pub(super) fn zeros(&self, length: usize) -> usize {
        if self.zero && !self.left { self.width.saturating_sub(length) } else { 0 }
    }

    pub(super) fn write_number(&self, out: &mut Vec<u8>, prefix: &[u8], zeros: usize, body: &[u8]) {
        self.pad(out, prefix.len() + zeros + body.len(), |out| {
            out.extend_from_slice(prefix);
            out.resize(out.len() + zeros, b'0');
            out.extend_from_slice(body);
        });
    }

    fn pad(&self, out: &mut Vec<u8>, length: usize, body: impl FnOnce(&mut Vec<u8>)) {
        let spaces = self.width.saturating_sub(length);
        if !self.left {
            out.resize(out.len() + spaces, b' ');
        }
        body(out);
        if self.left {
            out.resize(out.len() + spaces, b' ');
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_integers_as_c_does() {
        for (format, value, expected) in [
            ("05d", -42, "-0042"),
            ("-+6.3ld", 7, "+007  "),
            ("08.3d", 7, "     007"),
            (".0d", 0, ""),
            ("#.0o", 0, "0"),
            ("#o", 0, "0"),
            ("#o", 8, "010"),
            ("#.3o", 8, "010"),
            ("#06X", 255, "0X00FF"),
            ("u", -1, "18446744073709551615"),
        ] {
            let (spec, used) = Spec::parse(format.as_bytes());
            let mut out = Vec::new();
            spec.write_signed(&mut out, value);
            assert_eq!((out.as_bstr(), used), (expected.into(), format.len()), "%{format}");
        }
    }

    #[test]
    fn counts_text_in_bytes_or_characters() {
        let spec = Spec::parse(b"4.2s").0;
        let mut out = Vec::new();
        spec.write_bytes(&mut out, "éèa".as_bytes());
        spec.write_chars(&mut out, "éèa".as_bytes());
        assert_eq!(out.as_bstr(), "  é  éè");
    }
}
