//! Patterns for members' names, which remember whether they have matched.

use mirage_pattern::{Wildcard, WildcardOptions};

struct Pattern<'a> {
    text: &'a [u8],
    wildcard: Wildcard,
    has_matched: bool,
}

pub(super) struct Patterns<'a>(Vec<Pattern<'a>>);

impl<'a> Patterns<'a> {
    pub fn new(texts: &[&'a [u8]], ignore_case: bool) -> Self {
        let options = WildcardOptions { ignore_case, ..WildcardOptions::default() };
        let mut patterns = Vec::new();
        for &text in texts {
            let wildcard = Wildcard::new(text.strip_prefix(b"./").unwrap_or(text), options);
            patterns.push(Pattern { text, wildcard, has_matched: false });
        }
        Self(patterns)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&mut self, name: &str) -> bool {
        let mut any = false;
        for pattern in &mut self.0 {
            if pattern.wildcard.is_match(name.as_bytes()) {
                pattern.has_matched = true;
                any = true;
            }
        }
        any
    }

    pub fn unmatched(&self) -> impl Iterator<Item = &'a [u8]> {
        self.0.iter().filter(|pattern| !pattern.has_matched).map(|pattern| pattern.text)
    }
}

/// The names to work on: those that are included, or else all, less those that are excluded.
pub(super) struct Filter<'a> {
    pub included: Patterns<'a>,
    pub excluded: Patterns<'a>,
}

impl Filter<'_> {
    pub fn accepts(&mut self, name: &str) -> bool {
        (self.included.is_empty() || self.included.matches(name)) && !self.excluded.matches(name)
    }
}
