//! What every backend that can list does.

use futures::TryStreamExt;
use mirage_tests::block_on;

use super::source::{Origin, PREFIX, Source};

/// In the order of bytes, `-` and `.` come before a slash, and `0` after it.
fn plant(source: &Source) {
    for key in ["a0", "a/z", "a/b/c/d", "a.txt", "a-b/c", "B"] {
        source.put(key, key);
    }
}

pub fn walks_in_order(source: &Source) {
    plant(source);
    let below = ["B", "a-b/", "a-b/c", "a.txt", "a/", "a/b/", "a/b/c/", "a/b/c/d", "a/z", "a0"];
    assert_eq!(source.walk("", None), below);
    assert_eq!(source.walk("a", None), ["b/", "b/c/", "b/c/d", "z"]);
}

pub fn stops_at_the_depth(source: &Source) {
    plant(source);
    assert_eq!(source.walk("", Some(0)), [""; 0]);
    assert_eq!(source.walk("", Some(1)), ["B", "a-b/", "a.txt", "a/", "a0"]);
    assert_eq!(source.walk("a", Some(2)), ["b/", "b/c/", "z"]);
}

pub fn a_walk_agrees_with_lookups(source: &Source) {
    plant(source);
    for depth in [None, Some(1)] {
        let items: Vec<_> = block_on(source.backend.walk("", depth).try_collect()).unwrap();
        for item in items {
            let stat = item.stat.unwrap();
            assert_eq!(stat.version.is_none(), stat.is_dir());
            assert_eq!(stat, source.stat(&item.path), "{}", item.path);
        }
    }
}

pub fn only_a_directory_has_entries(source: &Source) {
    plant(source);
    for key in ["a0", "a0/b", "missing", "a-"] {
        assert_eq!(source.walk(key, None), [""; 0]);
    }
}

pub fn a_long_listing_misses_nothing(source: &Source) {
    let mut keys: Vec<_> = (0..1100).map(|n| format!("a/deep/{n:04}")).collect();
    keys.extend(["a/file".to_owned(), "b".to_owned()]);
    match &source.origin {
        Origin::Bucket(store, _) => {
            store.put_all(keys.iter().map(|key| (format!("{PREFIX}/{key}"), "")));
        }
        _ => keys.iter().for_each(|key| source.put(key, "")),
    }
    assert_eq!(source.walk("", None)[2..], keys);
    assert_eq!(source.walk("a/deep", Some(1)).len(), 1100);
    assert_eq!(source.walk("", Some(2)), ["a/", "a/deep/", "a/file", "b"]);
}
