//! Cuts a stream into JSON's tokens, or into lines.

use bytes::Bytes;

use super::whole::Whole;
use crate::unwind::{Outcome, Unwind};
use crate::value::{Text, Value, parse_number};

/// How many short strings are remembered. Records repeat their keys, which are then shared.
const REMEMBERED: usize = 512;
const SHORT: usize = 24;

/// How often reading a container whole may fail in one chunk. Each time may cost the rest of it.
const MISSES: u8 = 6;

/// Starts each value under `--seq`.
pub(super) const RECORD_SEPARATOR: u8 = 0x1e;

/// Short strings that have been seen, by a hash of their bytes.
#[derive(Default)]
pub(super) struct Strings(Vec<Option<Text>>);

impl Strings {
    #[inline]
    pub(super) fn share(&mut self, text: &[u8]) -> Text {
        let hash = || {
            text.iter().fold(0usize, |hash, &byte| hash.wrapping_mul(31).wrapping_add(byte.into()))
        };
        let slot = if text.len() <= SHORT { self.0.get_mut(hash() % REMEMBERED) } else { None };
        match slot {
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
        b' ' | b'\t' | b'\r' | b'\n' | b'"' | b'[' | b']' | b'{' | b'}' | b',' | b':' | 0x1e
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

/// The first quote, backslash or control character.
#[inline]
pub(super) fn find_special(text: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES << 7);
    let (words, rest) = text.as_chunks();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let found =
            below(word ^ (ONES * 0x22), 1) | below(word ^ (ONES * 0x5c), 1) | below(word, 0x20);
        if found != 0 {
            return Some(8 * index + found.trailing_zeros() as usize / 8);
        }
    }
    rest.iter()
        .position(|byte| matches!(byte, b'"' | b'\\' | ..0x20))
        .map(|at| 8 * words.len() + at)
}

/// The character that `XXXX` or a pair `XXXX\uXXXX` stands for, and what follows it.
fn code_point(text: &[u8]) -> Result<(char, &[u8]), &'static str> {
    let unit = |digits: &[u8; 4]| {
        digits.iter().try_fold(0, |unit, &digit| Some(unit * 16 + char::from(digit).to_digit(16)?))
    };
    let (digits, rest) = text.split_first_chunk().ok_or("Invalid \\uXXXX escape")?;
    let (code, rest) = match unit(digits).ok_or("Invalid characters in \\uXXXX escape")? {
        high @ 0xd800..0xdc00 => {
            let second = rest.strip_prefix(b"\\u").and_then(<[u8]>::split_first_chunk);
            match second.and_then(|(digits, rest)| Some((unit(digits)?, rest))) {
                Some((low @ 0xdc00..0xe000, rest)) => {
                    (0x10000 + ((high & 0x3ff) << 10 | low & 0x3ff), rest)
                }
                _ => return Err("Invalid \\uXXXX\\uXXXX surrogate pair escape"),
            }
        }
        code => (code, rest),
    };
    Ok((char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER), rest))
}

/// Replaces the escapes in the inside of a string. Only a program may hold bare `controls`.
pub(crate) fn unescape(mut text: &[u8], controls: bool) -> Result<Vec<u8>, &'static str> {
    let mut plain = Vec::with_capacity(text.len());
    while let Some(at) = find_special(text) {
        plain.extend_from_slice(&text[..at]);
        let (character, rest) = match &text[at..] {
            [b'\\', b'u', rest @ ..] => code_point(rest)?,
            [b'\\', same @ (b'"' | b'\\' | b'/'), rest @ ..] => (char::from(*same), rest),
            [b'\\', b'b', rest @ ..] => ('\x08', rest),
            [b'\\', b'f', rest @ ..] => ('\x0c', rest),
            [b'\\', b'n', rest @ ..] => ('\n', rest),
            [b'\\', b'r', rest @ ..] => ('\r', rest),
            [b'\\', b't', rest @ ..] => ('\t', rest),
            [b'\\', ..] => return Err("Invalid escape"),
            [control, rest @ ..] if controls => (char::from(*control), rest),
            _ => {
                return Err(
                    "Invalid string: control characters from U+0000 through U+001F must be escaped",
                );
            }
        };
        plain.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        text = rest;
    }
    plain.extend_from_slice(text);
    Ok(plain)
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
        Self { strings: Strings(vec![None; REMEMBERED]), ..self }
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
        match self.chunk.get(self.at).filter(|_| self.looked_ahead) {
            Some(b'\n') => (line, column) = (line + 1, 0),
            Some(_) => column += 1,
            None => {}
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
                return Ok((!start.is_empty()).then(|| Text::lossy(&start)));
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
            return self.awkward_string();
        };
        self.at += length + 1;
        Ok(self.strings.share(&rest[..length]))
    }

    /// The container that `mark`, the last token, opens, if it can be read in one go.
    #[inline]
    pub(super) fn whole(&mut self, mark: u8, wanted: Option<&[Text]>) -> Option<Value> {
        if self.misses == MISSES {
            return None;
        }
        let text = &self.chunk[..];
        let strings = &mut self.strings;
        let mut whole = Whole { text, at: self.at, lines: 0, line_start: 0, strings };
        let Some(value) = whole.value(mark, wanted, 0) else {
            self.misses += 1;
            return None;
        };
        self.at = whole.at;
        if whole.lines > 0 {
            self.lines += whole.lines;
            self.line_start = self.passed + whole.line_start;
        }
        Some(value)
    }

    /// A string that has escapes, or that goes on in the next chunk.
    fn awkward_string(&mut self) -> Outcome<Text> {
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
        unescape(&written, false)
            .map(|plain| Text::lossy(&plain))
            .map_err(|message| self.error(message))
    }
}
