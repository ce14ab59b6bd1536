//! Telling which files a search need not see.

use aho_corasick::{AhoCorasick, MatchKind};
use mirage_types::{Errno, Result};

/// The most bytes in all needles together, each counted with one more.
const MAX_NEEDLES: usize = 64 << 10;

/// Keeps the content that has one of its needles. With no needles, it keeps everything.
#[derive(Clone, Default)]
pub struct Sieve(Option<AhoCorasick>);

impl Sieve {
    /// Fails if the needles are too long.
    pub fn new(needles: &[impl AsRef<[u8]>]) -> Result<Self> {
        if needles.iter().map(|needle| needle.as_ref().len() + 1).sum::<usize>() > MAX_NEEDLES {
            return Err(Errno::TooBig.because("the needles of one call have at most 64 KiB"));
        }
        // Only a leftmost search uses SIMD for several needles.
        let build = || AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(needles);
        let built = (!needles.is_empty()).then(build).transpose();
        built.map(Self).map_err(|error| Errno::Invalid.because(error))
    }

    /// Whether a file with this content, whole, is wanted.
    pub fn keeps(&self, content: &[u8]) -> bool {
        self.0.as_ref().is_none_or(|needles| needles.is_match(content))
    }
}
