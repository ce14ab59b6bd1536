//! Finding where hunks fit in a file, and making the new text.

use bstr::ByteSlice;
use mirage_runtime::{Budget, Result};

use super::cursor::Line;
use super::hunk::{Hunk, HunkLine, Role};
use crate::compare::sides::Side;

/// A file part of the way through its hunks.
pub(super) struct Editor<'a> {
    lines: Vec<Line<'a>>,
    /// Whether any run of blanks matches any other.
    ignores_blanks: bool,
    /// How many of the old lines have been copied or removed.
    consumed: usize,
    output: Vec<u8>,
    /// How far from its stated place the last hunk was found.
    pub offset: isize,
    /// How many lines the hunks so far have added, less those removed.
    pub growth: isize,
}

fn is_indented(line: Line<'_>) -> bool {
    line.text.trim_ascii_end().first().is_some_and(u8::is_ascii_whitespace)
}

impl<'a> Editor<'a> {
    pub fn new(text: &'a [u8], ignores_blanks: bool) -> Self {
        let lines = Line::split(text).collect();
        let output = Vec::with_capacity(text.len());
        Self { lines, ignores_blanks, consumed: 0, output, offset: 0, growth: 0 }
    }

    fn matches(&self, actual: Line<'_>, expected: Line<'_>) -> bool {
        if actual == expected {
            return true;
        }
        self.ignores_blanks
            && is_indented(actual) == is_indented(expected)
            && actual.text.fields().eq(expected.text.fields())
    }

    /// The nearest place where `hunk` fits, with up to `fuzz` lines of context at each end ignored.
    pub fn locate(&self, hunk: &Hunk<'_>, fuzz: usize, budget: &Budget) -> Result<Option<usize>> {
        let guess = hunk.starts.old.saturating_add_signed(self.offset);
        let expected: Vec<_> = hunk.lines_in(Side::Old).collect();
        if expected.is_empty() {
            return Ok((guess >= self.consumed).then_some(guess));
        }

        // A hunk with less context at one end was made at that end of the file, and belongs there,
        // unless the fuzz covers the difference. `None` stands for such an end.
        let leading = hunk.leading_context();
        let trailing = hunk.trailing_context();
        let context = leading.max(trailing);
        let ignored_at_start = (fuzz + leading).checked_sub(context);
        let ignored_at_end = (fuzz + trailing).checked_sub(context);
        let compared = ignored_at_start.unwrap_or(0)..expected.len() - ignored_at_end.unwrap_or(0);

        let Some(mut last) = self.lines.len().checked_sub(compared.end) else { return Ok(None) };
        let mut first = self.consumed.saturating_sub(leading);
        if ignored_at_end.is_none() {
            first = first.max(last);
        }
        if ignored_at_start.is_none() && hunk.starts.old == 0 {
            last = 0;
        }
        if first > last {
            return Ok(None);
        }

        let fits_at = |start: usize| {
            compared.clone().all(|index| self.matches(self.lines[start + index], expected[index]))
        };
        let guess = guess.clamp(first, last);
        let room_below = last - guess;
        let room_above = guess - first;
        for distance in 0..=room_below.max(room_above) {
            budget.check()?;
            if distance <= room_below && fits_at(guess + distance) {
                return Ok(Some(guess + distance));
            }
            if distance <= room_above && fits_at(guess - distance) {
                return Ok(Some(guess - distance));
            }
        }
        Ok(None)
    }

    /// Whether the file's lines end in CRLF where the hunk's do not, or the reverse.
    pub fn endings_differ(&self, hunk: &Hunk<'_>) -> bool {
        let Some(actual) = self.lines.get(hunk.starts.old).or(self.lines.last()) else {
            return false;
        };
        let Some(expected) = hunk.lines_in(Side::Old).next() else { return false };
        actual.text.ends_with(b"\r") != expected.text.ends_with(b"\r")
    }

    fn put(&mut self, line: Line<'_>) {
        // Only the last line may lack its newline.
        if self.output.last().is_some_and(|&last| last != b'\n') {
            self.output.push(b'\n');
        }
        self.output.extend_from_slice(line.text);
        if line.has_newline {
            self.output.push(b'\n');
        }
    }

    fn copy_until(&mut self, end: usize) {
        while self.consumed < end.min(self.lines.len()) {
            self.put(self.lines[self.consumed]);
            self.consumed += 1;
        }
    }

    /// Applies `hunk` where [`Editor::locate`] found it. The file's own context is kept.
    pub fn apply(&mut self, hunk: &Hunk<'_>, start: usize) {
        self.offset = start.cast_signed() - hunk.starts.old.cast_signed();
        let mut at = start;
        for &HunkLine { role, line } in &hunk.lines {
            match role {
                Role::Context => at += 1,
                Role::Removed => {
                    self.copy_until(at);
                    at += 1;
                    self.consumed = at;
                    self.growth -= 1;
                }
                Role::Added => {
                    self.copy_until(at);
                    self.put(line);
                    self.growth += 1;
                }
            }
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.copy_until(self.lines.len());
        self.output
    }
}
