//! Starting, stopping, and staying up.

use std::{
    fs::{self, File},
    io::{Read, Write},
    os::unix::fs::FileExt,
    thread,
};

use mirage_tests::{Layout, Mirage, peak_memory, samples::noise};

use super::files::errno;

#[test]
#[ignore = "needs FUSE"]
fn ctrl_c_stages_what_is_written_and_unmounts() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let workspace = mirage.mount(&["memory:/m"]);
    let mut mount = workspace.fuse(&[]);
    let mut file = File::create(mount.at("m/a")).unwrap();
    file.write_all(b"never closed").unwrap();
    mount.interrupt().ok();
    assert!(!mount.is_mounted());
    assert_eq!(workspace.exec("cat /m/a").ok(), "never closed");
    let mut mount = workspace.fuse(&[]);
    mount.bash("mkdir mnt/m/{1,2,3}").ok();
    mount.unmount().ok();
    let journal = mirage.cli(&["observe", "log", &workspace.id, "--json"]).ok();
    assert!(journal.replace(' ', "").contains(r#""mkdir":3"#), "{journal}");
}

#[test]
#[ignore = "needs FUSE"]
fn open_files_outlast_a_restart_of_the_data_plane() {
    let mirage = Mirage::without_s3(Layout::Separate);
    let workspace = mirage.mount(&["memory:/m"]);
    let mount = workspace.fuse(&[]);
    let content = noise(1, 8 << 20);
    fs::write(mount.at("m/large"), &content).unwrap();
    let mut large = File::open(mount.at("m/large")).unwrap();
    let mut read = vec![0; 1 << 20];
    large.read_exact(&mut read).unwrap();
    let mut log = File::options().create(true).append(true).open(mount.at("m/log")).unwrap();
    mirage.kill_data_plane();
    log.write_all(b"one ").unwrap();
    assert_eq!(errno(log.sync_all()), rustix::io::Errno::HOSTUNREACH);
    mirage.restart();
    log.write_all(b"two").unwrap();
    log.sync_all().unwrap();
    large.read_to_end(&mut read).unwrap();
    assert!(read == content);
    assert_eq!(workspace.exec("cat /m/log").ok(), "one two");
}

#[test]
#[ignore = "needs FUSE"]
fn many_readers_and_writers_stay_within_the_budget() {
    const SIZE: usize = 4 << 20;
    let mirage = Mirage::without_s3(Layout::Separate);
    let content = noise(1, SIZE);
    let original = mirage.files().write("0", &content);
    (1..32).for_each(|n| drop(fs::copy(&original, mirage.files().path().join(n.to_string()))));
    let mount = mirage.mount(&["local:/d"]).fuse(&["--memory", "16M"]);
    assert!(fs::read(mount.at("d/0")).unwrap() == content);
    let before = peak_memory(mount.id()).unwrap();
    thread::scope(|scope| {
        for n in 0..32 {
            let mount = &mount;
            let content = &content;
            scope.spawn(move || {
                assert!(fs::read(mount.at(format!("d/{n}"))).unwrap() == *content);
                let copy = File::create_new(mount.at(format!("tmp/{n}"))).unwrap();
                copy.write_all_at(&content[..SIZE / 2], 0).unwrap();
                assert!(fs::read(mount.at(format!("tmp/{n}"))).unwrap() == content[..SIZE / 2]);
            });
        }
    });
    // The allocator keeps some of what is freed. With no budget, this takes over 100 MB.
    let growth = peak_memory(mount.id()).unwrap() - before;
    assert!(growth < 48 << 20, "it grew by {growth} bytes");
}

#[test]
fn a_mount_that_cannot_work_is_refused() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    mirage.files().write("source/inside/file", "");
    mirage.files().directory("empty");
    let workspace = mirage.mount(&["./source:/d"]);
    mirage.workspace("nobody").cli("fuse", &["empty"]).refused("nobody");
    workspace.cli("fuse", &["missing"]).refused("no such file");
    workspace.cli("fuse", &["source/inside"]).refused("overlaps");
    workspace.cli("fuse", &["."]).refused("overlaps");
    workspace.cli("fuse", &["empty", "--memory", "1M"]).refused("at least 16M");
}
