//! The recorded cases, on a directory and on a bucket.

use std::collections::{BTreeMap, BTreeSet};

use mirage_tests::{
    Layout, Mirage, Store,
    conformance::{Case, cases, exceptions, fixture},
    in_parallel,
};
use parking_lot::Mutex;

const NOT_ON_S3: &str = "not-on-s3.txt";

/// Asserts that no case differs from its record.
fn judge(mut cases: Vec<Case>, check: impl Fn(usize, &Case) -> Option<String> + Sync) {
    let wanted = std::env::var("MIRAGE_CASES").unwrap_or_default();
    cases.retain(|case| case.id.starts_with(&wanted));
    assert!(!cases.is_empty(), "no case's id starts with {wanted:?}");
    let mut surprises = in_parallel(cases.iter(), check);
    surprises.sort();
    let count = surprises.len();
    let total = cases.len();
    assert!(count == 0, "{}\n{count} of {total} cases went wrong", surprises.join("\n"));
}

#[test]
fn recorded_cases_pass_on_a_directory() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    judge(cases(|_| true), |_, case| case.check(&mirage));
}

#[test]
#[ignore = "needs MinIO"]
fn base_cases_pass_on_minio() {
    let store = Store::minio();
    let mirage = Mirage::start(Layout::Embedded, store.endpoint());
    let excused = exceptions(NOT_ON_S3);
    // Each worker has a prefix, and mends only what its last case changed there.
    let pristine = Mutex::new(BTreeMap::new());
    judge(cases(|file| file == "base.jsonl"), |worker, case| {
        let prefix = format!("{worker}/");
        let wanted: BTreeMap<String, String> = pristine.lock().remove(&worker).unwrap_or_default();
        let (sound, changed): (BTreeMap<_, _>, BTreeMap<_, _>) =
            store.tags(&prefix).into_iter().partition(|(key, tag)| wanted.get(key) == Some(tag));
        changed.keys().rev().for_each(|key| store.delete(key));
        let files =
            fixture().iter().map(|(name, content)| (format!("{prefix}{name}"), content.clone()));
        store.put_all(files.filter(|(key, _)| !sound.contains_key(key)));
        let wanted = if wanted.is_empty() { store.tags(&prefix) } else { wanted };
        pristine.lock().insert(worker, wanted);
        case.check_output(&mirage, &format!("s3://data/{worker}"), excused.get(&case.id))
    });
}

#[test]
fn ids_are_unique_and_each_exception_names_one() {
    let mut ids = BTreeSet::new();
    for case in cases(|_| true) {
        assert!(ids.insert(case.id.clone()), "two cases are named {}", case.id);
    }
    for id in exceptions(NOT_ON_S3).into_keys() {
        assert!(ids.contains(&id), "no case is named {id}");
    }
}
