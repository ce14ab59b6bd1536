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
    Some(match text {
        [b'a', ..] => (b'\x07', 1),
        [b'f', ..] => (b'\x0c', 1),
        [b'n', ..] => (b'\n', 1),
        [b'r', ..] => (b'\r', 1),
        [b't', ..] => (b'\t', 1),
        [b'v', ..] => (b'\x0b', 1),
        [b'd', ..] => numeric_escape(text, 10, 3),
        [b'o', ..] => numeric_escape(text, 8, 3),
        [b'x', ..] => numeric_escape(text, 16, 2),
        [b'c', b'\\', b'\\', ..] => (control(b'\\'), 3),
        [b'c', key, ..] => (control(*key), 2),
        // GNU's sed drops a `c` that has no key, which leaves the backslash.
        [b'c'] => (b'\\', 1),
        _ => return None,
    })
}

/// The byte that a terminal sends for Control and `key`.
fn control(key: u8) -> u8 {
    key.to_ascii_uppercase() ^ 0x40
}

/// A letter and the digits after it. Without any, it stands for the letter.
fn numeric_escape(text: &[u8], radix: u32, max_digits: usize) -> (u8, usize) {
    let mut value = 0;
    let mut length = 1;
    for &byte in text[1..].iter().take(max_digits) {
        let Some(digit) = char::from(byte).to_digit(radix) else { break };
        value = value * radix + digit;
        length += 1;
    }
    if length == 1 { (text[0], 1) } else { (value as u8, length) }
}

/// What becomes of the backslash of an escape that stands for no character.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OtherEscapes {
    KeepBackslash,
    DropBackslash,
}

/// What lies between two delimiters.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Delimited {
    /// A delimiter inside its brackets does not end it.
    Regex,
    Text,
}

/// Replaces the escapes of characters.
pub(super) fn unescaped(mut text: &[u8], others: OtherEscapes) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    while let Some((&byte, rest)) = text.split_first() {
        text = rest;
        if byte != b'\\' || rest.is_empty() {
            out.push(byte);
        } else if let Some((character, length)) = character_escape(rest) {
            out.push(character);
            text = &rest[length..];
        } else {
            if others == OtherEscapes::KeepBackslash {
                out.push(b'\\');
            }
            out.push(rest[0]);
            text = &rest[1..];
        }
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
        let byte = self.peek()?;
        self.at += 1;
        Some(byte)
    }

    pub(super) fn eat(&mut self, byte: u8) -> bool {
        if self.peek() != Some(byte) {
            return false;
        }
        self.at += 1;
        true
    }

    pub(super) fn take_while(&mut self, test: impl Fn(u8) -> bool) -> &'a [u8] {
        let (taken, _) = split_while(self.rest(), test);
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
        while let Some(byte) = self.take()
            && byte != b'\n'
        {
            if byte != b'\\' {
                raw.push(byte);
            } else if let Some(escaped) = self.take() {
                raw.extend([byte, escaped]);
            }
        }
        raw.push(b'\n');
        Some(unescaped(&raw, OtherEscapes::DropBackslash))
    }

    /// The next byte, unless the line has ended.
    fn take_in_line(&mut self) -> Option<u8> {
        if self.peek() == Some(b'\n') { None } else { self.take() }
    }

    /// Copies what follows a `[`, up to its `]`.
    pub(super) fn bracket(&mut self, out: &mut Vec<u8>) -> Option<()> {
        if self.eat(b'^') {
            out.push(b'^');
        }
        // A `]` that comes first is a member, not the end.
        if self.eat(b']') {
            out.push(b']');
        }
        loop {
            let byte = self.take_in_line()?;
            out.push(byte);
            match (byte, self.peek()) {
                (b']', _) => return Some(()),
                (b'[', Some(mark @ (b':' | b'.' | b'='))) => {
                    out.push(self.take()?);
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
    pub(super) fn delimited(&mut self, delimiter: u8, content: Delimited) -> Option<Vec<u8>> {
        let is_regex = content == Delimited::Regex;
        let mut out = Vec::new();
        loop {
            match self.take_in_line()? {
                byte if byte == delimiter => return Some(out),
                b'\\' => {
                    let next = self.take()?;
                    // In a replacement, an `&` needs its backslash even if it is the delimiter.
                    let is_plain =
                        next == b'\n' || (next == delimiter && (is_regex || next != b'&'));
                    if !is_plain {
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
