//! Names and exclusions as patterns, and the flags that say how they match.

use bstr::ByteSlice;
use mirage_pattern::{Wildcard, WildcardOptions, escape_wildcard};
use mirage_runtime::{Budget, Result};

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

    /// What it is tried on: `path`, and unless it is anchored, what follows each slash.
    fn candidates<'p>(&self, path: &'p [u8]) -> impl Iterator<Item = &'p [u8]> {
        let path = names::trimmed(path);
        let searched = if self.is_anchored { &[] } else { path };
        let tails = searched.find_iter("/").map(move |slash| &path[slash + 1..]);
        std::iter::once(path).chain(tails)
    }

    /// Whether it matches `path` itself.
    pub fn matches(&self, path: &[u8]) -> bool {
        self.candidates(path).any(|candidate| self.wildcard.is_match(candidate))
    }

    /// Whether it matches `path`, or stands for a directory above it.
    pub fn covers(&self, path: &[u8]) -> Result<bool> {
        for subject in std::iter::once(path).chain(names::ancestors(path)) {
            for candidate in self.candidates(subject) {
                // A member's name may have any number of slashes.
                Budget::check_current()?;
                if self.wildcard.is_match(candidate) {
                    return Ok(true);
                }
            }
            if self.is_shallow {
                break;
            }
        }
        Ok(false)
    }
}
