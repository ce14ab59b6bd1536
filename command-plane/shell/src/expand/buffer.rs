//! The text of a word as it is expanded.

use mirage_pattern::{escape_regex, escape_wildcard};

/// What the text is for, which decides what quoting does to it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Fields,
    Text,
    /// A here-document, where `$*` ignores `$IFS`.
    Document,
    Pattern,
    Regex,
    /// The last part of `${name/pattern/…}`, where `&` is the match.
    Replacement,
    /// A subscript inside arithmetic, which will be parsed as a word again.
    Subscript,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mark {
    /// Written in the script: it may hold wildcards, but is never split.
    Literal,
    /// The result of an unquoted expansion.
    Open,
    /// Even if it is empty, it makes a field.
    Quoted,
    /// The end of a field.
    Break,
}

pub(super) struct Buffer {
    pub purpose: Purpose,
    pub text: Vec<u8>,
    /// Where each stretch ends. Only fields need them.
    pub marks: Vec<(usize, Mark)>,
    /// A `"$@"` had no elements, so its quotes do not make a field.
    pub vanished: bool,
}

impl Mark {
    pub fn of(quoted: bool) -> Self {
        if quoted { Self::Quoted } else { Self::Open }
    }
}

impl Buffer {
    pub fn new(purpose: Purpose) -> Self {
        Self { purpose, text: Vec::new(), marks: Vec::new(), vanished: false }
    }

    #[inline]
    pub fn push(&mut self, text: &[u8], mark: Mark) {
        let bracketed = self.purpose == Purpose::Regex && self.in_bracket();
        let mut escape = |special: &[u8]| {
            for &byte in text {
                if special.contains(&byte) {
                    self.text.push(b'\\');
                }
                self.text.push(byte);
            }
        };
        match (self.purpose, mark) {
            (Purpose::Pattern, Mark::Quoted) => self.text.extend(escape_wildcard(text)),
            (Purpose::Regex, Mark::Quoted) if bracketed => self.text.extend_from_slice(text),
            (Purpose::Regex, Mark::Quoted) => self.text.extend(escape_regex(text)),
            (Purpose::Replacement, Mark::Quoted) => escape(b"\\&"),
            (Purpose::Subscript, Mark::Quoted) => escape(b"[]$`~\\'\""),
            _ => self.text.extend_from_slice(text),
        }
        if self.purpose == Purpose::Fields {
            match self.marks.last_mut() {
                Some((end, last)) if *last == mark => *end = self.text.len(),
                _ => self.marks.push((self.text.len(), mark)),
            }
        }
    }

    /// Whether a regular expression stops inside `[…]`, where a backslash would be a member.
    fn in_bracket(&self) -> bool {
        let mut rest = &self.text[..];
        let mut inside = false;
        loop {
            (rest, inside) = match (rest, inside) {
                ([], _) => return inside,
                ([b'\\', _, rest @ ..], false) => (rest, false),
                (
                    [b'[', b'^', b']', rest @ ..] | [b'[', b']', rest @ ..] | [b'[', rest @ ..],
                    false,
                ) => (rest, true),
                ([b':', b']', rest @ ..], true) if rest.contains(&b']') => (rest, true),
                ([byte, rest @ ..], _) => (rest, inside && *byte != b']'),
            };
        }
    }

    /// Each stretch, with its mark.
    pub fn stretches(&self) -> impl Iterator<Item = (&[u8], Mark)> {
        let mut start = 0;
        self.marks.iter().map(move |&(end, mark)| {
            let text = &self.text[start..end];
            start = end;
            (text, mark)
        })
    }
}
