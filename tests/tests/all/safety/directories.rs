//! What a file of a directory is besides its bytes, and the other processes that use it.

use std::{
    fs::{self, File, FileTimes, Permissions},
    io::Write,
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
    path::Path,
    process::{Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use mirage_tests::{Process, eventually};
use rustix::fs::{XattrFlags, getxattr, setxattr};

use super::desk::{Desk, assert_conflict};

const ACCESS_ACL: &str = "system.posix_acl_access";
const DEFAULT_ACL: &str = "system.posix_acl_default";

/// An ACL in which the owner and the user 1234 may do all, and the group and others nothing.
fn acl() -> Vec<u8> {
    let entries: [(u16, u16, u32); 5] = [
        (1, 7, u32::MAX),
        (2, 7, 1234),
        (4, 0, u32::MAX),
        (0x10, 7, u32::MAX),
        (0x20, 0, u32::MAX),
    ];
    let mut bytes = 2u32.to_le_bytes().to_vec();
    for (tag, permissions, id) in entries {
        bytes.extend(
            [&tag.to_le_bytes()[..], &permissions.to_le_bytes(), &id.to_le_bytes()].concat(),
        );
    }
    bytes
}

fn set_attribute(path: &Path, name: &str, value: &[u8]) {
    setxattr(path, name, value, XattrFlags::empty()).unwrap();
}

fn attribute(path: &Path, name: &str) -> Option<Vec<u8>> {
    let mut value = [0; 256];
    let length = getxattr(path, name, &mut value[..]).ok()?;
    Some(value[..length].to_vec())
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().mode() & 0o7777
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn names(desk: &Desk) -> Vec<String> {
    let entries = fs::read_dir(desk.path("")).unwrap();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn open_log(desk: &Desk) -> File {
    File::options().create(true).append(true).open(desk.path("app.log")).unwrap()
}

#[test]
#[ignore = "needs a filesystem with ACLs"]
fn edits_and_moves_keep_acls_and_extended_attributes() {
    let desk = Desk::directory();
    desk.mirage.files().directory("other");
    for (script, name) in [
        ("sed -i s/a/b/ f", "f"),
        ("echo new > f", "f"),
        ("echo more >> f", "f"),
        ("mv f moved", "moved"),
        ("mv f edited; sed -i s/a/b/ edited", "edited"),
        ("mv f /other/f", "../other/f"),
    ] {
        desk.put("f", "a\n");
        set_attribute(&desk.path("f"), ACCESS_ACL, &acl());
        set_attribute(&desk.path("f"), "user.origin", b"kept");
        desk.workspace(&["./other@write:/other"]).exec(&format!("{script}; sync")).ok();
        assert_eq!(attribute(&desk.path(name), ACCESS_ACL), Some(acl()), "{script}");
        assert_eq!(attribute(&desk.path(name), "user.origin").unwrap(), b"kept", "{script}");
    }
}

#[test]
#[ignore = "needs a filesystem with ACLs"]
fn a_default_acl_decides_for_new_files_only_and_moves_with_its_directory() {
    let desk = Desk::directory();
    desk.put("team/old", "a\n");
    set_attribute(&desk.path("team"), DEFAULT_ACL, &acl());
    let workspace = desk.workspace(&[]);
    workspace.exec("sed -i s/a/b/ team/old; echo secret > team/new; sync").ok();
    assert_eq!(attribute(&desk.path("team/old"), ACCESS_ACL), None);
    assert_eq!(mode(&desk.path("team/new")) & 0o007, 0);
    workspace.exec("mv team crew; sync").ok();
    assert_eq!(attribute(&desk.path("crew"), DEFAULT_ACL), Some(acl()));
}

#[test]
#[ignore = "needs root"]
fn a_move_keeps_the_owner() {
    let desk = Desk::directory();
    for name in ["moved", "edited", "tree/f"] {
        desk.put(name, "a\n");
        chown(desk.path(name), Some(1234), Some(5678)).unwrap();
    }
    chown(desk.path("tree"), Some(1234), Some(5678)).unwrap();
    let script = "mv moved a; mv edited b; sed -i s/a/b/ b; mv tree c; sync";
    desk.workspace(&[]).exec(script).ok();
    for name in ["a", "b", "c", "c/f"] {
        let found = fs::metadata(desk.path(name)).unwrap();
        assert_eq!((found.uid(), found.gid()), (1234, 5678), "{name}");
    }
}

#[test]
fn a_move_keeps_hard_links_and_holes() {
    let desk = Desk::directory();
    desk.put("tree/a", "linked\n");
    fs::hard_link(desk.path("tree/a"), desk.path("tree/b")).unwrap();
    for name in ["tree/sparse", "patched"] {
        File::create(desk.path(name)).unwrap().set_len(16 << 20).unwrap();
    }
    let workspace = desk.workspace(&[]);
    workspace.exec("mv tree moved; echo x | dd of=patched conv=notrunc; sync").ok();
    let [a, b] = ["moved/a", "moved/b"].map(|name| fs::metadata(desk.path(name)).unwrap());
    assert_eq!((a.ino(), a.nlink()), (b.ino(), 2));
    for name in ["moved/sparse", "patched"] {
        let found = fs::metadata(desk.path(name)).unwrap();
        assert!(found.len() == 16 << 20 && found.blocks() < 1024, "{name}: {found:?}");
    }
    // Removing one name changes the other's inode, which is no conflict.
    workspace.exec("rm -r moved; sync").ok();
    assert_eq!(names(&desk), ["patched"]);
}

#[test]
fn a_sync_changes_no_mode_that_the_workspace_left_alone() {
    let desk = Desk::directory();
    desk.put("edited", "a\n");
    let workspace = desk.workspace(&[]);
    workspace.exec("sed -i s/a/b/ edited; echo ours > made; mkdir directory").ok();
    desk.put("made", "the person's\n");
    fs::create_dir(desk.path("directory")).unwrap();
    let modes = [("edited", 0o600), ("made", 0o600), ("directory", 0o700)];
    modes.iter().for_each(|(name, bits)| set_mode(&desk.path(name), *bits));
    workspace.cli("sync", &["--ours"]).ok();
    desk.assert_has("edited", "b\n");
    assert_eq!(modes.map(|(name, _)| (name, mode(&desk.path(name)))), modes);
}

#[test]
fn a_service_goes_on_writing_after_an_append_and_a_move() {
    let desk = Desk::directory();
    let mut log = open_log(&desk);
    let workspace = desk.workspace(&[]);
    workspace.exec("echo agent >> app.log; sync").ok();
    writeln!(log, "service 1").unwrap();
    desk.assert_has("app.log", "agent\nservice 1\n");
    workspace.exec("mv app.log old.log; sync").ok();
    writeln!(log, "service 2").unwrap();
    desk.assert_has("old.log", "agent\nservice 1\nservice 2\n");
    assert_eq!(names(&desk), ["old.log"]);
}

#[test]
fn replacing_a_file_that_is_open_for_writing_is_a_conflict() {
    let desk = Desk::directory();
    for script in ["sed -i s/a/b/ app.log", "rm app.log", "echo > other; mv other app.log"] {
        desk.put("app.log", "a\n");
        let mut log = open_log(&desk);
        let workspace = desk.workspace(&[]);
        workspace.exec(script).ok();
        assert!(workspace.sync().failed().contains("has the file open for writing"));
        writeln!(log, "service").unwrap();
        desk.assert_has("app.log", "a\nservice\n");
        workspace.cli("sync", &["--ours"]).ok();
        assert_ne!(desk.text("app.log").as_deref(), Some("a\nservice\n"));
    }
}

#[test]
fn a_file_with_two_names_that_gets_its_old_time_back_is_a_conflict() {
    let desk = Desk::directory();
    desk.put("f", "old\n");
    fs::hard_link(desk.path("f"), desk.path("twin")).unwrap();
    let time = fs::metadata(desk.path("f")).unwrap().modified().unwrap();
    let workspace = desk.workspace(&[]);
    workspace.exec("cat f").ok();
    desk.put("twin", "new\n");
    File::open(desk.path("f")).unwrap().set_times(FileTimes::new().set_modified(time)).unwrap();
    workspace.exec("echo ours > f").ok();
    assert_conflict(&workspace.sync(), "f");
    desk.assert_has("f", "new\n");
}

#[test]
#[ignore = "needs python3"]
fn a_change_through_a_dirty_mapping_is_a_conflict() {
    const PROGRAM: &str = "import mmap, sys
with open(sys.argv[1], 'r+b') as file, mmap.mmap(file.fileno(), 0) as mapping:
    mapping[0:1] = b'1'
    print('dirty', flush=True)
    sys.stdin.read()
    mapping[1:2] = b'2'";
    let desk = Desk::directory();
    for [before, after] in [["sed -i s/c/C/ f", "true"], ["cat f", "echo ours > f"]] {
        desk.put("f", "abc\n");
        let mut python = Command::new("python3");
        python.args(["-c", PROGRAM]).arg(desk.path("f")).stdin(Stdio::piped());
        let mut python = Process::spawn(&mut python);
        python.await_line("dirty");
        let workspace = desk.workspace(&[]);
        workspace.exec(before).ok();
        python.close_stdin();
        python.output().ok();
        workspace.exec(after).ok();
        assert_conflict(&workspace.sync(), "f");
        desk.assert_has("f", "12c\n");
    }
}

#[test]
fn dropping_the_changes_of_a_killed_sync_leaves_no_partial_file() {
    for verb in [&["kill", "--discard"][..], &["reset"]] {
        let desk = Desk::directory();
        let workspace = desk.workspace(&[]);
        workspace.exec("echo secret > f").ok();
        // A sync writes its file, and then waits for this lock to rename it.
        let directory = File::open(desk.path("")).unwrap();
        directory.lock().unwrap();
        let sync = workspace.spawn("sync", &[]);
        eventually("the file is on its way", || !names(&desk).is_empty());
        desk.mirage.restart();
        sync.output().failed();
        directory.unlock().unwrap();
        workspace.cli(verb[0], &verb[1..]).ok();
        assert_eq!(names(&desk), [""; 0]);
    }
}

#[test]
fn appends_are_published_once_across_kills() {
    let desk = Desk::directory();
    let mut log = open_log(&desk);
    let workspace = desk.workspace(&[]);
    let mut rng = fastrand::Rng::with_seed(mirage_tests::setting("MIRAGE_SEED", 0));
    let mut expected = String::new();
    for round in 0..12 {
        // Every line is the same, so that its bytes cannot tell whether it has arrived.
        eventually("the planes are joined", || workspace.exec("true").succeeded());
        workspace.exec("echo agent >> app.log").ok();
        let has_ended = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                workspace.sync();
                has_ended.store(true, Ordering::Relaxed);
            });
            while names(&desk).len() == 1 && !has_ended.load(Ordering::Relaxed) {
                thread::yield_now();
            }
            thread::sleep(Duration::from_micros(rng.u64(..2000)));
            desk.mirage.kill_data_plane();
        });
        desk.mirage.restart();
        workspace.sync().ok();
        writeln!(log, "service {round}").unwrap();
        expected += &format!("agent\nservice {round}\n");
        desk.assert_has("app.log", &expected);
        assert_eq!(names(&desk), ["app.log"]);
    }
}

#[test]
fn a_directory_stays_as_private_as_either_side_made_it() {
    let desk = Desk::directory();
    let set_mode = |name, mode| fs::set_permissions(desk.path(name), Permissions::from_mode(mode));
    desk.put("p/key", "");
    set_mode("p", 0o755).unwrap();
    let workspace = desk.workspace(&[]);
    workspace.exec("mv p q").ok();
    set_mode("p", 0o700).unwrap();
    workspace.sync().ok();
    assert_eq!(desk.path("q").metadata().unwrap().mode() & 0o777, 0o700);

    workspace.exec("mkdir -m 700 r; echo secret > r/key").ok();
    desk.put("r/other", "");
    set_mode("r", 0o755).unwrap();
    assert!(workspace.sync().failed().contains("lets more users in"));
    assert_eq!(desk.text("r/key"), None);
    set_mode("r", 0o700).unwrap();
    workspace.sync().ok();
}

#[test]
fn run_makes_files_as_private_as_its_callers_umask() {
    let strict = ["sh", "-c", r#"umask 077; exec "$@""#, "sh"];
    let mirage = mirage_tests::Mirage::wrapped(mirage_tests::Layout::Embedded, &strict);
    let top = mirage.files().directory("d");
    mirage.run(&["./d@write:/d"], "mkdir /d/new; echo secret > /d/new/key").ok();
    let modes = ["new", "new/key"].map(|name| top.join(name).metadata().unwrap().mode() & 0o777);
    assert_eq!(modes, [0o700, 0o600]);
}
