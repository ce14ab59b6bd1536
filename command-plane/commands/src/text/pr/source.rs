//! The lines of one file, a page at a time. A form feed ends a line, and the file's page too.

use std::io::BufRead;

use bytes::Bytes;
use mirage_runtime::{Input, Result};

pub(super) const FORM_FEED: u8 = 0x0c;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Open,
    /// A form feed has been read, so the file has no more lines for this page.
    AtFormFeed,
    Ended,
}

pub(super) struct Source {
    input: Input,
    state: State,
    /// A form feed just after a full page does not make an empty page as well.
    after_full_page: bool,
}

impl Source {
    pub(super) fn new(input: Input) -> Self {
        Self { input, state: State::Open, after_full_page: false }
    }

    /// Whether it may have more lines for this page.
    pub(super) fn is_open(&self) -> bool {
        self.state == State::Open
    }

    pub(super) fn is_at_form_feed(&self) -> bool {
        self.state == State::AtFormFeed
    }

    pub(super) fn has_ended(&self) -> bool {
        self.state == State::Ended
    }

    pub(super) fn turn_page(&mut self) {
        self.after_full_page = self.is_open();
        if self.is_at_form_feed() {
            self.state = State::Open;
        }
    }

    /// Gives back what was fetched beyond the last line, since several columns may read one stream.
    pub(super) fn put_back_unread(&mut self) {
        self.input.unread(Bytes::new());
    }

    /// Consumes `byte` if it comes next, and says whether it did.
    fn skip(&mut self, byte: u8) -> Result<bool> {
        let is_next = self.input.peek()?.first() == Some(&byte);
        if is_next {
            self.input.consume(1);
        }
        Ok(is_next)
    }

    /// The next line of this page, without its end.
    pub(super) fn next_line(&mut self) -> Result<Option<Vec<u8>>> {
        if !self.is_open() {
            return Ok(None);
        }
        if self.after_full_page && self.skip(FORM_FEED)? {
            self.skip(b'\n')?;
        }
        self.after_full_page = false;
        let mut line = Vec::new();
        while self.is_open() {
            let available = self.input.peek()?;
            if available.is_empty() {
                self.state = State::Ended;
                break;
            }
            let length = memchr::memchr2(b'\n', FORM_FEED, available).unwrap_or(available.len());
            line.extend_from_slice(&available[..length]);
            self.input.consume(length);
            if self.skip(b'\n')? {
                return Ok(Some(line));
            }
            if self.skip(FORM_FEED)? {
                self.skip(b'\n')?;
                self.state = State::AtFormFeed;
            }
        }
        Ok(if line.is_empty() { None } else { Some(line) })
    }
}
