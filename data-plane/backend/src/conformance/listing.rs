//! What every backend that can list does.

use bytes::Bytes;

use super::{Subject, checks::Checked};

/// In the order of bytes, `-` and `.` come before a slash, and `0` after it.
pub(super) fn plant(subject: &Subject<'_>) -> Checked {
    let keys = ["a0", "a/z", "a/b/c/d", "a.txt", "a-b/c", "B"];
    subject.plant_all(keys.map(|key| (key.to_owned(), key.into())).into())
}

pub(super) fn walks_in_order(subject: &Subject<'_>) -> Checked {
    plant(subject)?;
    let below = ["B", "a-b/", "a-b/c", "a.txt", "a/", "a/b/", "a/b/c/", "a/b/c/d", "a/z", "a0"];
    subject.walks("", None, &below)?;
    subject.walks("a", None, &["b/", "b/c/", "b/c/d", "z"])
}

pub(super) fn stops_at_the_depth(subject: &Subject<'_>) -> Checked {
    plant(subject)?;
    subject.walks("", Some(0), &[])?;
    subject.walks("", Some(1), &["B", "a-b/", "a.txt", "a/", "a0"])?;
    subject.walks("a", Some(2), &["b/", "b/c/", "z"])
}

pub(super) fn only_a_directory_has_entries(subject: &Subject<'_>) -> Checked {
    plant(subject)?;
    ["a0", "a0/b", "missing", "a-"].into_iter().try_for_each(|key| subject.walks(key, None, &[]))
}

pub(super) fn a_long_listing_misses_nothing(subject: &Subject<'_>) -> Checked {
    let names: Vec<_> = (0..subject.entries).map(|n| format!("{n:07}")).collect();
    let mut keys: Vec<_> = names.iter().map(|name| format!("a/deep/{name}")).collect();
    keys.extend(["a/file".to_owned(), "b".to_owned()]);
    subject.plant_all(keys.iter().map(|key| (key.clone(), Bytes::new())).collect())?;
    let all: Vec<_> =
        ["a/", "a/deep/"].into_iter().chain(keys.iter().map(String::as_str)).collect();
    subject.walks("", None, &all)?;
    subject.walks("a/deep", Some(1), &names.iter().map(String::as_str).collect::<Vec<_>>())?;
    subject.walks("", Some(2), &["a/", "a/deep/", "a/file", "b"])
}
