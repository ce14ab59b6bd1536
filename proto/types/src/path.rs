//! Workspace paths: UTF-8 text with `/` between names.
//!
//! These functions look at the text alone. Only the data plane follows symbolic links.

use crate::{Errno, Result};

/// The longest path, in bytes, as on Linux.
pub const MAX_PATH: usize = 4096;

/// Reads bytes as a path.
pub fn from_bytes(bytes: &[u8]) -> Result<&str> {
    let path = str::from_utf8(bytes).map_err(|_| Errno::NotUtf8)?;
    check(path)?;
    Ok(path)
}

/// Refuses text that cannot name a file.
pub fn check(path: &str) -> Result<()> {
    match path {
        "" => Err(Errno::NotFound.into()),
        _ if path.len() > MAX_PATH => Err(Errno::NameTooLong.into()),
        _ if path.contains('\0') => Err(Errno::Invalid.because("a path cannot hold a NUL byte")),
        _ => Ok(()),
    }
}

/// `path` as seen from `directory`. An absolute `path` stands alone, and an empty one adds nothing.
pub fn join(directory: &str, path: &str) -> String {
    if path.starts_with('/') || directory.is_empty() {
        path.to_owned()
    } else if path.is_empty() || directory.ends_with('/') {
        [directory, path].concat()
    } else {
        [directory, "/", path].concat()
    }
}

/// The absolute path without `.`, `..` or repeated slashes. The root is its own parent.
pub fn normalize(path: &str) -> String {
    let mut clean = String::with_capacity(path.len() + 1);
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => clean.truncate(clean.rfind('/').unwrap_or(0)),
            _ => clean.extend(["/", name]),
        }
    }
    if clean.is_empty() {
        clean.push('/');
    }
    clean
}

/// The directory and the last name of a normal path. A lone name has the directory `""`.
pub fn split(path: &str) -> (&str, &str) {
    match path.rsplit_once('/') {
        Some(("", name)) => ("/", name),
        Some(parts) => parts,
        None => ("", path),
    }
}

/// A normal absolute path, and each directory above it up to the root.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| (path.len() > 1).then(|| split(path).0))
}

/// `path` relative to `ancestor`, both normal: `""` if they are equal, `None` if it lies elsewhere.
pub fn below<'a>(ancestor: &str, path: &'a str) -> Option<&'a str> {
    match path.strip_prefix(ancestor)? {
        rest if rest.is_empty() || ancestor.is_empty() || ancestor == "/" => Some(rest),
        rest => rest.strip_prefix('/'),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dot_dot_stops_at_the_root() {
        assert_eq!(normalize("/a/../../etc//./passwd/"), "/etc/passwd");
        assert_eq!(normalize("/.."), "/");
    }

    #[test]
    fn below_compares_whole_names() {
        assert_eq!(below("/a", "/a/b"), Some("b"));
        assert_eq!(below("/", "/a"), Some("a"));
        assert_eq!(below("/a", "/a"), Some(""));
        assert_eq!(below("/a", "/ab"), None);
    }

    #[test]
    fn other_encodings_are_refused() {
        assert_eq!(from_bytes(b"caf\xe9").unwrap_err().errno(), Errno::NotUtf8);
    }
}
