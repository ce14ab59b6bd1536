//! Views and previews.

use std::{
    fs::{self, File},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use mirage_tests::{Fault, Layout, Manners, Mirage, Mounted, Site, eventually, services::Slack};
use rustix::{
    fs::{Mode, OFlags},
    io::Errno,
};

use super::files::errno;
use crate::{product::scene::Scene, sources::signing_in::signed_in};

#[test]
#[ignore = "needs FUSE"]
fn views_and_previews_give_the_shells_bytes() {
    let mirage = Mirage::without_s3(Layout::Separate);
    let rows: String = (0..6000).map(|n| format!("{n:05},{}\n", "name ".repeat(30))).collect();
    mirage.files().write("t.csv", format!("id,name\n{rows}"));
    mirage.files().write("bad.parquet", "PAR1 and nothing more");
    mirage.run(&["local@write:/d"], "table -o /d/t.parquet /d/t.csv").ok();

    let workspace = mirage.mount(&["local@write:/d"]);
    let mount = workspace.fuse(&[]);
    for name in ["t.parquet@csv", "t.parquet@schema", "t.csv@preview", "t.csv@jsonl", "t.csv@raw"] {
        let shown = workspace.exec(&format!("cat /d/{name}")).ok();
        assert!(mount.bash(&format!("cat mnt/d/{name}")).ok() == shown, "{name}");
    }
    assert_eq!(mount.bash("head -1 mnt/d/t.parquet@csv").ok(), "id,name\n");
    assert_eq!(mount.bash("ls mnt/d").ok(), "bad.parquet\nt.csv\nt.parquet\n");
    assert!(fs::read(mount.at("d/bad.parquet@csv")).is_err());
    assert_eq!(errno(fs::read(mount.at("d/none.csv@csv"))), Errno::NOENT);
    assert_eq!(errno(File::create(mount.at("d/t.csv@csv"))), Errno::ROFS);
    mirage.files().write("t.csv@schema", "a real file");
    assert_eq!(fs::read_to_string(mount.at("d/t.csv@schema")).unwrap(), "a real file");

    let preview = workspace.exec("cat /d/t.parquet@preview").ok();
    let mount = mirage.mount(&["local@write:/d", "--previews"]).fuse(&[]);
    assert_eq!(mount.bash("cat mnt/d/t.parquet").ok(), preview);
    assert_eq!(mount.bash("wc -c < mnt/d/t.parquet").ok().trim(), preview.len().to_string());
    let stored = fs::read(mirage.files().path().join("t.parquet")).unwrap();
    assert!(fs::read(mount.at("d/t.parquet@raw")).unwrap() == stored);
    assert_eq!(errno(File::create(mount.at("d/t.parquet"))), Errno::ROFS);
}

/// Asserts that each way to copy the file `name` of a directory in the mount gives these bytes.
#[track_caller]
fn assert_copies_whole(mount: &Mounted, directory: &str, name: &str, expected: &str) {
    let path = format!("mnt/{directory}/{name}");
    let python = |code: &str| {
        format!("python3 -c 'import os, shutil, sys, tarfile; f = sys.argv[1]; {code}' {path}")
    };
    for script in [
        python(
            r#"os.sendfile(os.open("copy", os.O_WRONLY | os.O_CREAT), os.open(f, 0), 0, 1 << 30)"#,
        ),
        python(r#"shutil.copy(f, "copy")"#),
        python(r#"t = tarfile.open("t.tar", "w"); t.add(f); t.close()"#) + "; tar xOf t.tar > copy",
        format!("tar c {path} | tar xO > copy"),
        format!("rsync {path} copy"),
        format!("cp {path} copy"),
    ] {
        mount.bash(&format!("rm -f copy; {script}")).ok();
        assert!(mount.around().text("copy").unwrap() == expected, "{script}");
    }
    assert_eq!(
        fs::metadata(mount.around().path().join(path)).unwrap().len(),
        expected.len() as u64
    );
}

#[test]
#[ignore = "needs FUSE"]
fn a_view_is_copied_whole_or_not_at_all() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    mirage.files().write("t.csv", format!("a,b\n{}", "1,2\n".repeat(20_000)));
    mirage.files().write("ragged.csv", format!("a,b\n{}1,2,3\n", "1,2\n".repeat(20_000)));
    let workspace = mirage.mount(&["local@write:/d"]);
    let mount = workspace.fuse(&[]);
    assert_copies_whole(&mount, "d", "t.csv@jsonl", &workspace.exec("cat /d/t.csv@jsonl").ok());
    workspace.exec("echo 3,4 >> /d/t.csv").ok();
    assert_copies_whole(&mount, "d", "t.csv@jsonl", &workspace.exec("cat /d/t.csv@jsonl").ok());
    assert_eq!(errno(fs::metadata(mount.at("d/ragged.csv@jsonl"))), Errno::IO);
    mount.bash("tar cf t.tar mnt/d/ragged.csv@jsonl").failed();
}

#[test]
#[ignore = "needs FUSE"]
fn a_file_of_unknown_size_is_copied_whole_and_read_in_one_version() {
    let site = Site::start(Manners::Poor);
    let page = "line\n".repeat(50_000);
    site.put("page", page.clone());
    let mirage = Mirage::without_s3(Layout::Embedded);
    let mount = mirage.mount(&[&format!("{}:/web", site.url())]).fuse(&[]);
    assert_copies_whole(&mount, "web", "page", &page);

    let opened = File::open(mount.at("web/page")).unwrap();
    site.put("page", "short\n");
    let read = || fs::read_to_string(mount.at("web/page")).unwrap();
    eventually("the new page shows", || read() == "short\n");
    assert_eq!(opened.metadata().unwrap().len(), page.len() as u64);
    assert!(std::io::read_to_string(opened).unwrap() == page);
}

#[test]
#[ignore = "needs FUSE"]
fn a_directory_of_files_of_unknown_size_is_archived_whole() {
    let slack = Slack::start();
    slack.post("general", "1767225600.000000", None, "hello");
    let mirage = signed_in("SLACK", &slack);
    let workspace = mirage.mount(&["slack://:/s"]);
    let mount = workspace.fuse(&[]);
    let sums = "find . -type f | sort | xargs cksum";
    let expected = workspace.exec(&format!("cd /s; {sums}")).ok();
    for copy in ["mkdir copy; tar c -C mnt/s . | tar x -C copy", "rsync -r mnt/s/ copy"] {
        assert_eq!(mount.bash(&format!("rm -rf copy; {copy}; cd copy; {sums}")).ok(), expected);
    }
}

#[test]
#[ignore = "needs FUSE"]
fn a_previewed_file_is_neither_replaced_nor_removed() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    mirage.files().write("big.csv", format!("a,b\n{}", "1,2\n".repeat(13_000)));
    let workspace = mirage.mount(&["local@write:/d", "--previews"]);
    let mount = workspace.fuse(&[]);
    for script in [
        "sed -i 1d big.csv",
        "grep -v x big.csv > t && mv t big.csv",
        "gzip big.csv",
        "mv big.csv ../..",
        "mv big.csv big.csv~",
        "ln big.csv other",
        "rm big.csv",
    ] {
        let ran = mount.bash(&format!("cd mnt/d; {script}"));
        assert!(ran.failed().contains("Read-only file system"), "{ran}");
        assert_eq!(workspace.exec("wc -l < /d/big.csv@raw").ok(), "13001\n", "{script}");
    }
    mount.bash("cd mnt/d; mv big.csv renamed.csv; mkdir dir.csv; rmdir dir.csv").ok();
    assert_eq!(workspace.exec("wc -l < /d/renamed.csv@raw").ok(), "13001\n");
}

#[test]
#[ignore = "needs FUSE"]
fn views_share_one_budget() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    for (name, rows) in
        [("a.csv", 150_000), ("b.csv", 150_000), ("c.csv", 150_000), ("big.csv", 300_000)]
    {
        mirage.files().write(name, format!("a,b\n{}", "1,2\n".repeat(rows)));
    }
    let mount = mirage.mount(&["local:/d"]).fuse(&["--disk", "1M"]);
    let size = |name: &str| fs::metadata(mount.at(name)).map(|found| found.len());
    assert_eq!(errno(size("d/big.csv@csv")), Errno::FBIG);
    // A view that is not open makes way for the next.
    assert_eq!(size("d/a.csv@csv").unwrap(), 600_004);
    let opened = File::open(mount.at("d/b.csv@csv")).unwrap();
    assert_eq!(errno(size("d/c.csv@csv")), Errno::NOSPC);
    assert_eq!(std::io::read_to_string(opened).unwrap().len(), 600_004);
    eventually("there is room again", || size("d/c.csv@csv").is_ok());
}

#[test]
#[ignore = "needs FUSE"]
fn a_failed_fetch_is_not_repeated_until_the_file_changes() {
    let scene = Scene::new(Layout::Embedded, false);
    let workspace = scene.workspace(&[("t.csv", &format!("a,b\n{}1,2,3\n", "1,2\n".repeat(999)))]);
    let mut mount = workspace.fuse(&[]);
    for _ in 0..3 {
        assert_eq!(errno(fs::metadata(mount.at("s3/t.csv@csv"))), Errno::IO);
    }
    workspace.exec("echo a,b > /s3/t.csv").ok();
    assert_eq!(fs::read_to_string(mount.at("s3/t.csv@csv")).unwrap(), "a,b\n");
    assert_eq!(mount.unmount().stderr.matches("t.csv@csv").count(), 1);
}

#[test]
#[ignore = "needs FUSE"]
fn a_slow_fetch_does_not_hold_up_a_directorys_rename() {
    let scene = Scene::new(Layout::Embedded, false);
    let workspace = scene.workspace(&[("t.csv", "a,b\n1,2\n")]);
    workspace.exec("mkdir /tmp/old").ok();
    let mount = workspace.fuse(&[]);
    let view = mount.at("s3/t.csv@csv");
    // This names the node without a lookup, which would itself wait for the fetch.
    let node = rustix::fs::open(&view, OFlags::PATH, Mode::empty()).unwrap();
    scene.store.put("t.csv", "a,b\n3,4\n");
    workspace.cli("refresh", &[]).ok();
    let is_held = Arc::new(AtomicBool::new(false));
    let noted = is_held.clone();
    scene.proxy.inject(move |exchange| {
        if !exchange.is_download() {
            return Fault::None;
        }
        noted.store(true, Relaxed);
        Fault::Hold
    });
    let fetching = thread::spawn(move || fs::metadata(view));
    eventually("the fetch has begun", || is_held.load(Relaxed));
    let waiting = thread::spawn(move || rustix::fs::fstat(node));
    thread::sleep(Duration::from_millis(200));
    fs::rename(mount.at("tmp/old"), mount.at("tmp/new")).unwrap();
    assert!(!fetching.is_finished() && !waiting.is_finished());
}
