//! Fingerprints of the files that a model has read, so that an edit of a file that has changed since
//! can be refused.

use std::hash::{DefaultHasher, Hasher};

/// Keeps a short fingerprint for each path, from one call to the next. It may forget.
pub trait Memory: Sync {
    /// The fingerprint that was last noted for a path.
    fn recall(&self, path: &str) -> Option<String>;

    /// Notes the fingerprint of what has been read at a path.
    fn note(&self, path: &str, fingerprint: String);
}

/// The fingerprint of a file that was read whole. It survives a sync or an undo, which give the same
/// content another version.
pub(crate) fn of_digest(digest: u64) -> String {
    format!("content {digest:x}")
}

pub(crate) fn of_content(content: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    hasher.write(content);
    of_digest(hasher.finish())
}

/// The fingerprint of a file of which only a part was read.
pub(crate) fn of_version(version: Option<&str>) -> String {
    format!("version {}", version.unwrap_or_default())
}
