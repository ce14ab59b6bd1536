//! Cuts a program into tokens, one at a time, since a string may hold more of the program.

use std::rc::Rc;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Kind {
    /// A name or a keyword.
    Word,
    /// `.name`.
    Field,
    /// `$name`.
    Variable,
    /// `@name`.
    Format,
    Number,
    /// Punctuation, an operator, or the quote that opens a string.
    Mark,
    #[default]
    End,
}

/// Longer ones come before those that they start with.
const LONG_MARKS: [&str; 13] =
    ["//=", "!=", "==", "//", "|=", "+=", "-=", "*=", "/=", "%=", "<=", ">=", ".."];

fn name_length(text: &[u8]) -> usize {
    match text.first() {
        Some(b'0'..=b'9') => 0,
        _ => text.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count(),
    }
}

/// The length of a name that may have modules before it.
fn path_length(text: &[u8]) -> usize {
    let mut length = name_length(text);
    while let [b':', b':', rest @ ..] = &text[length..]
        && let more @ 1.. = name_length(rest)
    {
        length += 2 + more;
    }
    length
}

fn number_length(text: &[u8]) -> usize {
    let digits =
        |from: usize| from + text[from..].iter().take_while(|b| b.is_ascii_digit()).count();
    let whole = digits(0);
    let end = if text.get(whole) == Some(&b'.') { digits(whole + 1) } else { whole };
    match text[end..] {
        [b'e' | b'E', b'0'..=b'9', ..] => digits(end + 1),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits(end + 2),
        _ => end,
    }
}

/// The length of the comment that `text` starts with. A backslash continues it on the next line.
fn comment_length(text: &[u8]) -> usize {
    let mut length = 0;
    loop {
        match &text[length..] {
            [] | [b'\n', ..] => return length,
            [b'\\', b'\r', b'\n', ..] => length += 3,
            [b'\\', b'\\' | b'\n', ..] => length += 2,
            _ => length += 1,
        }
    }
}

/// A place in a source, with the token that starts there.
#[derive(Clone, Default)]
pub(super) struct Lexer {
    pub source: Rc<str>,
    /// The path of the module. `None` is the main program.
    pub file: Option<Rc<str>>,
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
}

impl Lexer {
    pub(super) fn new(source: &str) -> Self {
        let mut lexer = Self { source: source.into(), ..Self::default() };
        lexer.advance();
        lexer
    }

    pub(super) fn text(&self) -> &str {
        &self.source[self.start..self.end]
    }

    pub(super) fn file_name(&self) -> &str {
        self.file.as_deref().unwrap_or("<top-level>")
    }

    fn skip_blanks(&mut self) {
        loop {
            let rest = &self.source.as_bytes()[self.end..];
            match rest.first() {
                Some(b' ' | b'\t' | b'\r' | b'\n') => self.end += 1,
                Some(b'#') => self.end += comment_length(rest),
                _ => return,
            }
        }
    }

    pub(super) fn advance(&mut self) {
        self.skip_blanks();
        let rest = &self.source[self.end..];
        let text = rest.as_bytes();
        let (kind, length) = match text {
            [] => (Kind::End, 0),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Kind::Number, number_length(text)),
            [b'.', name @ ..] if name_length(name) > 0 => (Kind::Field, 1 + name_length(name)),
            [b'$', name @ ..] if name_length(name) > 0 => (Kind::Variable, 1 + path_length(name)),
            [b'@', name @ ..] if name_length(name) > 0 => (Kind::Format, 1 + name_length(name)),
            _ if name_length(text) > 0 => (Kind::Word, path_length(text)),
            _ => {
                let long = LONG_MARKS.iter().find(|&mark| rest.starts_with(mark));
                (Kind::Mark, long.map_or(rest.ceil_char_boundary(1), |mark| mark.len()))
            }
        };
        self.kind = kind;
        self.start = self.end;
        self.end += length;
    }

    /// Moves over the plain part of a string, as it is written. The token is then the `"` or the
    /// `\(` that follows, or the end.
    pub(super) fn string_part(&mut self) -> std::ops::Range<usize> {
        let from = self.end;
        let mut at = self.end;
        let (kind, length) = loop {
            match &self.source.as_bytes()[at..] {
                [] => break (Kind::End, 0),
                [b'"', ..] => break (Kind::Mark, 1),
                [b'\\', b'(', ..] => break (Kind::Mark, 2),
                [b'\\', _, ..] => at += 2,
                _ => at += 1,
            }
        };
        self.kind = kind;
        self.start = at;
        self.end = at + length;
        from..at
    }
}
