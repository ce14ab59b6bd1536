//! Splitting decoded text into records.
//!
//! The `csv` crate accepts any input: it takes the rest of the file for a field whose quote is never
//! closed, and drops quotes that do not enclose a field. Here the first is an error, the second keeps
//! its quotes, and each record knows its line whatever the line ends are.

use std::io::Read;

use memchr::{memchr2, memchr2_iter, memchr3};
use mirage_runtime::{Budget, Result};

use super::Dialect;
use crate::{grid::Record, options::advice, stored::unreadable};

const READ_SIZE: usize = 64 << 10;
const MAX_RECORD: usize = 64 << 20;

pub(super) struct Records<R> {
    input: R,
    buffer: Vec<u8>,
    position: usize,
    has_ended: bool,
    line: u64,
    dialect: Dialect,
    /// The bytes of text that have been parsed.
    pub(super) parsed: u64,
}

impl<R: Read> Records<R> {
    /// `line` is the number of the first line of `input`.
    pub(super) fn new(input: R, dialect: Dialect, line: u64) -> Self {
        Self { input, buffer: Vec::new(), position: 0, has_ended: false, line, dialect, parsed: 0 }
    }

    /// Reads the next record into `record`, unless the text has ended.
    pub(super) fn next(&mut self, record: &mut Record) -> Result<bool> {
        let mut text = std::mem::take(&mut record.text).into_bytes();
        record.line = self.line;
        loop {
            Budget::check_current()?;
            if self.has_ended && self.position == self.buffer.len() {
                return Ok(false);
            }
            if let Some((length, lines)) = self.parse(&mut text, record)? {
                self.position += length;
                self.parsed += length as u64;
                self.line += lines;
                record.text = String::from_utf8(text).map_err(|_| {
                    unreadable(format_args!(
                        "line {} is not UTF-8 (name the encoding: {})",
                        record.line,
                        advice("encoding", "NAME")
                    ))
                })?;
                return Ok(true);
            }
            self.refill()?;
        }
    }

    /// Reads at least as much again as is waiting, so that a long record costs linear time.
    fn refill(&mut self) -> Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.position));
        if self.buffer.len() >= MAX_RECORD {
            let line = self.line;
            let most = MAX_RECORD >> 20;
            return Err(unreadable(format_args!(
                "line {line} starts a row of over {most} MiB; is a quote not closed?"
            )));
        }
        let wanted = self.buffer.len().max(READ_SIZE);
        let count = self.input.by_ref().take(wanted as u64).read_to_end(&mut self.buffer)?;
        self.has_ended = count < wanted;
        Ok(())
    }

    /// Parses one record, and gives its bytes and its lines. `None` if more text is needed.
    fn parse(&self, text: &mut Vec<u8>, record: &mut Record) -> Result<Option<(usize, u64)>> {
        let input = &self.buffer[self.position..];
        let Dialect { separator, quote, is_spaced, .. } = self.dialect;
        let mut at = 0;
        let mut lines = 0;
        text.clear();
        record.ends.clear();
        record.has_quotes = false;
        record.has_stray_quotes = false;
        loop {
            let has_space = at > 0 && separator != b' ' && input.get(at) == Some(&b' ');
            let opening = at + usize::from(has_space);
            let start = if is_spaced { opening } else { at };
            let kept = text.len();
            let is_quoted = input.get(opening) == Some(&quote);
            if is_quoted {
                let Some(length) = self.unquote(&input[opening + 1..], text) else {
                    return match self.has_ended {
                        true => Err(self.fault(lines, "a quote is opened and never closed")),
                        false => Ok(None),
                    };
                };
                at = opening + 1 + length;
            }
            let end = match memchr3(separator, b'\n', b'\r', &input[at..]) {
                Some(length) => at + length,
                None if self.has_ended => input.len(),
                None => return Ok(None),
            };
            if is_quoted && input[at..end].trim_ascii().is_empty() {
                record.has_quotes = true;
                lines += line_ends(&text[kept..]);
            } else if is_quoted && memchr3(separator, b'\n', b'\r', &text[kept..]).is_some() {
                return Err(self.fault(lines, "a quoted field has text after its closing quote"));
            } else {
                record.has_stray_quotes |= is_quoted;
                text.truncate(kept);
                text.extend_from_slice(&input[start..end]);
            }
            record.ends.push(text.len());
            text.push(b',');
            match input[end..] {
                [b'\r'] if !self.has_ended => return Ok(None),
                [b'\r', b'\n', ..] => return Ok(Some((end + 2, lines + 1))),
                [b'\r' | b'\n', ..] => return Ok(Some((end + 1, lines + 1))),
                [] => return Ok(Some((end, lines))),
                _ => at = end + 1,
            }
        }
    }

    fn fault(&self, lines: u64, cause: &str) -> mirage_runtime::Error {
        unreadable(format_args!("line {}: {cause}", self.line + lines))
    }

    /// Appends the text up to the closing quote, and gives its length in `input` with that quote.
    fn unquote(&self, input: &[u8], text: &mut Vec<u8>) -> Option<usize> {
        let quote = self.dialect.quote;
        let escape = if self.dialect.has_backslashes { b'\\' } else { quote };
        let mut at = 0;
        loop {
            let found = at + memchr2(quote, escape, &input[at..])?;
            text.extend_from_slice(&input[at..found]);
            match input.get(found + 1) {
                Some(&next) if next == quote || next == input[found] => {
                    text.push(next);
                    at = found + 2;
                }
                _ if input[found] == quote => return Some(found + 1),
                _ => {
                    text.push(escape);
                    at = found + 1;
                }
            }
        }
    }
}

fn line_ends(text: &[u8]) -> u64 {
    memchr2_iter(b'\n', b'\r', text).filter(|&at| !text[at..].starts_with(b"\r\n")).count() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: impl Into<Vec<u8>>) -> Result<Vec<String>> {
        let mut records = Records::new(std::io::Cursor::new(text.into()), Dialect::plain(b','), 1);
        let mut record = Record::default();
        let mut all = Vec::new();
        while records.next(&mut record)? {
            all.push(format!("{}:{}", record.line, record.fields().collect::<Vec<_>>().join("|")));
        }
        Ok(all)
    }

    #[test]
    fn lines_are_counted_whatever_ends_them() {
        let records = parse("a,\"b\r\nc\"\rd,\r\n\n\"e\"\"\"").unwrap();
        assert_eq!(records, ["1:a|b\r\nc", "3:d|", "4:", "5:e\""]);
    }

    #[test]
    fn quotes_that_enclose_no_field_are_text() {
        assert_eq!(parse("5\" disk,\"Hi\" she said").unwrap(), ["1:5\" disk|\"Hi\" she said"]);
    }

    #[test]
    fn a_stray_quote_names_its_line() {
        for text in ["a\n\"b\nc", "a\n\"b\n\"c\"\n"] {
            assert!(parse(text).unwrap_err().to_string().starts_with("line 2: "));
        }
    }

    #[test]
    fn a_record_may_be_split_anywhere_between_two_reads() {
        for shortfall in 1..14 {
            let long = "x".repeat(READ_SIZE - shortfall);
            let records = parse(format!("{long}\n\"a\"\"\", \"b\"\r\nc")).unwrap();
            assert_eq!(records[1..], ["2:a\"|b", "3:c"]);
        }
    }
}
