//! Names and exclusions as patterns, and the flags that say how they match.

use bstr::ByteSlice;
use mirage_pattern::{Wildcard, WildcardOptions, escape_wildcard};

use crate::files::names;

/// How the patterns from some place in the command line on are matched.
#[derive(Clone, Copy, Default)]
pub(super) struct Matching {
    /// `None` leaves exclusions as patterns, and names as they are.
    pub has_wildcards: Option<bool>,
    /// `None` matches names from their start, and exclusions after any slash too.
    pub is_anchored: Option<bool>,
    pub wildcards_stop_at_slash: bool,
    pub ignores_case: bool,
    /// Whether a directory stands only for itself, and not for what it holds.
    pub is_shallow: bool,
}

#[derive(Clone)]
pub(super) struct Pattern {
    wildcard: Wildcard,
    is_anchored: bool,
    is_shallow: bool,
}

impl Pattern {
    pub fn for_name(name: &[u8], matching: Matching) -> Self {
        let has_wildcards = matching.has_wildcards.unwrap_or(false);
        let is_anchored = matching.is_anchored.unwrap_or(true);
        Self::new(names::trimmed(name), has_wildcards, is_anchored, matching)
    }

    pub fn for_exclusion(text: &[u8], matching: Matching) -> Self {
        let has_wildcards = matching.has_wildcards.unwrap_or(true);
        let is_anchored = matching.is_anchored.unwrap_or(false);
        Self::new(text, has_wildcards, is_anchored, matching)
    }

    fn new(text: &[u8], has_wildcards: bool, is_anchored: bool, matching: Matching) -> Self {
        let options = WildcardOptions {
            ignore_case: matching.ignores_case,
            pathname: matching.wildcards_stop_at_slash,
            ..WildcardOptions::default()
        };
        let wildcard = if has_wildcards {
            Wildcard::new(text, options)
        } else {
            Wildcard::new(&escape_wildcard(text), options)
        };
        Self { wildcard, is_anchored, is_shallow: matching.is_shallow }
    }

    /// Whether it matches `path` itself.
    pub fn matches(&self, path: &[u8]) -> bool {
        let path = names::trimmed(path);
        if self.wildcard.is_match(path) {
            return true;
        }
        !self.is_anchored
            && path.find_iter("/").any(|slash| self.wildcard.is_match(&path[slash + 1..]))
    }

    /// Whether it matches `path`, or stands for a directory above it.
    pub fn covers(&self, path: &[u8]) -> bool {
        self.matches(path)
            || (!self.is_shallow && names::ancestors(path).any(|above| self.matches(above)))
    }
}
