//! Directories: links, modes, special files, and files that change while they are read.

use std::{
    ffi::OsStr,
    fs::{self, File, Permissions},
    io::Write,
    os::unix::{
        ffi::OsStrExt,
        fs::{PermissionsExt, symlink},
        net::UnixListener,
    },
    path::PathBuf,
};

use futures::TryStreamExt;
use mirage_backend::{
    Action,
    Expect::{Absent, Anything, Version},
    Found,
    Outcome::{Conflict, Done, Failed},
    Publication,
};
use mirage_tests::{block_on, samples::noise};
use mirage_types::{Errno, Kind, Range};

use super::source::{Origin, PREFIX, Source, change, put};

fn directory() -> (Source, PathBuf) {
    let source = Source::directory();
    let Origin::Directory(scratch) = &source.origin else { unreachable!() };
    let root = scratch.directory(PREFIX);
    (source, root)
}

#[test]
fn a_link_is_reported_and_never_followed() {
    let (source, root) = directory();
    let outside = root.with_file_name("outside");
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("kept"), "one").unwrap();
    symlink(&outside, root.join("way")).unwrap();
    symlink(outside.join("kept"), root.join("link")).unwrap();

    assert_eq!(source.walk("", None), ["link", "way"]);
    assert_eq!(source.walk("way", None), [""; 0]);
    assert_eq!(source.lookup("way/kept"), Found::Blocked { length: 3, stat: source.stat("way") });
    assert!(source.read("link", Range::ALL, None).is_err());
    assert!(source.read("way/kept", Range::ALL, None).is_err());

    assert!(matches!(source.publish(put("way/kept", "two", Anything)), Failed(_)));
    assert!(matches!(
        source.publish(change("way/new", Action::MakeDirectory, Anything)),
        Failed(_)
    ));
    source
        .publish_all(vec![change("way/kept", Action::Delete, Anything), put("link", "", Anything)]);
    assert_eq!(source.stat("link").kind, Kind::File);
    assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);
    assert_eq!(fs::read(outside.join("kept")).unwrap(), b"one");
}

#[test]
fn a_replaced_file_keeps_its_mode_unless_given_one() {
    let (source, root) = directory();
    source.put("a", "one");
    fs::set_permissions(root.join("a"), Permissions::from_mode(0o750)).unwrap();
    source.publish(put("a", "two", Anything));
    assert_eq!(source.stat("a").mode, 0o750);
    let modified = Some("2001-02-03T04:05:06.789Z".parse().unwrap());
    source.publish(Publication { mode: Some(0o600), modified, ..put("a", "three", Anything) });
    assert_eq!((source.stat("a").mode, source.stat("a").modified), (0o600, modified));
    assert_eq!(fs::read_dir(root).unwrap().count(), 1);
}

#[test]
fn a_repeated_change_of_attributes_is_done() {
    for modified in [None, Some("2001-02-03T04:05:06Z".parse().unwrap())] {
        let (source, _) = directory();
        source.put("a", "one");
        // The kernel's clock for files is coarse, and the version must move.
        std::thread::sleep(std::time::Duration::from_millis(20));
        let set = change("a", Action::SetAttributes, Version(source.version("a")));
        let set = Publication { mode: Some(0o700), modified, repeated: true, ..set };
        for _ in 0..2 {
            assert_eq!(source.publish(set.clone()), Done(Some(source.version("a"))));
        }
        assert_eq!(source.stat("a").mode, 0o700);
        source.put("a", "two");
        assert_eq!(source.publish(set), Conflict(Some(source.version("a"))));
    }
}

#[test]
fn a_set_id_file_is_refused() {
    let (source, _) = directory();
    let outcome = source.publish(Publication { mode: Some(0o4755), ..put("a", "", Absent) });
    assert!(matches!(outcome, Failed(error) if error.errno() == Errno::NotPermitted));
    assert!(matches!(source.publish(put("a", "", Absent)), Done(_)));
}

#[test]
fn what_cannot_be_read_or_named_is_reported() {
    let (source, root) = directory();
    let _socket = UnixListener::bind(root.join("socket")).unwrap();
    assert_eq!(source.read("socket", Range::ALL, None).unwrap_err().errno(), Errno::Unsupported);
    // Some filesystems refuse the name themselves.
    if fs::write(root.join(OsStr::from_bytes(b"caf\xe9")), "").is_ok() {
        assert_eq!(source.walk("", None), ["caf\u{fffd}!", "socket"]);
    }
}

#[test]
fn a_read_survives_an_append_and_not_a_rewrite() {
    let (source, root) = directory();
    let content = noise(1, 4 << 20);
    let read_during = |edit: &dyn Fn()| {
        source.put("a", content.clone());
        let (_, body) = block_on(source.backend.read("a", Range::ALL, None)).unwrap();
        edit();
        block_on(body.try_collect::<Vec<_>>()).map(|chunks| chunks.concat() == content)
    };
    let append = || File::options().append(true).open(root.join("a")).unwrap().write_all(b"more");
    assert_eq!(read_during(&|| append().unwrap()), Ok(true));
    for size in [3 << 20, 5 << 20] {
        let error = read_during(&|| source.put("a", noise(2, size))).unwrap_err();
        assert_eq!(error.errno(), Errno::Stale);
    }
}

fn append(content: &'static str, kept: u64, expect: mirage_backend::Expect) -> Publication {
    let content = std::sync::Arc::new(bytes::Bytes::from(content));
    change("log", Action::Append { content, kept }, expect)
}

#[test]
fn a_repeated_append_is_told_from_another_writers_equal_one() {
    let (source, root) = directory();
    source.put("log", "open\n");
    let base = Version(source.version("log"));
    let [ours, theirs] = [(); 2].map(|()| append("open\nsold\n", 5, base.clone()));
    let done = source.publish(ours.clone());
    assert_eq!(done, Done(Some(source.version("log"))));
    assert!(matches!(source.publish(Publication { repeated: true, ..theirs }), Conflict(_)));
    File::options().append(true).open(root.join("log")).unwrap().write_all(b"later\n").unwrap();
    assert_eq!(source.publish(Publication { repeated: true, ..ours.clone() }), done);
    assert_eq!(source.holds("log").unwrap(), "open\nsold\nlater\n");
    source.publish(Publication { action: Action::Forget, ..ours });
    assert_eq!(fs::read_dir(root).unwrap().count(), 1);
}

#[test]
fn an_append_that_was_cut_off_is_finished() {
    let (source, root) = directory();
    source.put("log", "open\n");
    let ours = append("open\nsold\n", 5, Version(source.version("log")));
    source.publish(ours.clone());
    // Go back to the moment at which half of the line was written.
    let paths = fs::read_dir(&root).unwrap().map(|entry| entry.unwrap().path());
    let receipt = paths.filter(|path| !path.ends_with("log")).last().unwrap();
    let begun = fs::read_to_string(&receipt).unwrap().lines().next().unwrap().to_owned();
    fs::write(receipt, begun + "\n").unwrap();
    source.put("log", "open\nso");
    assert!(matches!(source.publish(Publication { repeated: true, ..ours }), Done(_)));
    assert_eq!(source.holds("log").unwrap(), "open\nsold\n");
}

#[test]
fn a_repeated_write_is_told_from_another_writers_equal_one() {
    let (source, _) = directory();
    let ours = Publication { repeated: true, ..put("a", "same", Absent) };
    source.put("a", "same");
    assert_eq!(source.publish(ours), Conflict(Some(source.version("a"))));
}

#[test]
fn a_repeated_rename_is_done() {
    let (source, _) = directory();
    source.put("a", "one");
    let rename = Action::Rename { from: "a".into(), version: source.version("a") };
    let first = change("new/b", rename, Absent);
    let done = source.publish(first.clone());
    assert_eq!(done, Done(Some(source.version("new/b"))));
    assert_eq!(source.publish(Publication { repeated: true, ..first.clone() }), done);
    assert!(matches!(source.publish(first), Failed(error) if error.errno() == Errno::Stale));
}
