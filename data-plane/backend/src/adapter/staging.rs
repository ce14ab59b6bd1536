//! Where an upload waits, on a source that makes a file appear by renaming it.

use mirage_types::path;

use crate::{Publication, remote::identity};

const PREFIX: &str = ".mirage-upload-";

/// The key of a change's upload. Every attempt has the same, so a later one finds what was left.
pub(crate) fn key(change: &Publication) -> String {
    let name = format!("{PREFIX}{:016x}", identity(&change.id, &change.key));
    path::join(path::split(&change.key).0, &name)
}

/// Whether a name is that of an upload. Listings leave those out.
pub(crate) fn is_upload(name: &str) -> bool {
    let id = name.strip_prefix(PREFIX);
    id.is_some_and(|id| id.len() == 16 && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
