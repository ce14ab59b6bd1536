//! Reading one column chunk from its start, a window at a time.

use std::ops::Range;

use bytes::{Buf, Bytes};
use mirage_runtime::Result;

use super::failure::corrupt;
use crate::stored::Stored;

/// The first read of a chunk. Each later one is larger, so a reader that stops early has cost little.
pub(super) const FIRST_WINDOW: u64 = 64 << 10;

pub(super) struct Cursor {
    stored: Stored,
    /// What has been fetched and not yet passed.
    buffer: Bytes,
    /// The rest of the chunk.
    unread: Range<u64>,
    window: u64,
    largest_window: u64,
}

impl Cursor {
    /// A cursor over `span`, whose first bytes are `fetched` already.
    pub(super) fn new(
        stored: Stored,
        span: Range<u64>,
        fetched: Bytes,
        windows: Range<u64>,
    ) -> Self {
        let unread = span.start + fetched.len() as u64..span.end;
        Self { stored, buffer: fetched, unread, window: windows.start, largest_window: windows.end }
    }

    pub(super) fn remaining(&self) -> u64 {
        self.buffer.len() as u64 + (self.unread.end - self.unread.start)
    }

    /// At least `count` of the next bytes, or all that remain.
    pub(super) fn peek(&mut self, count: usize) -> Result<&Bytes> {
        let missing = count.saturating_sub(self.buffer.len()) as u64;
        if missing > 0 && !self.unread.is_empty() {
            let end = self.unread.end.min(self.unread.start + missing.max(self.window));
            let more = self.stored.read(self.unread.start..end)?;
            self.buffer = if self.buffer.is_empty() {
                more
            } else {
                [&self.buffer[..], &more].concat().into()
            };
            self.unread.start = end;
            self.window = (self.window * 4).min(self.largest_window);
        }
        Ok(&self.buffer)
    }

    /// Passes over `count` bytes without fetching them.
    pub(super) fn skip(&mut self, count: usize) -> Result<()> {
        if count as u64 > self.remaining() {
            return Err(corrupt("a page runs past the end of its column"));
        }
        let held = count.min(self.buffer.len());
        self.buffer.advance(held);
        self.unread.start += (count - held) as u64;
        Ok(())
    }
}
