//! The parser's place in the text, its limits and its errors.

use std::sync::Arc;

use bstr::ByteSlice;
use bytes::Bytes;
use mirage_runtime::{Budget, Limits, Stop};

use super::alias::Expanding;
use super::{AMPLE_STACK, Aliases, HereDocument, with_stack};

pub(crate) const KEYWORDS: [&str; 22] = [
    "if", "then", "else", "elif", "fi", "case", "esac", "for", "select", "while", "until", "do",
    "done", "in", "function", "time", "{", "}", "!", "[[", "]]", "coproc",
];

/// Why a script cannot be parsed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct SyntaxError {
    /// The line where it shows, from 1.
    pub line: u32,
    /// What is wrong.
    pub message: Box<str>,
    pub(crate) problem: Problem,
    /// It is inside `$( )`.
    pub(crate) in_substitution: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Problem {
    Invalid,
    /// More text could complete it.
    Incomplete,
    TooDeep,
    Stopped(Stop),
}

pub(super) type Parsed<T> = Result<T, SyntaxError>;

/// Parses a script without running it, with `extglob` on and the default limit on nesting.
pub fn check_syntax(script: &[u8]) -> Result<(), SyntaxError> {
    parse_all(script).map(drop)
}

/// Whether a script stops in the middle of a command, so that an editor should ask for more.
pub fn is_incomplete(script: &[u8]) -> bool {
    match parse_all(script) {
        Ok(parser) => parser.cut_short || parser.open_here_document.is_some(),
        Err(error) => error.problem == Problem::Incomplete,
    }
}

/// A parser for a script that is not being run.
pub(super) fn parser_for_checking(script: &[u8]) -> Parser {
    let mut parser = Parser::new(Bytes::copy_from_slice(script), Limits::default().nesting);
    parser.extglob = true;
    parser
}

fn parse_all(script: &[u8]) -> Parsed<Parser> {
    let mut parser = parser_for_checking(script);
    while parser.next_line()?.is_some() {}
    Ok(parser)
}

pub(crate) struct Parser {
    pub(super) text: Bytes,
    pub(super) at: usize,
    /// How far lines have been counted.
    counted_to: usize,
    /// The line there. The newlines in an alias are taken off in advance, so it may be negative.
    pub(super) counted_line: i64,
    depth_left: u64,
    /// How many more bytes may be read a second time. It keeps parsing linear.
    pub(super) rereads_left: usize,
    /// Here-documents whose bodies start on the next line.
    pub(super) pending: Vec<Arc<HereDocument>>,
    pub(super) in_substitution: bool,
    /// On the right of an assignment, where a `~` may follow a colon.
    pub(super) in_value: bool,
    pub(super) in_document: bool,
    pub(super) expanding: Expanding,
    /// The text ends with a backslash that would join the next line.
    pub(super) cut_short: bool,
    /// The delimiter of a here-document that the end of the text closed.
    pub open_here_document: Option<Vec<u8>>,
    pub extglob: bool,
    pub aliases: Option<Aliases>,
}

pub(super) fn is_delimiter(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}

/// The length of the variable name at the start of `text`.
pub(crate) fn name_length(text: &[u8]) -> usize {
    match text.first() {
        Some(first) if first.is_ascii_digit() => 0,
        _ => text.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count(),
    }
}

pub(crate) fn is_name(text: &[u8]) -> bool {
    !text.is_empty() && name_length(text) == text.len()
}

impl Parser {
    pub fn new(text: Bytes, max_depth: u64) -> Self {
        Self {
            rereads_left: text.len().saturating_mul(8).saturating_add(1 << 18),
            text,
            at: 0,
            counted_to: 0,
            counted_line: 1,
            depth_left: max_depth,
            pending: Vec::new(),
            in_substitution: false,
            in_value: false,
            in_document: false,
            expanding: Expanding::default(),
            cut_short: false,
            open_here_document: None,
            extglob: false,
            aliases: None,
        }
    }

    /// Gives the first line a number other than 1.
    pub fn start_at_line(&mut self, line: u32) {
        self.counted_to = 0;
        self.counted_line = line.into();
    }

    /// The text that has not been read.
    pub fn rest(&self) -> &[u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    pub fn shared_rest(&self) -> Bytes {
        self.text.slice(self.at.min(self.text.len())..)
    }

    /// Passes over all but the last `count` bytes.
    pub fn skip_to_last(&mut self, count: usize) {
        self.at = self.at.max(self.text.len().saturating_sub(count));
    }

    pub(super) fn since(&self, start: usize) -> Bytes {
        self.text.slice(start.min(self.at)..self.at)
    }

    pub fn line(&mut self) -> u32 {
        let from = self.counted_to;
        let between = self.text.get(from.min(self.at)..from.max(self.at)).unwrap_or_default();
        let count = memchr::memchr_iter(b'\n', between).count() as i64;
        self.counted_line += if from <= self.at { count } else { -count };
        self.counted_to = self.at;
        u32::try_from(self.counted_line).unwrap_or(1)
    }

    /// The next byte, after any joined lines.
    pub(super) fn peek(&mut self) -> Option<u8> {
        while self.rest().starts_with(b"\\\n") {
            self.at += 2;
            self.cut_short = self.at == self.text.len();
        }
        self.rest().first().copied()
    }

    /// Takes the next byte as it stands.
    pub(super) fn take(&mut self) -> Option<u8> {
        let byte = self.rest().first().copied()?;
        self.at += 1;
        Some(byte)
    }

    /// Takes `token` if it comes next.
    pub(super) fn eat(&mut self, token: &str) -> bool {
        self.peek();
        let start = self.at;
        let found = token.bytes().all(|byte| self.peek() == Some(byte) && self.take().is_some());
        if !found {
            self.at = start;
        }
        found
    }

    pub(super) fn sees(&mut self, token: &str) -> bool {
        let start = self.at;
        let found = self.eat(token);
        self.at = start;
        found
    }

    /// Skips blanks and a comment, and gives the next byte.
    pub(super) fn skip_blanks(&mut self) -> Option<u8> {
        loop {
            match self.peek()? {
                b' ' | b'\t' => self.at += 1,
                b'#' => self.at += self.rest().find_byte(b'\n').unwrap_or(self.rest().len()),
                byte => return Some(byte),
            }
        }
    }

    /// Skips blank lines too, taking the here-documents that follow them.
    pub(super) fn skip_lines(&mut self) -> Option<u8> {
        while self.skip_blanks()? == b'\n' {
            self.at += 1;
            self.read_here_documents();
        }
        self.peek()
    }

    /// Takes `word` if it comes next and stands alone.
    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        let start = self.at;
        let found = self.eat(word)
            && self.peek().is_none_or(is_delimiter)
            && !(word == "!" && self.extglob && self.sees("("));
        if !found {
            self.at = start;
        }
        found
    }

    /// The reserved word that comes next, which is left in place.
    pub(super) fn keyword(&mut self) -> Option<&'static str> {
        let first = self.peek()?;
        let start = self.at;
        let mut likely = KEYWORDS.into_iter().filter(|word| word.bytes().next() == Some(first));
        let found = likely.find(|word| self.eat_word(word));
        self.at = start;
        found
    }

    pub(super) fn expect_word(&mut self, word: &str) -> Parsed<()> {
        self.skip_lines();
        if self.eat_word(word) { Ok(()) } else { Err(self.unexpected()) }
    }

    /// Parses one level further in.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth_left == 0 {
            return Err(self.error(Problem::TooDeep, "syntax error: nested too deeply".into()));
        }
        self.depth_left -= 1;
        let cramped = stacker::remaining_stack().is_none_or(|left| left < AMPLE_STACK);
        let budget = if cramped { Budget::current() } else { None };
        let result = match budget {
            Some(budget) => {
                budget.nest(0, || Ok(parse(self))).unwrap_or_else(|why| Err(self.stopped(why)))
            }
            None => with_stack(|| parse(self)),
        };
        self.depth_left += 1;
        result
    }

    /// A tree takes far more memory than its text, so parsing obeys the budget of its thread.
    pub(super) fn check_budget(&mut self) -> Parsed<()> {
        Budget::check_current().map_err(|why| self.stopped(why))
    }

    fn stopped(&mut self, why: Stop) -> SyntaxError {
        self.error(Problem::Stopped(why), why.to_string())
    }

    /// Counts `bytes` that are read a second time, and fails once there have been too many.
    pub(super) fn charge(&mut self, bytes: usize) -> Parsed<()> {
        let Some(left) = self.rereads_left.checked_sub(bytes) else {
            return Err(self.invalid("syntax error: too many aliases or ambiguous brackets"));
        };
        self.rereads_left = left;
        Ok(())
    }

    /// Goes back to `start`, to read the text in another way.
    pub(super) fn rewind(&mut self, start: usize) -> Parsed<()> {
        self.charge(self.at.saturating_sub(start))?;
        self.at = start;
        Ok(())
    }

    fn error(&mut self, problem: Problem, message: String) -> SyntaxError {
        SyntaxError {
            line: self.line(),
            message: message.into(),
            problem,
            in_substitution: self.in_substitution,
        }
    }

    pub(super) fn invalid(&mut self, message: impl Into<String>) -> SyntaxError {
        self.error(Problem::Invalid, message.into())
    }

    pub(super) fn unclosed(&mut self, closer: char) -> SyntaxError {
        let message = format!("unexpected EOF while looking for matching `{closer}'");
        self.error(Problem::Incomplete, message)
    }

    /// The error for whatever comes next.
    pub(super) fn unexpected(&mut self) -> SyntaxError {
        let Some(first) = self.skip_blanks() else {
            let error =
                self.error(Problem::Incomplete, "syntax error: unexpected end of file".into());
            return SyntaxError {
                line: error.line.saturating_add((!self.text.ends_with(b"\n")).into()),
                ..error
            };
        };
        let same_token = |&&byte: &&u8| match first {
            b'(' | b')' => false,
            _ if is_delimiter(first) => byte == first,
            _ => !is_delimiter(byte),
        };
        let length = self.rest().iter().take(80).take_while(same_token).count().max(1);
        let token = if first == b'\n' { b"newline" } else { &self.rest()[..length] };
        self.invalid(format!("syntax error near unexpected token `{}'", token.as_bstr()))
    }

    /// The line that is being read, for an error message.
    pub fn current_line(&self) -> &[u8] {
        let start = self.text[..self.at].rfind_byte(b'\n').map_or(0, |at| at + 1);
        let line = self.text[start..].lines().next().unwrap_or_default();
        &line[..line.len().min(400)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_gives_its_line() {
        let error = check_syntax(b"echo a\n\nif true; then fi").unwrap_err();
        assert_eq!(error.to_string(), "line 3: syntax error near unexpected token `fi'");
    }

    #[test]
    fn only_a_script_that_more_text_could_finish_is_incomplete() {
        for script in ["if a; then", "echo 'a", "a |", "a &&", "cat <<E\nx", "a \\", "f() {", "$(a"]
        {
            assert!(is_incomplete(script.as_bytes()), "{script}");
        }
        for script in ["", "a &", "fi", "a # \\", "cat <<E\nx\nE", "a )", "a \\\\"] {
            assert!(!is_incomplete(script.as_bytes()), "{script}");
        }
    }

    #[test]
    fn deep_nesting_is_refused_without_overflow() {
        for opener in ["$(", "( ", "{ ", "${a:-", "\"$(", "$((", "a=($(", "if ", "<(", "f() { "] {
            let error = check_syntax(opener.repeat(30_000).as_bytes()).unwrap_err();
            assert_eq!(error.problem, Problem::TooDeep, "{opener}");
        }
    }

    #[test]
    fn a_continuation_may_split_the_opener_of_a_process_substitution() {
        for script in ["a=( <\\\n(b) )", "cat <\\\n(b)", "for a in >\\\n(b); do :; done"] {
            assert_eq!(check_syntax(script.as_bytes()), Ok(()), "{script}");
        }
    }

    #[test]
    fn a_deep_tree_is_dropped_safely() {
        let script = ["{ ".repeat(9000), ":".into(), "; }".repeat(9000)].concat();
        assert_eq!(check_syntax(script.as_bytes()), Ok(()));
    }

    #[test]
    fn ambiguous_parentheses_cannot_take_exponential_time() {
        let script = ["$((a ".repeat(200), ") )".repeat(200)].concat();
        assert!(check_syntax(script.as_bytes()).unwrap_err().message.contains("ambiguous"));
    }
}
