//! The text of a program, which may be put together from several pieces.

use mirage_pattern::{Dialect, Regex};

use crate::syntax::{Program, SyntaxError, parse};

#[derive(Default)]
pub(crate) struct Source {
    text: Vec<u8>,
    /// Where each piece starts, and its name.
    pieces: Vec<(usize, String)>,
}

impl Source {
    pub(crate) fn add(&mut self, name: String, text: &[u8]) {
        self.pieces.push((self.text.len(), name));
        self.text.extend_from_slice(text);
        self.text.push(b'\n');
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    /// The program, with its regular expressions compiled.
    pub(crate) fn compile(&self) -> Result<(Program, Vec<Regex>), SyntaxError> {
        let starts: Vec<usize> = self.pieces.iter().map(|(start, _)| *start).collect();
        let program = parse(&self.text, &starts)?;
        let regexes = program.regexes.iter().map(|(source, offset)| {
            Regex::new(source, Dialect::Awk).map_err(|error| SyntaxError {
                message: format!("error: {error}: /{source}/"),
                offset: *offset,
            })
        });
        let regexes = regexes.collect::<Result<_, _>>()?;
        Ok((program, regexes))
    }

    /// The piece and the line at `offset`, as a message starts.
    pub(crate) fn place(&self, offset: usize) -> String {
        let Some((start, name)) = self.pieces.iter().rfind(|(start, _)| *start <= offset) else {
            return String::new();
        };
        let before = &self.text[*start..offset.min(self.text.len() - 1)];
        format!("{name}:{}:", 1 + memchr::memchr_iter(b'\n', before).count())
    }

    /// The line at `offset`, and how many characters of it come before that.
    pub(crate) fn line(&self, offset: usize) -> (&[u8], usize) {
        let (before, after) = self.text.split_at(offset.min(self.text.len().saturating_sub(1)));
        let start = memchr::memrchr(b'\n', before).map_or(0, |at| at + 1);
        let end = before.len() + memchr::memchr(b'\n', after).unwrap_or(after.len());
        (&self.text[start..end], crate::data::characters::count(&before[start..]))
    }
}

/// Parses `program` and compiles its regular expressions without running it. The error is the
/// message that `awk` would give.
pub fn check_syntax(program: &[u8]) -> Result<(), String> {
    let mut source = Source::default();
    source.add("cmd. line".to_owned(), program);
    source.compile().map(drop).map_err(|error| format!("{} {error}", source.place(error.offset)))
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
