//! The conversions of `dd` that change bytes.

use bytes::Bytes;
use mirage_runtime::{Budget, Result};

use super::settings::Settings;

const CHANGING: [&str; 5] = ["lcase", "ucase", "swab", "block", "unblock"];

/// Converts a stream, and keeps what has to be carried from one chunk to the next.
pub(super) struct Converter<'a> {
    settings: &'a Settings<'a>,
    budget: &'a Budget,
    /// A byte that waits for the one that `swab` swaps it with.
    odd_byte: Option<u8>,
    /// How many bytes of the current record have been read.
    column: u64,
    /// The spaces that `unblock` holds back, since they may be the end of a record.
    spaces: usize,
    /// How many records `block` has cut short.
    pub truncated: u64,
}

impl<'a> Converter<'a> {
    pub fn new(settings: &'a Settings<'a>, budget: &'a Budget) -> Self {
        Self { settings, budget, odd_byte: None, column: 0, spaces: 0, truncated: 0 }
    }

    pub fn convert(&mut self, chunk: Bytes, is_last: bool) -> Result<Bytes> {
        let settings = self.settings;
        if !CHANGING.iter().any(|name| settings.converts(name)) {
            return Ok(chunk);
        }
        let mut text: Vec<u8> = self.odd_byte.take().into_iter().chain(chunk).collect();
        if settings.converts("lcase") {
            text.make_ascii_lowercase();
        } else if settings.converts("ucase") {
            text.make_ascii_uppercase();
        }
        if settings.converts("swab") {
            if text.len() % 2 == 1 && !is_last {
                self.odd_byte = text.pop();
            }
            text.chunks_exact_mut(2).for_each(<[u8]>::reverse);
        }
        if settings.record > 0 && settings.converts("block") {
            text = self.block(&text, is_last)?;
        } else if settings.record > 0 && settings.converts("unblock") {
            text = self.unblock(&text, is_last);
        }
        Ok(text.into())
    }

    /// Turns lines into records of a fixed size.
    fn block(&mut self, text: &[u8], is_last: bool) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        for &byte in text {
            if byte == b'\n' {
                self.pad_record(&mut out)?;
                continue;
            }
            if self.column < self.settings.record {
                out.push(byte);
            } else if self.column == self.settings.record {
                self.truncated += 1;
            }
            self.column += 1;
        }
        if is_last && self.column > 0 {
            self.pad_record(&mut out)?;
        }
        Ok(out)
    }

    fn pad_record(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let padding = self.settings.record.saturating_sub(self.column) as usize;
        self.budget.reserve(padding)?;
        out.resize(out.len() + padding, b' ');
        self.column = 0;
        Ok(())
    }

    /// Turns records of a fixed size into lines, without the spaces at their ends.
    fn unblock(&mut self, text: &[u8], is_last: bool) -> Vec<u8> {
        let mut out = Vec::new();
        for &byte in text {
            if byte == b' ' {
                self.spaces += 1;
            } else {
                out.resize(out.len() + self.spaces, b' ');
                out.push(byte);
                self.spaces = 0;
            }
            self.column += 1;
            if self.column == self.settings.record {
                self.column = 0;
                self.spaces = 0;
                out.push(b'\n');
            }
        }
        if is_last && self.column > 0 {
            out.push(b'\n');
        }
        out
    }
}
