//! The file names in a patch: reading them, and refusing those that lead outside.

use bstr::ByteSlice;
use mirage_format::escaped_byte;
use mirage_runtime::{Error, Files, Follow, Result, path};

/// The name at the start of `text`, and what follows it. A name is C-quoted, or ends at a tab, or
/// else at a space.
pub(super) fn parse_name(text: &[u8]) -> (Vec<u8>, &[u8]) {
    let text = text.trim_ascii_start();
    let Some(mut rest) = text.strip_prefix(b"\"") else {
        let end = text.find_byte(b'\t').or(text.find_byte(b' ')).unwrap_or(text.len());
        return (text[..end].trim_ascii_end().to_vec(), &text[end..]);
    };
    let mut name = Vec::new();
    loop {
        let (byte, after) = match rest {
            [] => return (name, rest),
            [b'"', after @ ..] => return (name, after),
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', after @ ..] => {
                ((high - b'0') << 6 | (middle - b'0') << 3 | (low - b'0'), after)
            }
            [b'\\', letter, after @ ..] => (escaped_byte(*letter), after),
            [byte, after @ ..] => (*byte, after),
        };
        name.push(byte);
        rest = after;
    }
}

/// `name` less its first `depth` directories, or less all of them. `None` if it has too few.
pub(super) fn strip(mut name: &[u8], depth: Option<usize>) -> Option<Vec<u8>> {
    for _ in 0..depth.unwrap_or(usize::MAX) {
        match name.split_once_str("/") {
            Some((_, rest)) => name = rest.trim_start_with(|c| c == '/'),
            None if depth.is_none() => break,
            None => return None,
        }
    }
    (!name.is_empty()).then(|| name.to_vec())
}

/// Whether `name` leads out of the working directory: by itself, or through a symbolic link.
pub(super) fn climbs_out(files: &Files, name: &[u8]) -> Result<bool> {
    if name.starts_with(b"/") || name.split_str("/").any(|part| part == b"..") {
        return Ok(true);
    }
    // The deepest directory that exists decides, since those below it will be made.
    for parent in parents(name) {
        match files.resolve(parent, Follow::Yes) {
            Ok(found) => {
                let root = files.resolve(b".", Follow::Yes)?.path;
                return Ok(path::below(&root, &found.path).is_none());
            }
            Err(Error::File(_)) => {}
            Err(other) => return Err(other),
        }
    }
    Ok(false)
}

/// The directories in `name`, the deepest first.
pub(super) fn parents(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    name.rfind_iter("/").map(|at| &name[..at]).filter(|parent| !parent.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_may_be_quoted_or_hold_spaces() {
        assert_eq!(parse_name(b"\"a\\303\\251\\t\" x"), ("aé\t".into(), &b" x"[..]));
        assert_eq!(parse_name(b"my notes\t2020"), ("my notes".into(), &b"\t2020"[..]));
    }

    #[test]
    fn strips_whole_directories() {
        let stripped = [Some(0), Some(1), Some(3), None].map(|depth| strip(b"a//b/c", depth));
        let expected = [Some("a//b/c"), Some("b/c"), None, Some("c")];
        assert_eq!(stripped, expected.map(|name| name.map(Vec::from)));
    }
}
