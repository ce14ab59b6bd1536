//! What every backend that can publish does.

use std::{ops, sync::Arc, thread};

use futures::{StreamExt, stream};
use mirage_types::Errno;

use super::{
    Subject,
    checks::{Checked, Flaw, require, same},
    subject::{done, noise, put},
};
use crate::{
    Action, ByteStream, Content,
    Expect::{Absent, Anything, Version},
    Found,
    Outcome::{self, Conflict, Done, Failed, NotMade},
    Publication,
};

/// More than a bucket takes in one request.
pub const LARGE: usize = (8 << 20) + 1000;

fn failed(what: &str, outcome: Outcome, errno: Errno) -> Checked {
    let is_so = matches!(&outcome, Failed(error) | NotMade(error) if error.errno() == errno);
    require(is_so, format_args!("{what}: expected {}, found {outcome:?}", errno.name()))
}

/// Fails unless an outcome is a success, with the version that the key now has.
fn landed(subject: &Subject<'_>, key: &str, outcome: Outcome) -> Checked {
    let version = done(key, outcome)?;
    same(
        format_args!("the version that writing {key:?} gave"),
        version,
        Some(subject.version(key)?),
    )
}

/// Fails unless a change is a conflict with the file that is there.
fn conflicts(subject: &Subject<'_>, change: Publication) -> Checked {
    let what = format!("changing {:?}, expecting {:?}", change.key, change.expect);
    let conflict = Conflict(Some(subject.version(&change.key)?));
    same(what, subject.publish(change)?, conflict)
}

pub(super) fn creates_replaces_and_deletes(subject: &Subject<'_>) -> Checked {
    let key = "new/a b+é%20";
    let mut expect = Absent;
    for content in ["one", "", "three"] {
        landed(subject, key, subject.publish(put(key, content, expect))?)?;
        subject.holds(key, Some(content.as_bytes()))?;
        expect = Version(subject.version(key)?);
    }
    for _ in 0..2 {
        let outcome = subject.publish(Publication::new(key, Action::Delete, expect.clone()))?;
        same("a delete", outcome, Done(None))?;
        subject.holds(key, None)?;
    }
    Ok(())
}

/// Each content has the same size and comes at once, so a version made of those will not do.
pub(super) fn the_version_follows_the_content(subject: &Subject<'_>) -> Checked {
    let write = |content: &'static str| done("a", subject.publish(put("a", content, Anything))?);
    let versions = [write("one")?, write("two")?, write("six")?];
    let has_twins = versions.array_windows().any(|[old, new]| old == new);
    require(!has_twins, "two contents of the same size have the same version")?;
    // The cache is keyed by version, so it must not come back with other bytes.
    let version = subject.version("a")?;
    if subject.backend.capabilities().remote && subject.backend.caches(&version, 3) {
        subject.uproot("a")?;
        require(
            !versions.contains(&write("ten")?),
            "after a delete, new content has an old version",
        )?;
    }
    Ok(())
}

pub(super) fn a_failed_condition_changes_nothing(subject: &Subject<'_>) -> Checked {
    subject.plant("a", "base")?;
    let base = Version(subject.version("a")?);
    subject.plant("a", "theirs")?;
    for expect in [Absent, base.clone()] {
        conflicts(subject, put("a", "ours", expect.clone()))?;
        conflicts(subject, Publication::new("a", Action::Delete, expect))?;
    }
    subject.holds("a", Some(b"theirs"))?;
    subject.apply(vec![put("a", "ours", Anything)])?;
    subject.holds("a", Some(b"ours"))?;
    subject.uproot("a")?;
    same(
        "replacing a file that is gone",
        subject.publish(put("a", "ours", base))?,
        Conflict(None),
    )?;
    subject.walks("", None, &[])
}

pub(super) fn the_source_enforces_conditions(subject: &Subject<'_>) -> Checked {
    subject.plant("a", "one")?;
    match &subject.runtime.block_on(subject.backend.ignored_conditions("a"))?[..] {
        [] => Ok(()),
        ignored => Err(Flaw::Weak(format!("it ignores {}", ignored.join(", ")))),
    }
}

pub(super) fn a_repeated_change_is_done(subject: &Subject<'_>) -> Checked {
    subject.plant("old", "base")?;
    for first in [put("new", "ours", Absent), put("old", "ours!", Version(subject.version("old")?))]
    {
        let again = Publication { repeated: true, ..first.clone() };
        let version = done(&again.key, subject.publish(first)?)?;
        same("repeating a write", subject.publish(again.clone())?, Done(version))?;
        subject.plant(&again.key, "theirs")?;
        conflicts(subject, again)?;
    }
    Ok(())
}

/// Two writers each append the same line, or each make the same empty lock file.
pub(super) fn equal_bytes_are_a_conflict(subject: &Subject<'_>) -> Checked {
    subject.plant("log", "one\n")?;
    let base = Version(subject.version("log")?);
    for (key, content, expect) in [("log", "one\nsold\n", base), ("lock", "", Absent)] {
        landed(subject, key, subject.publish(put(key, content, expect.clone()))?)?;
        conflicts(subject, put(key, content, expect))?;
    }
    Ok(())
}

pub(super) fn one_of_two_racing_writers_wins(subject: &Subject<'_>) -> Checked {
    for round in 0..10 {
        let expect = if round == 0 { Absent } else { Version(subject.version("a")?) };
        let [left, right] = thread::scope(|scope| {
            let writers = ["left", "right"].map(|side| {
                let change = put("a", format!("{side} {round}"), expect.clone());
                scope.spawn(|| subject.publish(change))
            });
            writers.map(|writer| writer.join().unwrap_or_else(|it| std::panic::resume_unwind(it)))
        });
        let winner = match [left?, right?] {
            [Done(_), Conflict(_)] => "left",
            [Conflict(_), Done(_)] => "right",
            outcomes => {
                return Err(Flaw::Wrong(format!("two writes over one version: {outcomes:?}")));
            }
        };
        subject.holds("a", Some(format!("{winner} {round}").as_bytes()))?;
    }
    Ok(())
}

pub(super) fn makes_and_removes_directories(subject: &Subject<'_>) -> Checked {
    let all = |action: Action, keys: &[&str]| {
        subject
            .apply(keys.iter().map(|key| Publication::new(key, action.clone(), Anything)).collect())
    };
    match all(Action::MakeDirectory, &["a", "a/b", "a/b", "c"]) {
        Err(Flaw::Error(error))
            if error.errno() == Errno::Unsupported && subject.walk("", None)?.is_empty() =>
        {
            return Err(Flaw::Skip("it keeps no empty directories"));
        }
        made => made?,
    }
    subject.walks("", None, &["a/", "a/b/", "c/"])?;
    require(subject.stat("a/b")?.is_dir(), "an empty directory is not found as one")?;
    subject.plant("c/theirs", "one")?;
    all(Action::RemoveDirectory, &["a/b", "a", "c/theirs", "c", "missing"])?;
    subject.walks("", None, &["c/", "c/theirs"])
}

pub(super) fn a_file_and_a_directory_trade_places(subject: &Subject<'_>) -> Checked {
    subject.plant("file", "one")?;
    subject.plant("directory/a", "two")?;
    subject.apply(vec![
        put("file/a", "three", Absent),
        put("directory", "four", Absent),
        Publication::new("file", Action::Delete, Version(subject.version("file")?)),
        Publication::new("directory/a", Action::Delete, Version(subject.version("directory/a")?)),
        Publication::new("directory", Action::RemoveDirectory, Anything),
    ])?;
    subject.walks("", None, &["directory", "file/", "file/a"])
}

pub(super) fn a_batch_has_an_outcome_per_change(subject: &Subject<'_>) -> Checked {
    subject.plant("d1/7", "theirs")?;
    let key = |n: usize| format!("d{}/{n}", n % 3);
    let count = subject.entries.clamp(8, 80);
    let mut batch: Vec<_> = (0..count).map(|n| put(&key(n), n.to_string(), Absent)).collect();
    batch.extend([put("../escaped", "x", Anything), put("", "x", Anything)]);
    for (n, outcome) in subject.publish_all(batch)?.into_iter().enumerate() {
        match n {
            7 => {
                same("a new file over another", outcome, Conflict(Some(subject.version("d1/7")?)))?
            }
            _ if n == count => failed("writing outside the root", outcome, Errno::Invalid)?,
            _ if n > count => failed("writing over the root", outcome, Errno::IsADirectory)?,
            _ => {
                landed(subject, &key(n), outcome)?;
                subject.holds(&key(n), Some(n.to_string().as_bytes()))?;
            }
        }
    }
    Ok(())
}

pub(super) fn a_large_file_arrives_whole(subject: &Subject<'_>) -> Checked {
    let content = noise(2, LARGE);
    landed(subject, "large", subject.publish(put("large", content.clone(), Absent))?)?;
    conflicts(subject, put("large", noise(3, LARGE), Absent))?;
    subject.holds("large", Some(&content))
}

/// Content whose last byte cannot be read.
struct Damaged(u64);

impl Content for Damaged {
    fn size(&self) -> u64 {
        self.0
    }

    fn read(&self, range: ops::Range<u64>) -> ByteStream {
        let sound = vec![b'x'; (range.end.min(self.0 - 1) - range.start) as usize];
        let damage = (range.end == self.0).then(|| Err(Errno::Io.into()));
        stream::iter([Ok(sound.into())].into_iter().chain(damage)).boxed()
    }
}

pub(super) fn content_that_fails_leaves_the_old_file(subject: &Subject<'_>) -> Checked {
    subject.plant("a", "old")?;
    for (key, size) in [("a", 100), ("a", LARGE as u64), ("new", 100)] {
        let damaged = Publication::new(key, Action::Put(Arc::new(Damaged(size))), Anything);
        failed("a write that is cut off", subject.publish(damaged)?, Errno::Io)?;
        subject.holds("a", Some(b"old"))?;
    }
    subject.walks("", None, &["a"])
}

pub(super) fn copies_or_refuses_to(subject: &Subject<'_>) -> Checked {
    let from = "a b+é%20";
    subject.plant(from, "one")?;
    subject.plant("taken", "theirs")?;
    let copy = Action::Copy { from: from.into(), version: subject.version(from)?, size: 3 };
    let to = |key| Publication::new(key, copy.clone(), Absent);
    let outcome = subject.publish(to("b"))?;
    if !subject.backend.capabilities().copy {
        return failed("a copy", outcome, Errno::Unsupported);
    }
    landed(subject, "b", outcome)?;
    subject.holds("b", Some(b"one"))?;
    conflicts(subject, to("taken"))?;
    subject.plant(from, "newer")?;
    failed("a copy of an old version", subject.publish(to("c"))?, Errno::Stale)?;
    subject.holds("c", None)
}

pub(super) fn keeps_links_or_refuses_to(subject: &Subject<'_>) -> Checked {
    let target = "../else where";
    let outcome =
        subject.publish(Publication::new("link", Action::Symlink(target.into()), Absent))?;
    if subject.backend.capabilities().symlinks {
        landed(subject, "link", outcome)?;
        same("a link's target", subject.stat("link")?.target.as_deref(), Some(target))
    } else {
        failed("a link", outcome, Errno::Unsupported)?;
        same("looking up a link that was refused", subject.lookup("link")?, Found::Nothing)
    }
}
