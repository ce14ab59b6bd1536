//! The text that `read` gives: numbered lines, as many as are asked for and fit.

use std::ops::Range;

use mirage_sdk::{Errno, Result};

use crate::reply::{boundary, note};

/// A page that is being filled from a file's chunks, which may end anywhere within a line.
pub(crate) struct Page {
    /// The numbers of the lines that are asked for.
    wanted: Range<u64>,
    /// The most bytes of `text`.
    room: usize,
    text: Vec<u8>,
    /// The number of the line that the next byte belongs to.
    line: u64,
    /// Where that line starts in `text`, if a part of it has come already.
    line_start: Option<usize>,
    /// How to read on. It is set once the page is full.
    footer: Option<String>,
}

impl Page {
    pub(crate) fn new(offset: u64, limit: u64, room: usize) -> Self {
        let wanted = offset..offset.saturating_add(limit);
        Self { wanted, room, text: Vec::new(), line: 1, line_start: None, footer: None }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.footer.is_some()
    }

    /// Takes the file's next bytes.
    pub(crate) fn take(&mut self, mut chunk: &[u8]) {
        while !chunk.is_empty() && !self.is_full() {
            let length = match memchr::memchr(b'\n', chunk) {
                Some(line_feed) => line_feed + 1,
                None => chunk.len(),
            };
            let (piece, rest) = chunk.split_at(length);
            self.take_piece(piece);
            chunk = rest;
        }
    }

    /// Takes a line, or a part of one.
    fn take_piece(&mut self, piece: &[u8]) {
        let line_start = self.line_start.unwrap_or(self.text.len());
        if self.line >= self.wanted.start {
            self.append(piece);
        }
        self.close_if_full(line_start);
        if piece.ends_with(b"\n") {
            self.line += 1;
            self.line_start = None;
        } else {
            self.line_start = Some(line_start);
        }
    }

    fn append(&mut self, piece: &[u8]) {
        if self.line_start.is_none() {
            self.text.extend(format!("{}\t", self.line).bytes());
        }
        self.text.extend_from_slice(piece);
        // A model would not copy the CR, and `edit` does not need it.
        if self.text.ends_with(b"\r\n") {
            self.text.remove(self.text.len() - 2);
        }
    }

    /// Ends the page if the current line is one too many. The first line is cut rather than left out.
    fn close_if_full(&mut self, line_start: usize) {
        let line = self.line;
        let overflows = self.text.len() > self.room;
        if overflows && line == self.wanted.start {
            self.text.truncate(boundary(&self.text, self.room));
            self.footer = Some(format!(
                "line {line} is cut here: see the rest with the shell's cut -b, or go on from offset {}",
                line + 1
            ));
        } else if overflows || line >= self.wanted.end {
            self.text.truncate(line_start);
            self.footer = Some(format!("there is more: go on from offset {line}"));
        }
    }

    /// The page's text. It fails if the file ends before the first line that is asked for.
    pub(crate) fn finish(mut self) -> Result<Vec<u8>> {
        let lines = if self.line_start.is_some() { self.line } else { self.line - 1 };
        if let Some(footer) = self.footer {
            note(&mut self.text, &format!("[mirage: {footer}]"));
        } else if lines == 0 {
            note(&mut self.text, "[mirage: the file is empty]");
        } else if self.text.is_empty() {
            return Err(Errno::Invalid.because(format_args!("its last line is line {lines}")));
        }
        Ok(self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_is_the_same_however_the_bytes_arrive() {
        for (offset, limit, room, expected) in [
            (1, 9, 99, "1\tone\n2\ttwo\n3\tthrée"),
            (3, 1, 99, "3\tthrée"),
            (2, 1, 99, "2\ttwo\n[mirage: there is more: go on from offset 3]"),
            (1, 9, 11, "1\tone\n[mirage: there is more: go on from offset 2]"),
            (3, 9, 6, "3\tthr\n[mirage: line 3 is cut here"),
            (4, 1, 99, "its last line is line 3"),
        ] {
            for size in 1..16 {
                let mut page = Page::new(offset, limit, room);
                "one\ntwo\nthrée".as_bytes().chunks(size).for_each(|chunk| page.take(chunk));
                let text = page.finish().map_or_else(
                    |error| error.to_string(),
                    |text| String::from_utf8(text).unwrap(),
                );
                assert_eq!(
                    text.split(": see the rest").next(),
                    Some(expected),
                    "in chunks of {size}"
                );
            }
        }
    }
}
