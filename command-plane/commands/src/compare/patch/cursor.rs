//! Reading a patch line by line.

use bstr::ByteSlice;
use mirage_runtime::Error;

/// A line of a file or of a patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Line<'a> {
    /// The line without its newline.
    pub text: &'a [u8],
    pub has_newline: bool,
}

impl<'a> Line<'a> {
    pub fn split(text: &'a [u8]) -> impl Iterator<Item = Self> {
        text.lines_with_terminator().map(|line| match line.strip_suffix(b"\n") {
            Some(text) => Self { text, has_newline: true },
            None => Self { text: line, has_newline: false },
        })
    }
}

/// The lines of a patch, and a place in them.
pub(super) struct Cursor<'a> {
    pub lines: Vec<Line<'a>>,
    /// The index of the current line.
    pub at: usize,
    /// How many blanks are in front of each line of an indented patch.
    indent: usize,
    /// Whether the patch itself has CRLF line ends, whose carriage returns are not part of the file.
    pub strips_cr: bool,
    /// Whether carriage returns are kept even then, as `--binary` asks.
    pub keeps_cr: bool,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let lines = Line::split(text).collect();
        Self { lines, at: 0, indent: 0, strips_cr: false, keeps_cr: false }
    }

    /// Takes the indentation and the line end of a file's first hunk header for those of all its hunks.
    pub fn adopt_layout_of(&mut self, line: &[u8]) {
        self.indent = line.len() - line.trim_ascii_start().len();
        self.strips_cr = line.ends_with(b"\r") && !self.keeps_cr;
    }

    /// The current line, without the patch's indentation and carriage return.
    pub fn peek(&self) -> Option<&'a [u8]> {
        let text = self.lines.get(self.at)?.text;
        let blanks = text.iter().take(self.indent).take_while(|byte| b" \t".contains(byte)).count();
        let text = &text[blanks..];
        match text.strip_suffix(b"\r") {
            Some(stripped) if self.strips_cr => Some(stripped),
            _ => Some(text),
        }
    }

    pub fn peek_starts_with(&self, prefix: &[u8]) -> bool {
        self.peek().is_some_and(|line| line.starts_with(prefix))
    }

    pub fn advance(&mut self) {
        self.at += 1;
    }

    /// Takes the current line less its first `skip` bytes, and a "No newline" note after it.
    pub fn take(&mut self, skip: usize) -> Line<'a> {
        let text = self.peek().unwrap_or_default().get(skip..).unwrap_or_default();
        self.advance();
        let lacks_newline = self.peek_starts_with(b"\\");
        if lacks_newline {
            self.advance();
        }
        Line { text, has_newline: !lacks_newline }
    }

    /// The error for a hunk that cannot go on with the current line.
    pub fn malformed(&self) -> Error {
        let Some(line) = self.peek() else {
            return Error::fatal("**** unexpected end of file in patch");
        };
        let number = self.at + 1;
        Error::fatal(format_args!("**** malformed patch at line {number}: {}\n", line.as_bstr()))
    }
}
