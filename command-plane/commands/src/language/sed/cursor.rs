//! The pieces of a script's text: numbers, labels, delimited strings and escapes.

use crate::text::values::split_while;

/// A place in a script.
pub(super) struct Cursor<'a> {
    text: &'a [u8],
    pub(super) at: usize,
}

/// Reads the escape of a character that `text` starts, just after its backslash: the byte, and
/// the length of the escape.
pub(super) fn character_escape(text: &[u8]) -> Option<(u8, usize)> {
    let (&letter, rest) = text.split_first()?;
    let (radix, most) = match letter {
        b'd' => (10, 3),
        b'o' => (8, 3),
        b'x' => (16, 2),
        b'c' if rest.starts_with(br"\\") => return Some((0x1c, 3)),
        b'c' => return rest.first().map(|byte| (byte.to_ascii_uppercase() ^ 0x40, 2)),
        b'a' => return Some((7, 1)),
        _ => return b"tnvfr".iter().position(|&known| known == letter).map(|at| (9 + at as u8, 1)),
    };
    let digits = rest.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
    let (value, count) =
        digits.fold((0, 0), |(value, count), digit| (value * radix + digit, count + 1));
    Some((if count == 0 { letter } else { value as u8 }, 1 + count))
}

/// Replaces the escapes of characters. Other escapes keep their backslash if `keep` says so.
pub(super) fn unescaped(mut text: &[u8], keep: impl Fn(u8) -> bool) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    while let Some((&byte, rest)) = text.split_first() {
        let (byte, length) = match rest.first() {
            Some(&next) if byte == b'\\' => character_escape(rest).unwrap_or_else(|| {
                out.extend(keep(next).then_some(b'\\'));
                (next, 1)
            }),
            _ => (byte, 0),
        };
        out.push(byte);
        text = &rest[length..];
    }
    out
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0 }
    }

    fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    pub(super) fn peek(&self) -> Option<u8> {
        self.rest().first().copied()
    }

    pub(super) fn take(&mut self) -> Option<u8> {
        self.peek().inspect(|_| self.at += 1)
    }

    pub(super) fn eat(&mut self, byte: u8) -> bool {
        self.peek() == Some(byte) && self.take().is_some()
    }

    pub(super) fn take_while(&mut self, test: impl Fn(u8) -> bool) -> &'a [u8] {
        let taken = split_while(self.rest(), test).0;
        self.at += taken.len();
        taken
    }

    pub(super) fn skip_blanks(&mut self) -> &mut Self {
        self.take_while(|byte| byte == b' ' || byte == b'\t');
        self
    }

    pub(super) fn number(&mut self) -> Option<u64> {
        crate::text::values::decimal(self.take_while(|byte| byte.is_ascii_digit()))
    }

    pub(super) fn label(&mut self) -> &'a [u8] {
        self.skip_blanks().take_while(|byte| !b"\n \t;}#".contains(&byte))
    }

    pub(super) fn rest_of_line(&mut self) -> &'a [u8] {
        self.skip_blanks().take_while(|byte| byte != b'\n')
    }

    /// The text of `a`, `i`, `c` or `e`, with its newline. `None` if the script ends first.
    pub(super) fn text(&mut self) -> Option<Vec<u8>> {
        self.skip_blanks().peek()?;
        if self.eat(b'\\') {
            self.eat(b'\n');
            if self.peek().is_none() {
                return Some(Vec::new());
            }
        }
        let mut raw = Vec::new();
        while let Some(byte) = self.take().filter(|&byte| byte != b'\n') {
            match byte {
                b'\\' => raw.extend(self.take().map(|next| [byte, next]).into_iter().flatten()),
                _ => raw.push(byte),
            }
        }
        raw.push(b'\n');
        Some(unescaped(&raw, |_| false))
    }

    /// The next byte, unless the line has ended.
    fn take_in_line(&mut self) -> Option<u8> {
        self.peek().filter(|&byte| byte != b'\n').and_then(|_| self.take())
    }

    /// Copies what follows a `[`, up to its `]`.
    pub(super) fn bracket(&mut self, out: &mut Vec<u8>) -> Option<()> {
        out.extend([b'^', b']'].into_iter().filter(|&byte| self.eat(byte)));
        loop {
            let byte = self.take_in_line()?;
            out.push(byte);
            match (byte, self.peek()) {
                (b']', _) => return Some(()),
                (b'[', Some(mark @ (b':' | b'.' | b'='))) => {
                    out.extend(self.take());
                    while !self.rest().starts_with(&[mark, b']']) {
                        out.push(self.take_in_line()?);
                    }
                    out.extend([self.take()?, self.take()?]);
                }
                _ => {}
            }
        }
    }

    /// The text up to `delimiter`, in which that has lost its backslash. `None` if there is no end.
    pub(super) fn delimited(&mut self, delimiter: u8, is_regex: bool) -> Option<Vec<u8>> {
        let mut out = Vec::new();
        loop {
            match self.take_in_line()? {
                byte if byte == delimiter => return Some(out),
                b'\\' => {
                    let next = self.take()?;
                    if next != b'\n' && (next != delimiter || (!is_regex && next == b'&')) {
                        out.push(b'\\');
                    }
                    out.push(next);
                }
                b'[' if is_regex => {
                    out.push(b'[');
                    self.bracket(&mut out)?;
                }
                byte => out.push(byte),
            }
        }
    }
}
