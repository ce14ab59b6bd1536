//! The text of a program, which may be put together from several pieces.

use std::ops::Range;

use mirage_pattern::Regex;

use crate::data::characters;
use crate::mode::Mode;
use crate::syntax::{Program, RegexLiteral, SyntaxError, parse};

/// What messages call a program that is given as an argument.
pub(crate) const COMMAND_LINE: &str = "cmd. line";

/// One file or argument.
pub(crate) struct Piece {
    pub name: String,
    /// Where it lies in [`Source::text`].
    pub range: Range<usize>,
}

#[derive(Default)]
pub(crate) struct Source {
    pub text: Vec<u8>,
    pub pieces: Vec<Piece>,
    /// The indexes of the pieces that the command line names, in its order.
    pub roots: Vec<usize>,
    /// The index of the piece for each name that has been given to `@include` or `-i`.
    pub libraries: foldhash::HashMap<Vec<u8>, usize>,
}

impl Source {
    /// A program that is one argument.
    pub(crate) fn from_argument(text: &[u8]) -> Self {
        let mut source = Self::default();
        source.add_root(COMMAND_LINE.to_owned(), text);
        source
    }

    /// Adds a piece, and returns its index.
    pub(crate) fn add(&mut self, name: String, text: &[u8]) -> usize {
        let start = self.text.len();
        self.text.extend_from_slice(text);
        self.text.push(b'\n');
        self.pieces.push(Piece { name, range: start..self.text.len() });
        self.pieces.len() - 1
    }

    pub(crate) fn add_root(&mut self, name: String, text: &[u8]) {
        let piece = self.add(name, text);
        self.roots.push(piece);
    }

    /// The program, with its regular expressions compiled.
    pub(crate) fn compile(&self, mode: Mode) -> Result<(Program, Vec<Regex>), SyntaxError> {
        let program = parse(self, mode)?;
        let mut regexes = Vec::new();
        for RegexLiteral { source, offset } in &program.regexes {
            let regex = mode.compile_regex(source, false).map_err(|error| SyntaxError {
                message: format!("error: {error}: /{source}/"),
                offset: *offset,
            })?;
            regexes.push(regex);
        }
        Ok((program, regexes))
    }

    /// The piece and the line at `offset`, in the form that starts a message.
    pub(crate) fn place(&self, offset: usize) -> String {
        let Some(piece) = self.pieces.iter().rfind(|piece| piece.range.start <= offset) else {
            return String::new();
        };
        let before = &self.text[piece.range.start..offset.min(self.text.len() - 1)];
        let line = 1 + memchr::memchr_iter(b'\n', before).count();
        format!("{}:{line}:", piece.name)
    }

    /// The line at `offset`, and how many of its characters come before that.
    pub(crate) fn line(&self, offset: usize) -> (&[u8], usize) {
        let offset = offset.min(self.text.len().saturating_sub(1));
        let (before, after) = self.text.split_at(offset);
        let start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
        let end = offset + memchr::memchr(b'\n', after).unwrap_or(after.len());
        (&self.text[start..end], characters::count(&before[start..]))
    }
}

/// Parses `program` and compiles its regular expressions without running it. The error is the
/// message that `awk` would give.
pub fn check_syntax(program: &[u8]) -> Result<(), String> {
    let source = Source::from_argument(program);
    match source.compile(Mode::default()) {
        Ok(_) => Ok(()),
        Err(error) => Err(format!("{} {error}", source.place(error.offset))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_is_reported_with_its_line() {
        assert_eq!(check_syntax(b"{ print }"), Ok(()));
        assert_eq!(check_syntax(b"{\n1 +* 2 }").unwrap_err(), "cmd. line:2: syntax error");
        assert!(check_syntax(b"/(/").unwrap_err().contains("Unmatched ("));
    }
}
