//! What a program sees of files, beside the shell and the bucket.

use std::{
    ffi::OsStr,
    fs::{self, File, OpenOptions},
    io::{self, Read, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{FileExt, MetadataExt},
    },
};

use mirage_tests::{Layout, samples::noise};
use rustix::{fs::RenameFlags, io::Errno};

use crate::product::scene::{S3, Scene};

#[track_caller]
pub fn errno<T: std::fmt::Debug>(result: io::Result<T>) -> Errno {
    Errno::from_io_error(&result.unwrap_err()).unwrap()
}

#[test]
#[ignore = "needs FUSE"]
fn writes_are_staged_and_the_shells_changes_show_at_the_next_open() {
    let scene = Scene::new(Layout::Embedded, false);
    let workspace = scene.workspace(&[("a", "one\n")]);
    let mount = workspace.fuse(&[]);
    let read = |path| fs::read_to_string(mount.at(path));
    mount.bash("echo two >> mnt/s3/a; mkdir mnt/s3/d; echo new > mnt/s3/d/b").ok();
    assert_eq!(workspace.exec("cat /s3/a /s3/d/b").ok(), "one\ntwo\nnew\n");
    assert!(workspace.cli("diff", &[]).ok().contains("+two"));
    scene.assert_holds(&[("a", "one\n")]);
    for (script, text) in [
        ("echo longer than it was > a", "longer than it was\n"),
        ("echo x > a", "x\n"),
        ("echo y > a", "y\n"),
        ("echo z > c; mv c a", "z\n"),
        ("rm a; ln -s d/b a", "new\n"),
    ] {
        read("s3/a").unwrap();
        workspace.exec(&format!("cd /s3; {script}")).ok();
        assert_eq!(read("s3/a").unwrap(), text, "{script}");
    }
    assert_eq!(errno(read("s3/d/c")), Errno::NOENT);
    workspace.exec("cd /s3; rm a; echo c > d/c; echo more >> d/b").ok();
    assert_eq!(errno(read("s3/a")), Errno::NOENT);
    assert_eq!(mount.bash("cd mnt/s3/d; echo last >> b; cat c b").ok(), "c\nnew\nmore\nlast\n");
    workspace.sync().ok();
    scene.assert_holds(&[("d/b", "new\nmore\nlast\n"), ("d/c", "c\n")]);
    scene.store.put("d/c", "from outside\n");
    assert_eq!(read("s3/d/c").unwrap(), "from outside\n");
}

#[test]
#[ignore = "needs FUSE"]
fn an_open_file_outlasts_its_name_and_a_sync_and_keeps_its_number() {
    let scene = Scene::new(Layout::Separate, false);
    let workspace = scene.workspace(&[("source", "kept"), ("replaced", "old")]);
    let mount = workspace.fuse(&[]);
    mount.bash("cd mnt/s3; printf one > staged; printf two > synced; printf new > next").ok();
    let number = |path| File::open(mount.at(path)).unwrap().metadata().unwrap().ino();
    let before = number("s3/next");
    let open = |name| File::open(mount.at(format!("s3/{name}"))).unwrap();
    let files = ["source", "replaced", "staged", "synced"].map(open);
    let nameless = File::create_new(mount.at("s3/nameless")).unwrap();
    mount.bash("cd mnt/s3; rm source nameless; mv next replaced").ok();
    workspace.exec("rm /s3/staged").ok();
    workspace.sync().ok();
    assert_eq!(files.map(|file| io::read_to_string(file).unwrap()), ["kept", "old", "one", "two"]);
    nameless.write_all_at(b"ab", 1).unwrap();
    nameless.sync_all().unwrap();
    assert_eq!(nameless.metadata().unwrap().nlink(), 0);
    assert_eq!(io::read_to_string(nameless).unwrap(), "\0ab");
    assert_eq!(number("s3/replaced"), before);
    scene.assert_holds(&[("replaced", "new"), ("synced", "two")]);
}

#[test]
#[ignore = "needs FUSE"]
fn a_reader_never_gets_two_versions() {
    let scene = Scene::new(Layout::Separate, false);
    let [old, new] = [1, 2].map(|seed| noise(seed, 3 << 20));
    scene.store.put("f", old.clone());
    let mount = scene.workspace(&[]).fuse(&[]);
    let mut first = File::open(mount.at("s3/f")).unwrap();
    let mut bytes = vec![0; 10];
    first.read_exact(&mut bytes).unwrap();
    scene.store.put("f", new.clone());
    assert!(fs::read(mount.at("s3/f")).unwrap() == new);
    assert_eq!(errno(first.read_to_end(&mut bytes)), Errno::STALE);
    assert!(old.starts_with(&bytes));
}

#[test]
#[ignore = "needs FUSE"]
fn what_cannot_be_done_has_its_errno() {
    let scene = Scene::new(Layout::Embedded, false);
    scene.store.put("a", "one");
    let mount = scene.mirage.mount(&["s3://data:/s3"]).fuse(&[]);
    let a = mount.at("tmp/a");
    let b = mount.at("tmp/b");
    mount.bash("touch mnt/tmp/{a,b}; test ! -x mnt/tmp/a -a -w mnt/tmp/a -a ! -w mnt/s3/a").ok();
    for path in ["s3/a", "s3/new", "new"] {
        assert_eq!(errno(File::create(mount.at(path))), Errno::ROFS, "{path}");
    }
    assert_eq!(errno(File::create(mount.at(OsStr::from_bytes(b"tmp/\xff")))), Errno::ILSEQ);
    assert_eq!(errno(std::os::unix::fs::chown(&a, Some(54321), None)), Errno::PERM);
    assert_eq!(errno(fs::remove_dir(mount.at("tmp"))), Errno::BUSY);
    let rename = |flags| rustix::fs::renameat_with(rustix::fs::CWD, &a, rustix::fs::CWD, &b, flags);
    assert_eq!(rename(RenameFlags::NOREPLACE), Err(Errno::EXIST));
    assert_eq!(rename(RenameFlags::EXCHANGE), Err(Errno::INVAL));
    let flags = rustix::fs::XattrFlags::empty();
    assert_eq!(rustix::fs::setxattr(&a, "user.a", b"b", flags), Err(Errno::NOTSUP));
    mount.bash("mkfifo mnt/tmp/pipe").refused("not permitted");
}

#[test]
#[ignore = "needs FUSE"]
fn a_write_that_is_refused_fails_fsync_and_close() {
    let scene = Scene::new(Layout::Embedded, false);
    scene.mirage.files().write("small.yaml", "quota: 100K\n");
    let mount = scene.mirage.mount(&[S3, "--config", "small.yaml"]).fuse(&[]);
    let space = rustix::fs::statvfs(mount.at("")).unwrap();
    assert_eq!(space.f_bavail * space.f_frsize, 100 << 10);
    let mut file = File::create(mount.at("s3/a")).unwrap();
    file.write_all(&[1; 120 << 10]).unwrap();
    for _ in 0..2 {
        assert_eq!(errno(file.sync_all()), Errno::DQUOT);
    }
    mount.bash("head -c 120K /dev/zero > big; cp big mnt/s3/b").refused("quota");
}

#[test]
#[ignore = "needs FUSE"]
fn under_the_policy_immediate_a_close_publishes_or_fails() {
    let scene = Scene::new(Layout::Embedded, false);
    let mount = scene.mirage.mount(&[S3, "--sync-policy", "immediate"]).fuse(&[]);
    let mut file = OpenOptions::new().create_new(true).write(true).open(mount.at("s3/a")).unwrap();
    file.write_all(b"one").unwrap();
    file.sync_all().unwrap();
    scene.assert_holds(&[]);
    drop(file);
    scene.assert_holds(&[("a", "one")]);
    mount.bash("printf mine > mine; cp mine mnt/s3/b").ok();
    scene.store.put("c", "first");
    mount.bash("cat mnt/s3/c").ok();
    scene.store.put("c", "second");
    mount.bash("cp mine mnt/s3/c").refused("stale");
    scene.assert_holds(&[("a", "one"), ("b", "mine"), ("c", "second")]);
}

#[test]
#[ignore = "needs FUSE"]
fn filling_a_directory_asks_the_bucket_little_and_overwrites_nothing() {
    let scene = Scene::new(Layout::Separate, false);
    let workspace = scene.workspace(&[("old", "theirs")]);
    let mount = workspace.fuse(&[]);
    scene.proxy.reset();
    mount.bash("cd mnt/s3; for n in {1..100}; do echo $n > $n; done").ok();
    // Without what is known, each file would cost four.
    let requests = scene.proxy.requests(|_| true).len();
    assert!(requests < 200, "{requests} requests");
    assert_eq!(errno(File::create_new(mount.at("s3/old"))), Errno::EXIST);
    fs::create_dir(mount.at("s3/d")).unwrap();
    scene.store.put("d/raced", "theirs");
    let made = File::create_new(mount.at("s3/d/raced")).is_ok();
    assert_eq!(workspace.sync().succeeded(), !made);
    assert_eq!(scene.store.text("d/raced").unwrap(), "theirs");
}
