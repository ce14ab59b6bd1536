//! Finds the next matching line of a block.

use std::cell::{Cell, OnceCell};
use std::ops::Range;

use grep_matcher::{LineMatchKind, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use mirage_pattern::{Regex, RegexOptions, Translation};
use mirage_runtime::{Budget, Error, Result};

/// Up to this many bytes, testing each line costs less than compiling a second matcher.
const SMALL_INPUT: usize = 16 << 10;

/// The compiled patterns.
pub(super) struct Finder {
    /// For one line without its end.
    regex: Regex,
    /// For many lines at once, if the patterns allow it.
    bulk: OnceCell<Option<RegexMatcher>>,
    patterns: Vec<Vec<u8>>,
    options: RegexOptions,
    seen: Cell<usize>,
    end: u8,
}

impl Finder {
    pub(super) fn new(patterns: Vec<Vec<u8>>, options: RegexOptions, end: u8) -> Result<Self> {
        let regex = Regex::any_of(&patterns, options).map_err(Error::fatal)?;
        Ok(Self { regex, bulk: OnceCell::new(), patterns, options, seen: Cell::new(0), end })
    }

    /// Texts of which every matching line holds one, if any are known.
    pub(super) fn needles(&self) -> Vec<Vec<u8>> {
        mirage_pattern::needles(&self.patterns, self.options)
    }

    /// Says that a block of this size is about to be searched.
    pub(super) fn expect(&self, bytes: usize) {
        self.seen.set(self.seen.get().saturating_add(bytes));
        if self.seen.get() > SMALL_INPUT && self.end == b'\n' {
            self.bulk.get_or_init(|| self.compile_bulk());
        }
    }

    fn compile_bulk(&self) -> Option<RegexMatcher> {
        let translation = Translation::new(&self.patterns, self.options).ok();
        let translation = translation.filter(|translation| !translation.backtracks())?;
        let mut builder = RegexMatcherBuilder::new();
        builder
            .multi_line(true)
            .line_terminator(Some(b'\n'))
            .case_insensitive(self.options.ignore_case);
        // A matcher that names no terminator has an anchor that needs each line alone.
        builder
            .build(translation.syntax())
            .ok()
            .filter(|matcher| matcher.line_terminator().is_some())
    }

    /// The first line of `block`, from the line that starts at `from`, that matches. The range
    /// includes the line's end.
    #[inline]
    pub(super) fn next_line(
        &self,
        block: &[u8],
        mut from: usize,
        budget: &Budget,
    ) -> Result<Option<Range<usize>>> {
        while from < block.len() {
            budget.check()?;
            let (inside, confirmed) = match self.bulk.get() {
                Some(Some(bulk)) => match bulk.find_candidate_line(&block[from..]) {
                    Ok(Some(LineMatchKind::Confirmed(at))) => (from + at, true),
                    Ok(Some(LineMatchKind::Candidate(at))) => (from + at, false),
                    _ => break,
                },
                _ => (from, false),
            };
            let start =
                memchr::memrchr(self.end, &block[from..inside]).map_or(from, |at| from + at + 1);
            if start == block.len() {
                break;
            }
            let stop =
                memchr::memchr(self.end, &block[inside..]).map_or(block.len(), |at| inside + at);
            from = block.len().min(stop + 1);
            if confirmed || self.regex.is_match(&block[start..stop]).map_err(Error::fatal)? {
                return Ok(Some(start..from));
            }
        }
        Ok(None)
    }

    /// The first match in `line`, at `from` or later, that is not empty.
    pub(super) fn next_part(&self, line: &[u8], mut from: usize) -> Result<Option<Range<usize>>> {
        loop {
            Budget::check_current()?;
            match self.regex.find_at(line, from).map_err(Error::fatal)? {
                Some(found) if found.is_empty() => {
                    from = found.end + mirage_pattern::char_len(&line[found.end..]);
                }
                other => return Ok(other),
            }
        }
    }
}
