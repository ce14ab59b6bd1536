//! What a model last saw of a file, so that an edit of other bytes can be refused.

use std::hash::{DefaultHasher, Hasher};

/// Keeps a short text for each path, from one call to the next. It may forget.
pub trait Memory: Sync {
    /// What was last noted for a path.
    fn recall(&self, path: &str) -> Option<String>;

    /// Notes what has been seen there.
    fn note(&self, path: &str, sight: String);
}

/// The sight of a file's whole content. A sync or an undo, which gives it another version, does not change this.
pub(crate) fn of_digest(digest: u64) -> String {
    format!("content {digest:x}")
}

pub(crate) fn of_content(content: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    hasher.write(content);
    of_digest(hasher.finish())
}

/// The sight of a part of it.
pub(crate) fn of_version(version: Option<&str>) -> String {
    format!("version {}", version.unwrap_or_default())
}
