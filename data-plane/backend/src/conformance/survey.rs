//! What can be checked of whatever a source holds, with no change to it.

use mirage_types::{Errno, Range, Stat, path};

use super::{
    Subject,
    checks::{Checked, Flaw, require, same},
    listing::plant,
};
use crate::Found;

/// How much of someone's source is looked at.
const ENTRIES: usize = 200;
const FILES: usize = 5;
const FILE_SIZE: u64 = 16 << 20;

const MISSING: &str = "no such name 5d1f0c";

fn sample(subject: &Subject<'_>, depth: Option<u32>) -> Checked<Vec<(String, Stat)>> {
    let items = subject.items("", depth, ENTRIES)?.into_iter().map(|item| {
        let stat =
            item.stat.map_err(|error| error.about(format_args!("listing {:?}", item.path)))?;
        Ok((item.path, stat))
    });
    items.collect()
}

/// The first entries, once there are some.
fn entries(subject: &Subject<'_>) -> Checked<Vec<(String, Stat)>> {
    if subject.can_plant() {
        plant(subject)?;
    }
    let entries = sample(subject, None)?;
    require(!entries.is_empty(), "the source lists nothing: give it some files to check")?;
    Ok(entries)
}

pub(super) fn listings_agree_with_lookups(subject: &Subject<'_>) -> Checked {
    for (path, stat) in [entries(subject)?, sample(subject, Some(1))?].concat() {
        require(!stat.is_dir() || stat.version.is_none(), "a directory has a version")?;
        require(
            stat.is_dir() || stat.version.is_some() || !subject.may_write(),
            "a file has no version",
        )?;
        same(format_args!("looking up {path:?}, against its listing"), subject.stat(&path)?, stat)?;
    }
    Ok(())
}

pub(super) fn reads_agree_with_lookups(subject: &Subject<'_>) -> Checked {
    let is_fit = |stat: &Stat| stat.is_file() && stat.size.is_none_or(|size| size <= FILE_SIZE);
    let mut files: Vec<_> = entries(subject)?.into_iter().filter(|(_, it)| is_fit(it)).collect();
    if files.is_empty() {
        return Err(Flaw::Weak(format!("its first {ENTRIES} entries hold no small file to read")));
    }
    files.sort_by_key(|(_, stat)| std::cmp::Reverse(stat.size));
    for (path, listed) in files.into_iter().take(FILES) {
        let (stat, content) = subject.open(&path, Range::ALL, None)?;
        let size = content.len() as u64;
        same(format_args!("the length of {path:?}"), size, listed.size.unwrap_or(size))?;
        same(format_args!("reading {path:?}, against its listing"), &stat, &listed)?;
        let middle = Range::Span { offset: size / 3, length: size / 3 + 1 };
        let none = Range::Span { offset: 0, length: 0 };
        let beyond =
            [Range::From(size), Range::From(size + 1), Range::Span { offset: 1, length: size }];
        for range in
            [Range::ALL, Range::From(1), Range::Last(2), middle, none].iter().chain(&beyond)
        {
            subject.reads(&path, *range, &content)?;
        }
    }
    Ok(())
}

pub(super) fn what_is_missing_is_not_found(subject: &Subject<'_>) -> Checked {
    let file = entries(subject)?.into_iter().find(|(_, stat)| stat.is_file());
    for key in [MISSING.to_owned(), path::join(MISSING, "below")] {
        same(format_args!("looking up {key:?}"), subject.lookup(&key)?, Found::Nothing)?;
        subject.refuses(&key, Range::ALL, None, Errno::NotFound)?;
        subject.walks(&key, None, &[])?;
    }
    let Some((file, _)) = file else { return Ok(()) };
    let below = subject.lookup(&path::join(&file, MISSING))?;
    require(
        !matches!(below, Found::At(_)),
        format_args!("something is found below the file {file:?}"),
    )?;
    subject.walks(&file, None, &[])
}
