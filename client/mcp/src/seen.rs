//! What each caller last saw of a file, so that an edit of other bytes can be refused.

use std::hash::{DefaultHasher, Hasher};

use quick_cache::sync::Cache;

const REMEMBERED: usize = 100_000;

/// One state of a file.
#[derive(Clone)]
pub(crate) struct Sight {
    pub(crate) version: Option<String>,
    /// A hash of the content, if all of it was seen. A sync or an undo changes only the version.
    pub(crate) digest: Option<u64>,
}

impl Sight {
    pub(crate) fn of(version: Option<String>, content: &[u8]) -> Self {
        let mut hasher = DefaultHasher::new();
        hasher.write(content);
        Self { version, digest: Some(hasher.finish()) }
    }
}

pub(crate) struct Seen(Cache<(String, String), Sight>);

impl Seen {
    pub(crate) fn new() -> Self {
        Self(Cache::new(REMEMBERED))
    }

    pub(crate) fn note(&self, caller: &str, path: &str, sight: Sight) {
        self.0.insert((caller.to_owned(), path.to_owned()), sight);
    }

    /// Whether the caller has seen the file, and it is something else `now`.
    pub(crate) fn has_changed(&self, caller: &str, path: &str, now: &Sight) -> bool {
        self.0.get(&(caller.to_owned(), path.to_owned())).is_some_and(|then| match then.digest {
            Some(_) => then.digest != now.digest,
            None => then.version != now.version,
        })
    }
}
