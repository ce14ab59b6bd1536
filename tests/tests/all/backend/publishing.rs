//! What every backend that can publish does.

use std::{ops, sync::Arc, thread};

use futures::{StreamExt, stream};
use mirage_backend::{
    Action, ByteStream, Content,
    Expect::{Absent, Anything, Version},
    Found,
    Outcome::{self, Conflict, Done, Failed},
    Publication,
};
use mirage_tests::samples::noise;
use mirage_types::Errno;

use super::source::{Source, change, put};

/// More than a bucket takes in one request.
pub const LARGE: usize = (8 << 20) + 1000;

#[track_caller]
fn assert_failed(outcome: Outcome, errno: Errno) {
    assert!(matches!(&outcome, Failed(error) if error.errno() == errno), "{outcome:?}");
}

pub fn creates_replaces_and_deletes(source: &Source) {
    let key = "new/a b+é%20";
    let mut expect = Absent;
    for content in ["one", "", "three"] {
        let outcome = source.publish(put(key, content, expect));
        assert_eq!(outcome, Done(Some(source.version(key))));
        assert_eq!(source.holds(key).unwrap(), content);
        expect = Version(source.version(key));
    }
    for _ in 0..2 {
        assert_eq!(source.publish(change(key, Action::Delete, expect.clone())), Done(None));
        assert_eq!(source.holds(key), None);
    }
}

pub fn a_failed_condition_changes_nothing(source: &Source) {
    source.put("a", "base");
    let base = Version(source.version("a"));
    source.put("a", "theirs");
    let conflict = Conflict(Some(source.version("a")));
    for expect in [Absent, base.clone()] {
        assert_eq!(source.publish(put("a", "ours", expect.clone())), conflict);
        assert_eq!(source.publish(change("a", Action::Delete, expect)), conflict);
    }
    assert_eq!(source.holds("a").unwrap(), "theirs");
    assert!(matches!(source.publish(put("a", "ours", Anything)), Done(_)));
    assert_eq!(source.holds("a").unwrap(), "ours");
    source.delete("a");
    assert_eq!(source.publish(put("a", "ours", base)), Conflict(None));
    assert_eq!(source.walk("", None), [""; 0]);
}

pub fn a_repeated_change_is_done(source: &Source) {
    source.put("old", "base");
    for first in [put("new", "ours", Absent), put("old", "ours!", Version(source.version("old")))] {
        let again = Publication { repeated: true, ..first.clone() };
        let outcome = source.publish(first);
        assert!(matches!(outcome, Done(Some(_))));
        assert_eq!(source.publish(again.clone()), outcome);
        source.put(&again.key, "theirs");
        assert!(matches!(source.publish(again), Conflict(Some(_))));
    }
}

pub fn one_of_two_racing_writers_wins(source: &Source) {
    for round in 0..10 {
        let expect = if round == 0 { Absent } else { Version(source.version("a")) };
        let outcomes = thread::scope(|scope| {
            let writers = ["left", "right"].map(|side| {
                let change = put("a", format!("{side} {round}"), expect.clone());
                scope.spawn(|| source.publish(change))
            });
            writers.map(|writer| writer.join().unwrap())
        });
        let winner = match outcomes {
            [Done(_), Conflict(_)] => "left",
            [Conflict(_), Done(_)] => "right",
            _ => panic!("{outcomes:?}"),
        };
        assert_eq!(source.holds("a").unwrap(), format!("{winner} {round}"));
    }
}

pub fn makes_and_removes_directories(source: &Source) {
    let all = |action: Action, keys: &[&str]| {
        let batch = keys.iter().map(|key| change(key, action.clone(), Anything)).collect();
        assert_eq!(source.publish_all(batch), vec![Done(None); keys.len()]);
    };
    all(Action::MakeDirectory, &["a", "a/b", "a/b", "c"]);
    assert_eq!(source.walk("", None), ["a/", "a/b/", "c/"]);
    assert!(source.stat("a/b").is_dir());
    source.put("c/theirs", "one");
    all(Action::RemoveDirectory, &["a/b", "a", "c", "missing"]);
    assert_eq!(source.walk("", None), ["c/", "c/theirs"]);
}

pub fn a_file_and_a_directory_trade_places(source: &Source) {
    source.put("file", "one");
    source.put("directory/a", "two");
    let outcomes = source.publish_all(vec![
        put("file/a", "three", Absent),
        put("directory", "four", Absent),
        change("file", Action::Delete, Version(source.version("file"))),
        change("directory/a", Action::Delete, Version(source.version("directory/a"))),
        change("directory", Action::RemoveDirectory, Anything),
    ]);
    assert!(outcomes.iter().all(|outcome| matches!(outcome, Done(_))), "{outcomes:?}");
    assert_eq!(source.walk("", None), ["directory", "file/", "file/a"]);
}

pub fn a_batch_has_an_outcome_per_change(source: &Source) {
    source.put("d1/7", "theirs");
    let key = |n: usize| format!("d{}/{n}", n % 3);
    let mut batch: Vec<_> = (0..80).map(|n| put(&key(n), n.to_string(), Absent)).collect();
    batch.extend([put("../escaped", "x", Anything), put("", "x", Anything)]);
    for (n, outcome) in source.publish_all(batch).into_iter().enumerate() {
        match n {
            7 => assert!(matches!(outcome, Conflict(Some(_)))),
            80 => assert_failed(outcome, Errno::Invalid),
            81 => assert_failed(outcome, Errno::IsADirectory),
            _ => {
                assert_eq!(outcome, Done(Some(source.version(&key(n)))));
                assert_eq!(source.holds(&key(n)).unwrap(), n.to_string());
            }
        }
    }
}

pub fn a_large_file_arrives_whole(source: &Source) {
    let content = noise(2, LARGE);
    let outcome = source.publish(put("large", content.clone(), Absent));
    assert_eq!(outcome, Done(Some(source.version("large"))));
    assert!(matches!(source.publish(put("large", noise(3, LARGE), Absent)), Conflict(Some(_))));
    assert!(source.holds("large").unwrap() == content);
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

pub fn content_that_fails_leaves_the_old_file(source: &Source) {
    source.put("a", "old");
    for size in [100, LARGE as u64] {
        let damaged = Action::Put(Arc::new(Damaged(size)));
        assert_failed(source.publish(change("a", damaged, Anything)), Errno::Io);
        assert_eq!(source.holds("a").unwrap(), "old");
    }
}

pub fn copies_or_refuses_to(source: &Source) {
    let from = "a b+é%20";
    source.put(from, "one");
    source.put("taken", "theirs");
    let copy = Action::Copy { from: from.into(), version: source.version(from), size: 3 };
    let outcome = source.publish(change("b", copy.clone(), Absent));
    if !source.backend.capabilities().copy {
        return assert_failed(outcome, Errno::Unsupported);
    }
    assert_eq!(outcome, Done(Some(source.version("b"))));
    assert_eq!(source.holds("b").unwrap(), "one");
    assert!(matches!(source.publish(change("taken", copy.clone(), Absent)), Conflict(Some(_))));
    source.put(from, "newer");
    assert_failed(source.publish(change("c", copy, Absent)), Errno::Stale);
    assert_eq!(source.holds("c"), None);
}

pub fn keeps_links_or_refuses_to(source: &Source) {
    let outcome = source.publish(change("link", Action::Symlink("../else where".into()), Absent));
    if source.backend.capabilities().symlinks {
        assert_eq!(outcome, Done(Some(source.version("link"))));
        assert_eq!(source.stat("link").target.unwrap(), "../else where");
    } else {
        assert_failed(outcome, Errno::Unsupported);
        assert_eq!(source.lookup("link"), Found::Nothing);
    }
}
