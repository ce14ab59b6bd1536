//! Paths as the user spelled them, taken apart without looking at any file.

use bstr::ByteSlice;

/// `path` without the slashes at its end. The root keeps one.
pub(crate) fn trimmed(path: &[u8]) -> &[u8] {
    let end = path.rfind_not_byteset("/").map_or(path.len().min(1), |last| last + 1);
    &path[..end]
}

/// The last name, as `basename` gives it.
pub(crate) fn base(path: &[u8]) -> &[u8] {
    match trimmed(path) {
        b"/" => b"/",
        path => path.rsplit_once_str("/").map_or(path, |(_, name)| name),
    }
}

/// What comes before the last name, as `dirname` gives it.
pub(crate) fn parent(path: &[u8]) -> &[u8] {
    let path = trimmed(path);
    path.rfind_byte(b'/').map_or(b".", |slash| trimmed(&path[..=slash]))
}

/// `name` under `directory`, even if it starts with a slash.
pub(crate) fn join(directory: &[u8], name: &[u8]) -> Vec<u8> {
    let name = &name[name.find_not_byteset("/").unwrap_or(name.len())..];
    let plain = name.is_empty() || directory.is_empty() || directory.ends_with(b"/");
    [directory, if plain { b"" } else { b"/" }, name].concat()
}

/// The directories that `path` names on the way to its last name, outermost first.
pub(crate) fn ancestors(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    let path = trimmed(path);
    (1..path.len()).filter(|&at| path[at] == b'/' && path[at - 1] != b'/').map(|at| &path[..at])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extra_slashes_are_not_names() {
        for (path, above, name) in [
            ("a//b/", "a", "b"),
            ("/a", "/", "a"),
            ("//", "/", "/"),
            ("a", ".", "a"),
            ("", ".", ""),
        ] {
            let path = path.as_bytes();
            assert_eq!((parent(path), base(path)), (above.as_bytes(), name.as_bytes()));
        }
        assert_eq!(ancestors(b"/a//b/c/").collect::<Vec<_>>(), [&b"/a"[..], b"/a//b"]);
    }
}
