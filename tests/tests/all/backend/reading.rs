//! What every backend does.

use mirage_backend::Found;
use mirage_tests::{block_on, samples::noise};
use mirage_types::{Errno, Range};

use super::source::Source;

pub fn finds_a_file_with_its_version(source: &Source) {
    source.put("a/b.txt", "one");
    block_on(source.backend.check()).unwrap();
    assert!(source.stat("").is_dir());
    let stat = source.stat("a/b.txt");
    assert!(stat.is_file() && stat.size.is_none_or(|size| size == 3));
    let (from_read, _) = block_on(source.backend.read("a/b.txt", Range::Last(1), None)).unwrap();
    assert_eq!(from_read, stat);
    source.put("a/b.txt", "other");
    assert_ne!(source.version("a/b.txt"), stat.version.unwrap());
}

pub fn a_missing_key_is_not_found(source: &Source) {
    source.put("ab", "one");
    for key in ["a", "a/b", "abc"] {
        assert_eq!(source.lookup(key), Found::Nothing);
        assert_eq!(source.read(key, Range::ALL, None).unwrap_err().errno(), Errno::NotFound);
    }
    assert!(source.read("ab/c", Range::ALL, None).unwrap_err().is_absent());
    assert_eq!(source.read("", Range::ALL, None).unwrap_err().errno(), Errno::IsADirectory);
}

pub fn reads_every_kind_of_range(source: &Source) {
    const NUMBERS: [u64; 6] = [0, 1, 9, 10, 11, u64::MAX];
    for (key, content) in [("ten", "0123456789"), ("empty", "")] {
        source.put(key, content);
        for offset in NUMBERS {
            let spans = NUMBERS.map(|length| Range::Span { offset, length });
            for range in spans.into_iter().chain([Range::From(offset), Range::Last(offset)]) {
                let within = range.within(content.len() as u64);
                let expected = &content[within.start as usize..within.end as usize];
                assert_eq!(source.read(key, range, None), Ok(expected.into()), "{key} {range:?}");
            }
        }
    }
}

pub fn reads_a_large_file(source: &Source) {
    let content = noise(1, 3_000_001);
    source.put("large", content.clone());
    let version = source.version("large");
    assert!(source.read("large", Range::ALL, Some(&version)).unwrap() == content);
    let middle = Range::Span { offset: 700_001, length: 1_500_000 };
    assert!(source.read("large", middle, None).unwrap() == content[700_001..2_200_001]);
    assert!(source.read("large", Range::Last(900_000), None).unwrap() == content[2_100_001..]);
}

pub fn odd_names_are_kept(source: &Source) {
    let mut names = [
        "a b", "a+b", "a%20b", "a%2Fb", "résumé", "日本", "a?b#c", "a&b=<c>", "-n", " x ", "a\tb",
        "a\\b", "...", "a:b", "a*",
    ];
    for name in names {
        source.put(&format!("o dd+/{name}"), name);
    }
    for name in names {
        assert_eq!(source.read(&format!("o dd+/{name}"), Range::ALL, None), Ok(name.into()));
    }
    if source.backend.capabilities().list {
        names.sort_unstable();
        assert_eq!(source.walk("o dd+", Some(1)), names);
    }
}

pub fn an_old_version_is_stale(source: &Source) {
    source.put("a", "one");
    let old = source.version("a");
    let is_stale = || {
        for range in [Range::ALL, Range::Last(1), Range::From(99)] {
            assert_eq!(source.read("a", range, Some(&old)).unwrap_err().errno(), Errno::Stale);
        }
    };
    source.put("a", "other");
    is_stale();
    source.delete("a");
    is_stale();
}

pub fn a_key_cannot_climb_out(source: &Source) {
    source.put("a/b", "one");
    for key in ["..", "../in side/a/b", "a/../a/b", "a/./b", "/a/b", "a//b", "a/b/", "a\0"] {
        assert_eq!(block_on(source.backend.lookup(key)).unwrap_err().errno(), Errno::Invalid);
        assert_eq!(source.read(key, Range::ALL, None).unwrap_err().errno(), Errno::Invalid);
    }
}
