//! Cuts a stream into JSON's tokens, or into lines.

use bytes::Bytes;

use super::escape::{Controls, find_special, unescape};
use super::quick::QuickReader;
use crate::unwind::{Outcome, Unwind};
use crate::value::{Text, Value, parse_number};

/// How many short strings are remembered. Records repeat their keys, which are then shared.
const SHARED_STRINGS: usize = 512;
const SHORT: usize = 24;

/// How often reading a container whole may fail in one chunk. Each time may cost the rest of it.
const MAX_MISSES: u8 = 6;

/// Starts each value under `--seq`.
pub(super) const RECORD_SEPARATOR: u8 = 0x1e;

/// Short strings that have been seen, by a hash of their bytes.
#[derive(Default)]
pub(super) struct Strings {
    slots: Vec<Option<Text>>,
}

impl Strings {
    #[inline]
    pub(super) fn share(&mut self, text: &[u8]) -> Text {
        if text.len() > SHORT {
            return Text::lossy(text);
        }
        let mut hash = 0_usize;
        for &byte in text {
            hash = hash.wrapping_mul(31).wrapping_add(byte.into());
        }
        match self.slots.get_mut(hash % SHARED_STRINGS) {
            Some(Some(known)) if known.as_bytes() == text => known.clone(),
            Some(slot) => slot.insert(Text::lossy(text)).clone(),
            None => Text::lossy(text),
        }
    }
}

/// Where the bytes come from.
pub(crate) trait Chunks {
    fn next_chunk(&mut self) -> Outcome<Option<Bytes>>;
}

impl Chunks for Option<Bytes> {
    fn next_chunk(&mut self) -> Outcome<Option<Bytes>> {
        Ok(self.take())
    }
}

pub(super) enum Token {
    Scalar(Value),
    /// One of `[]{},:`.
    Mark(u8),
    End,
}

pub(crate) struct Lexer<C> {
    pub chunks: C,
    /// `--seq`, which makes the record separator a mark.
    pub has_records: bool,
    chunk: Bytes,
    at: usize,
    /// How many bytes came before `chunk`.
    passed: usize,
    /// How many lines have ended, and where the last of them did.
    lines: usize,
    line_start: usize,
    /// Whether the last token was a word, whose end shows only at the next byte.
    looked_ahead: bool,
    strings: Strings,
    misses: u8,
}

#[inline]
pub(super) fn ends_word(byte: u8) -> bool {
    matches!(
        byte,
        b' ' | b'\t'
            | b'\r'
            | b'\n'
            | b'"'
            | b'['
            | b']'
            | b'{'
            | b'}'
            | b','
            | b':'
            | RECORD_SEPARATOR
    )
}

pub(super) fn word(text: &[u8]) -> Result<Value, &'static str> {
    match text {
        b"true" => Ok(true.into()),
        b"false" => Ok(false.into()),
        b"null" => Ok(Value::Null),
        [b't' | b'f', ..] | [b'n', b'u', ..] => Err("Invalid literal"),
        [b'\'', ..] => Err("Invalid string literal; expected \", but got '"),
        _ => parse_number(text).ok_or("Invalid numeric literal"),
    }
}

impl<C: Chunks> Lexer<C> {
    pub(crate) fn new(chunks: C) -> Self {
        let chunk = Bytes::new();
        let strings = Strings::default();
        Self {
            chunks,
            has_records: false,
            chunk,
            at: 0,
            passed: 0,
            lines: 0,
            line_start: 0,
            looked_ahead: false,
            strings,
            misses: 0,
        }
    }

    /// Makes it share equal strings, which pays on a long input.
    pub(crate) fn sharing(self) -> Self {
        Self { strings: Strings { slots: vec![None; SHARED_STRINGS] }, ..self }
    }

    /// Moves on to the next chunk, and says whether there is one.
    fn refill(&mut self) -> Outcome<bool> {
        self.passed += self.chunk.len();
        self.chunk = Bytes::new();
        self.at = 0;
        self.misses = 0;
        self.chunk = self.chunks.next_chunk()?.unwrap_or_default();
        if self.passed == 0 && self.chunk.starts_with("\u{feff}".as_bytes()) {
            self.at = 3;
        }
        Ok(!self.chunk.is_empty())
    }

    /// How many newlines of the current chunk lie beyond the line that is being read.
    pub(crate) fn lines_ahead(&self) -> usize {
        let ahead = memchr::memchr_iter(b'\n', &self.chunk[self.at..]).count();
        ahead.saturating_sub(usize::from(self.line_start < self.passed + self.at))
    }

    /// An error at the last token.
    #[cold]
    pub(super) fn error(&self, message: &str) -> Unwind {
        let mut line = self.lines + 1;
        let mut column = self.passed + self.at - self.line_start;
        // jq notices the end of a word only at the byte after it, and reports that place.
        match self.chunk.get(self.at) {
            Some(b'\n') if self.looked_ahead => {
                line += 1;
                column = 0;
            }
            Some(_) if self.looked_ahead => column += 1,
            _ => {}
        }
        let end = if self.chunk.is_empty() { " at EOF" } else { "" };
        Unwind::message(format!("{message}{end} at line {line}, column {column}"))
    }

    /// Passes over whatever comes before the first record separator. It is an error if there is
    /// text but no separator.
    pub(super) fn skip_to_first_record(&mut self) -> Outcome<()> {
        loop {
            let Some(&byte) = self.chunk.get(self.at) else {
                if self.refill()? {
                    continue;
                }
                if self.passed == 0 {
                    return Ok(());
                }
                return Err(self.error("Unfinished abandoned text"));
            };
            self.at += 1;
            match byte {
                RECORD_SEPARATOR => return Ok(()),
                b'\n' => self.end_line(),
                _ => {}
            }
        }
    }

    /// Whether the last token was a word that no blank has ended, so that it may have been cut short.
    pub(super) fn may_be_truncated(&self, is_number: bool) -> bool {
        match self.chunk.get(self.at) {
            Some(&next) => self.looked_ahead && next == RECORD_SEPARATOR,
            None => self.looked_ahead && is_number,
        }
    }

    fn end_line(&mut self) {
        self.lines += 1;
        self.line_start = self.passed + self.at;
    }

    /// The text up to the next `end` byte, which is passed over. `None` at the end of the input.
    pub(crate) fn until(&mut self, end: Option<u8>) -> Outcome<Option<Text>> {
        let mut start = Vec::new();
        loop {
            let rest = &self.chunk[self.at..];
            if let Some(length) = end.and_then(|end| memchr::memchr(end, rest)) {
                let last = &rest[..length];
                let line = if start.is_empty() {
                    Text::lossy(last)
                } else {
                    Text::lossy(&[&start, last].concat())
                };
                self.at += length + 1;
                self.end_line();
                return Ok(Some(line));
            }
            start.extend_from_slice(rest);
            if !self.refill()? {
                return Ok(if start.is_empty() { None } else { Some(Text::lossy(&start)) });
            }
        }
    }

    #[inline]
    pub(super) fn token(&mut self) -> Outcome<Token> {
        self.looked_ahead = false;
        loop {
            let Some(&byte) = self.chunk.get(self.at) else {
                if self.refill()? {
                    continue;
                }
                return Ok(Token::End);
            };
            self.at += 1;
            match byte {
                b' ' | b'\t' | b'\r' => {}
                b'\n' => self.end_line(),
                RECORD_SEPARATOR if self.has_records => return Ok(Token::Mark(byte)),
                b'[' | b']' | b'{' | b'}' | b',' | b':' => return Ok(Token::Mark(byte)),
                b'"' => return self.string().map(|text| Token::Scalar(text.into())),
                _ => return self.word().map(Token::Scalar),
            }
        }
    }

    /// A number or a literal, whose first byte has been passed.
    fn word(&mut self) -> Outcome {
        self.looked_ahead = true;
        let mut start = self.at - 1;
        let mut gathered = Vec::new();
        let value = loop {
            let length = self.chunk[self.at..].iter().position(|&byte| ends_word(byte));
            self.at = length.map_or(self.chunk.len(), |length| self.at + length);
            if length.is_some() && gathered.is_empty() {
                break word(&self.chunk[start..self.at]);
            }
            gathered.extend_from_slice(&self.chunk[start..self.at]);
            if length.is_some() || !self.refill()? {
                break word(&gathered);
            }
            start = 0;
        };
        value.map_err(|message| self.error(message))
    }

    #[inline]
    fn string(&mut self) -> Outcome<Text> {
        let rest = &self.chunk[self.at..];
        let Some(length) = find_special(rest).filter(|&at| rest[at] == b'"') else {
            return self.slow_string();
        };
        self.at += length + 1;
        Ok(self.strings.share(&rest[..length]))
    }

    /// The container that `mark`, the last token, opens, if it can be read in one go.
    #[inline]
    pub(super) fn whole_container(&mut self, mark: u8, wanted: Option<&[Text]>) -> Option<Value> {
        if self.misses == MAX_MISSES {
            return None;
        }
        let text = &self.chunk[..];
        let strings = &mut self.strings;
        let mut reader = QuickReader { text, at: self.at, lines: 0, line_start: 0, strings };
        let Some(value) = reader.value(mark, wanted, 0) else {
            self.misses += 1;
            return None;
        };
        self.at = reader.at;
        if reader.lines > 0 {
            self.lines += reader.lines;
            self.line_start = self.passed + reader.line_start;
        }
        Some(value)
    }

    /// A string that has escapes, or that goes on in the next chunk.
    fn slow_string(&mut self) -> Outcome<Text> {
        let mut written = Vec::new();
        let mut escaped = false;
        loop {
            let rest = &self.chunk[self.at..];
            let found = if escaped && !rest.is_empty() { Some(0) } else { find_special(rest) };
            let Some(at) = found else {
                written.extend_from_slice(rest);
                if self.refill()? {
                    continue;
                }
                return Err(self.error("Unfinished string"));
            };
            let byte = rest[at];
            written.extend_from_slice(&rest[..at]);
            self.at += at + 1;
            match byte {
                b'"' if !escaped => break,
                RECORD_SEPARATOR if self.has_records => return Err(self.error("Truncated value")),
                b'\n' => self.end_line(),
                _ => {}
            }
            written.push(byte);
            escaped = byte == b'\\' && !escaped;
        }
        match unescape(&written, Controls::Refused) {
            Ok(plain) => Ok(Text::lossy(&plain)),
            Err(message) => Err(self.error(message)),
        }
    }
}
