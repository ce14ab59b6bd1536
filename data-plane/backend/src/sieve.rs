//! Telling which files a search need not see.

use std::sync::Arc;

use aho_corasick::{AhoCorasick, MatchKind};
use bytes::Bytes;
use mirage_types::{Errno, Result, Stat};

/// The most bytes in all needles together, each counted with one more.
const MAX_NEEDLES: usize = 64 << 10;

type Screen = dyn Fn(&str, &Stat) -> bool + Send + Sync;

/// Keeps the content that has one of its needles. With no needles, it keeps everything.
#[derive(Clone, Default)]
pub struct Sieve {
    needles: Option<AhoCorasick>,
    row_needles: Arc<[Bytes]>,
    screen: Option<Arc<Screen>>,
}

fn check_size(needles: &[impl AsRef<[u8]>]) -> Result<()> {
    if needles.iter().map(|needle| needle.as_ref().len() + 1).sum::<usize>() > MAX_NEEDLES {
        return Err(Errno::TooBig.because("the needles of one call have at most 64 KiB"));
    }
    Ok(())
}

impl Sieve {
    /// Fails if the needles are too long.
    pub fn new(needles: &[impl AsRef<[u8]>]) -> Result<Self> {
        check_size(needles)?;
        if needles.is_empty() {
            return Ok(Self::default());
        }
        // Only a leftmost search uses SIMD for several needles.
        let built = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(needles);
        let needles = built.map_err(|error| Errno::Invalid.because(error))?;
        Ok(Self { needles: Some(needles), ..Self::default() })
    }

    /// Adds the needles for [`Backend::search`](crate::Backend::search).
    pub fn with_row_needles(self, needles: Vec<Bytes>) -> Result<Self> {
        check_size(&needles)?;
        Ok(Self { row_needles: needles.into(), ..self })
    }

    /// The needles for [`Backend::search`](crate::Backend::search).
    pub fn row_needles(&self) -> &[Bytes] {
        &self.row_needles
    }

    /// Has a directory open only the files whose key and metadata pass `screen`, which may block.
    #[must_use]
    pub fn opening_only(
        self,
        screen: impl Fn(&str, &Stat) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { screen: Some(Arc::new(screen)), ..self }
    }

    /// Whether a file may be opened.
    pub(crate) fn may_open(&self, key: &str, stat: &Stat) -> bool {
        self.screen.as_ref().is_none_or(|screen| screen(key, stat))
    }

    /// Whether a file with this content, whole, is wanted.
    pub fn keeps(&self, content: &[u8]) -> bool {
        self.needles.as_ref().is_none_or(|needles| needles.is_match(content))
    }
}
