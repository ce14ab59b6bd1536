//! The paths of an entry, which stay few however many were changed.

use std::collections::BTreeSet;

use mirage_types::{JournalEntry, path};

const MAX_PATHS: usize = 256;
const MAX_BYTES: usize = 16 << 10;

/// The directory, with its final `/`, that a path lies in this many levels down; or else the path.
fn cut(path: &str, depth: usize) -> &str {
    path.match_indices('/').nth(depth).map_or(path, |(index, _)| &path[..=index])
}

/// The paths cut at one depth, if they are then few enough.
fn at_depth(paths: &BTreeSet<String>, depth: usize) -> Option<Vec<String>> {
    let mut kept = Vec::<&str>::new();
    let mut bytes = 0;
    for path in paths.iter().map(|path| cut(path, depth)) {
        if !kept.last().is_some_and(|last| last.ends_with('/') && path.starts_with(last)) {
            kept.push(path);
            bytes += path.len();
        }
        if kept.len() > MAX_PATHS || bytes > MAX_BYTES {
            return None;
        }
    }
    Some(kept.into_iter().map(str::to_owned).collect())
}

/// Adds paths to an entry. If they are too many, directories stand for them, as deep ones as fit.
pub(super) fn add(entry: &mut JournalEntry, mut paths: BTreeSet<String>) {
    if paths.is_empty() {
        return;
    }
    paths.extend(std::mem::take(&mut entry.paths));
    // What a directory stands for is no longer known, so this may count too few, but none twice.
    let count = paths.iter().filter(|path| !path.ends_with('/')).count() as u64;
    entry.path_count = entry.path_count.max(count);
    let summary = || (0..16).rev().find_map(|depth| at_depth(&paths, depth));
    entry.paths = at_depth(&paths, usize::MAX).or_else(summary).unwrap_or_default();
}

/// Whether an entry has, or may have, a path at or below this one.
pub(super) fn touches(entry: &JournalEntry, wanted: &str) -> bool {
    let stands_for = |path: &str| path.ends_with('/') && wanted.starts_with(path);
    entry.paths.iter().any(|path| path::below(wanted, path).is_some() || stands_for(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directories_stand_for_many_paths() {
        let mut entry = JournalEntry::default();
        let many = (0..10_000).map(|index| format!("/s3/d{}/{index}", index % 2));
        add(&mut entry, many.chain(["/s3/top".to_owned()]).collect());
        add(&mut entry, ["/s3/d0/2".to_owned()].into());
        assert_eq!(entry.paths, ["/s3/d0/", "/s3/d1/", "/s3/top"]);
        assert_eq!(entry.path_count, 10_001);
        for (path, is_touched) in [
            ("/s3", true),
            ("/s3/d1", true),
            ("/s3/d1/7", true),
            ("/s3/d2", false),
            ("/s3/t", false),
        ] {
            assert_eq!(touches(&entry, path), is_touched, "{path}");
        }
    }
}
