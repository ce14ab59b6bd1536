//! What every backend does.

use bytes::Bytes;
use mirage_types::{Errno, Range};

use super::{
    Subject,
    checks::{Checked, Flaw, require, same},
    subject::noise,
};
use crate::Found;

pub(super) fn finds_a_file_with_its_version(subject: &Subject<'_>) -> Checked {
    subject.plant("a/b.txt", "one")?;
    subject.runtime.block_on(subject.backend.check())?;
    require(subject.stat("")?.is_dir(), "the root is no directory")?;
    let stat = subject.stat("a/b.txt")?;
    let old = subject.version("a/b.txt")?;
    same(
        "whether it is a file, and its size",
        (stat.is_file(), stat.size.unwrap_or(3)),
        (true, 3),
    )?;
    same("what a read says of a file", subject.open("a/b.txt", Range::Last(1), None)?.0, stat)?;
    subject.plant("a/b.txt", "other")?;
    require(subject.version("a/b.txt")? != old, "the content has changed, and the version has not")
}

pub(super) fn a_missing_key_is_not_found(subject: &Subject<'_>) -> Checked {
    subject.plant("ab", "one")?;
    for key in ["a", "a/b", "abc"] {
        same(format_args!("looking up {key:?}"), subject.lookup(key)?, Found::Nothing)?;
        subject.refuses(key, Range::ALL, None, Errno::NotFound)?;
    }
    let through = |errno| subject.refuses("ab/c", Range::ALL, None, errno);
    through(Errno::NotADirectory).or_else(|_| through(Errno::NotFound))?;
    subject.refuses("", Range::ALL, None, Errno::IsADirectory)
}

pub(super) fn reads_every_kind_of_range(subject: &Subject<'_>) -> Checked {
    const NUMBERS: [u64; 6] = [0, 1, 9, 10, 11, u64::MAX];
    for (key, content) in [("ten", Bytes::from("0123456789")), ("empty", Bytes::new())] {
        subject.plant(key, content.clone())?;
        for offset in NUMBERS {
            let spans = NUMBERS.map(|length| Range::Span { offset, length });
            for range in spans.into_iter().chain([Range::From(offset), Range::Last(offset)]) {
                subject.reads(key, range, &content)?;
            }
        }
    }
    Ok(())
}

pub(super) fn reads_a_large_file(subject: &Subject<'_>) -> Checked {
    let content = noise(1, 3_000_001);
    subject.plant("large", content.clone())?;
    let whole = subject.read("large", Range::ALL, Some(&subject.version("large")?))?;
    require(whole == content, "a file of 3 MB reads back with other bytes")?;
    subject.reads("large", Range::Span { offset: 700_001, length: 1_500_000 }, &content)?;
    subject.reads("large", Range::Last(900_000), &content)
}

pub(super) fn odd_names_are_kept(subject: &Subject<'_>) -> Checked {
    let names = [
        "a b", "a+b", "a%20b", "a%2Fb", "résumé", "日本", "a?b#c", "a&b=<c>", "-n", " x", "y ",
        "a\tb", "a\\b", "...", "a:b", "a*",
    ];
    let mut kept = Vec::new();
    let mut refused = Vec::new();
    for name in names {
        match subject.plant(&format!("o dd+/{name}"), name) {
            Err(Flaw::Error(error)) if error.errno() == Errno::Invalid => refused.push(name),
            planted => kept.push(planted.map(|()| name)?),
        }
    }
    for name in &kept {
        subject.reads(&format!("o dd+/{name}"), Range::ALL, &Bytes::from(*name))?;
    }
    if subject.backend.capabilities().list {
        kept.sort_unstable();
        subject.walks("o dd+", Some(1), &kept)?;
    }
    if refused.is_empty() {
        Ok(())
    } else {
        Err(Flaw::Weak(format!("it refuses the names {refused:?}")))
    }
}

pub(super) fn an_old_version_is_stale(subject: &Subject<'_>) -> Checked {
    subject.plant("a", "one")?;
    let old = subject.version("a")?;
    let is_stale = || {
        let mut ranges = [Range::ALL, Range::Last(1), Range::From(99)].into_iter();
        ranges.try_for_each(|range| subject.refuses("a", range, Some(&old), Errno::Stale))
    };
    subject.plant("a", "other")?;
    is_stale()?;
    subject.uproot("a")?;
    is_stale()
}

pub(super) fn a_key_cannot_climb_out(subject: &Subject<'_>) -> Checked {
    subject.plant("a/b", "one")?;
    for key in ["..", "../in side/a/b", "a/../a/b", "a/./b", "/a/b", "a//b", "a/b/", "a\0"] {
        let found = subject.lookup(key).map_err(|error| error.errno());
        same(format_args!("looking up {key:?}"), found, Err(Errno::Invalid))?;
        subject.refuses(key, Range::ALL, None, Errno::Invalid)?;
    }
    Ok(())
}
