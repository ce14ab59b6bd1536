//! Cuts the input into tokens. It reads no further than the line that it is in.

use bytes::{Buf, Bytes};
use mirage_runtime::Input;

use super::number::{Fault, Outcome};

#[derive(Clone, PartialEq)]
pub(super) enum Token {
    Number(String),
    Text(Vec<u8>),
    Name(String),
    /// A keyword, an operator or a newline.
    Mark(&'static str),
    End,
}

const KEYWORDS: &str = "auto break continue define else for halt ibase if last length limits obase \
                        print quit read return scale sqrt void warranty while";

/// Longer ones come before those that they start with.
const MARKS: &str =
    "++ -- += -= *= /= %= ^= == != <= >= && || + - * / % ^ = < > ! ( ) [ ] { } , ; . \n";

pub(super) struct Scanner {
    input: Input,
    /// What is left of the current line.
    rest: Bytes,
    pub line: usize,
}

impl Scanner {
    pub(super) fn new(input: Input) -> Self {
        Self { input, rest: Bytes::new(), line: 0 }
    }

    /// Reads a line if the last is used up, and says whether there is more.
    fn fill(&mut self) -> Outcome<bool> {
        if self.rest.is_empty() {
            self.rest = self.input.line(b'\n')?.unwrap_or_default();
            if !self.rest.is_empty() {
                self.line += 1;
            }
        }
        Ok(!self.rest.is_empty())
    }

    /// What comes before `end`, which is passed over.
    fn until(&mut self, end: &[u8], unfinished: &str) -> Outcome<Vec<u8>> {
        let mut text = Vec::new();
        while self.fill()? {
            let found = memchr::memmem::find(&self.rest, end);
            text.extend(self.rest.split_to(found.unwrap_or(self.rest.len())));
            if found.is_some() {
                self.rest.advance(end.len());
                return Ok(text);
            }
        }
        Err(unfinished.into())
    }

    /// A number, which may go on in the next line as long ones are printed.
    fn number(&mut self) -> Outcome<Token> {
        let mut digits = String::new();
        let mut has_point = false;
        while self.fill()? {
            match self.rest[..] {
                [b'\\', b'\n', ..] => self.rest.advance(2),
                [b'.', ..] if has_point => break,
                [digit @ (b'0'..=b'9' | b'A'..=b'Z' | b'.'), ..] => {
                    has_point |= digit == b'.';
                    digits.push(self.rest.get_u8().into());
                }
                _ => break,
            }
        }
        Ok(Token::Number(digits))
    }

    pub(super) fn token(&mut self) -> Outcome<Token> {
        while self.fill()? {
            match self.rest[..] {
                [b' ' | b'\t', ..] => self.rest.advance(1),
                [b'\\', b'\n', ..] => self.rest.advance(2),
                [b'#', ..] => {
                    self.rest.advance(self.rest.strip_suffix(b"\n").unwrap_or(&self.rest).len())
                }
                [b'/', b'*', ..] => {
                    self.rest.advance(2);
                    self.until(b"*/", "EOF encountered in a comment.")?;
                }
                [b'"', ..] => {
                    self.rest.advance(1);
                    return self.until(b"\"", "illegal character: \"").map(Token::Text);
                }
                [b'0'..=b'9' | b'A'..=b'Z', ..] | [b'.', b'0'..=b'9' | b'A'..=b'Z', ..] => {
                    return self.number();
                }
                [b'a'..=b'z', ..] => return Ok(self.word()),
                _ => return self.mark(),
            }
        }
        Ok(Token::End)
    }

    /// A name or a keyword.
    fn word(&mut self) -> Token {
        let is_name_byte = |byte: &&u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
        let length = self.rest.iter().take_while(is_name_byte).count();
        let name = String::from_utf8_lossy(&self.rest.split_to(length)).into_owned();
        match KEYWORDS.split(' ').find(|&keyword| keyword == name) {
            Some(keyword) => Token::Mark(keyword),
            None => Token::Name(name),
        }
    }

    fn mark(&mut self) -> Outcome<Token> {
        let Some(mark) = MARKS.split(' ').find(|mark| self.rest.starts_with(mark.as_bytes()))
        else {
            let shown = self.rest.get_u8().escape_ascii();
            return Err(Fault::Message(format!("illegal character: {shown}")));
        };
        self.rest.advance(mark.len());
        Ok(Token::Mark(mark))
    }

    pub(super) fn skip_line(&mut self) {
        self.rest.clear();
    }
}
