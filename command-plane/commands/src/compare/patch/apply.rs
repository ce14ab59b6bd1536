//! Finding where hunks fit in a file, and making the new text.

use bstr::ByteSlice;
use mirage_runtime::{Budget, Result};

use super::hunk::{Hunk, Line, Side};

/// A file part of the way through its hunks.
pub(super) struct Editor<'a> {
    lines: Vec<Line<'a>>,
    /// Any run of blanks matches any other.
    loose: bool,
    /// How many of the old lines have been passed.
    passed: usize,
    output: Vec<u8>,
    /// How far from its stated place the last hunk was found.
    pub offset: isize,
    /// How many lines the hunks so far have added, less those removed.
    pub growth: isize,
}

/// How many lines of context a hunk has before its changes, and after.
pub(super) fn context(hunk: &Hunk<'_>) -> (usize, usize) {
    let shared = |(side, _): &&(Side, Line<'_>)| *side == Side::Both;
    (
        hunk.lines.iter().take_while(shared).count(),
        hunk.lines.iter().rev().take_while(shared).count(),
    )
}

impl<'a> Editor<'a> {
    pub fn new(text: &'a [u8], loose: bool) -> Self {
        let lines = Line::split(text).collect();
        let output = Vec::with_capacity(text.len());
        Self { lines, loose, passed: 0, output, offset: 0, growth: 0 }
    }

    fn same(&self, a: Line<'_>, b: Line<'_>) -> bool {
        let indented = |line: Line<'_>| {
            line.text.trim_ascii_end().first().is_some_and(u8::is_ascii_whitespace)
        };
        a == b || (self.loose && indented(a) == indented(b) && a.text.fields().eq(b.text.fields()))
    }

    /// The nearest place where `hunk` fits, with up to `fuzz` lines of context at each end ignored.
    pub fn locate(&self, hunk: &Hunk<'_>, fuzz: usize, budget: &Budget) -> Result<Option<usize>> {
        let guess = hunk.starts[0].saturating_add_signed(self.offset);
        let wanted: Vec<_> = hunk.half(0).collect();
        if wanted.is_empty() {
            return Ok(Some(guess).filter(|&at| at >= self.passed));
        }
        // A hunk with less context at one end was made at that end of the file, and belongs there.
        let (before, after) = context(hunk);
        let [head, tail] =
            [before, after].map(|lines| (fuzz + lines).checked_sub(before.max(after)));
        let compared = head.unwrap_or(0)..wanted.len() - tail.unwrap_or(0);
        let Some(mut last) = self.lines.len().checked_sub(compared.end) else { return Ok(None) };
        let mut first = self.passed.saturating_sub(before);
        if tail.is_none() {
            first = first.max(last);
        }
        if head.is_none() && hunk.starts[0] == 0 {
            last = 0;
        }
        if first > last {
            return Ok(None);
        }
        let fits = |&at: &usize| {
            (first..=last).contains(&at)
                && compared.clone().all(|index| self.same(self.lines[at + index], wanted[index]))
        };
        let guess = guess.clamp(first, last);
        for distance in 0..=(last - guess).max(guess - first) {
            budget.check()?;
            let places = [Some(guess + distance), guess.checked_sub(distance)];
            if let Some(at) = places.into_iter().flatten().find(fits) {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }

    /// Whether the file's lines end in CRLF where the hunk's do not, or the reverse.
    pub fn endings_differ(&self, hunk: &Hunk<'_>) -> bool {
        let ours = self.lines.get(hunk.starts[0]).or(self.lines.last());
        let crlf = |line: Line<'_>| line.text.ends_with(b"\r");
        ours.zip(hunk.half(0).next()).is_some_and(|(&ours, theirs)| crlf(ours) != crlf(theirs))
    }

    fn put(&mut self, line: Line<'_>) {
        if self.output.last().is_some_and(|&last| last != b'\n') {
            self.output.push(b'\n');
        }
        self.output.extend_from_slice(line.text);
        self.output.extend(line.newline.then_some(b'\n'));
    }

    fn pass(&mut self, end: usize) {
        while self.passed < end.min(self.lines.len()) {
            self.put(self.lines[self.passed]);
            self.passed += 1;
        }
    }

    /// Applies `hunk` where [`Editor::locate`] found it. The file's own context is kept.
    pub fn apply(&mut self, hunk: &Hunk<'_>, mut at: usize) {
        self.offset = at.cast_signed() - hunk.starts[0].cast_signed();
        for &(side, line) in &hunk.lines {
            match side {
                Side::Both => at += 1,
                Side::Old => {
                    self.pass(at);
                    at += 1;
                    self.passed = at;
                    self.growth -= 1;
                }
                Side::New => {
                    self.pass(at);
                    self.put(line);
                    self.growth += 1;
                }
            }
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.pass(usize::MAX);
        self.output
    }
}
