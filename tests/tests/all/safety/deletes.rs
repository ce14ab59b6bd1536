//! A sync creates before it destroys.

use std::{fs, process::Command};

use mirage_tests::{Layout, Mirage, output};

use super::desk::{Desk, assert_conflict, on_both_sources};

on_both_sources! {
    a_delete_waits_for_the_writes_of_its_script,
    a_delete_is_dropped_with_the_write_that_it_waited_for,
    a_delete_waits_across_an_export,
    a_delete_waits_for_a_file_that_many_scripts_have_written_since,
    a_file_is_not_overwritten_before_its_backup_is_there,
    under_immediate_a_delete_waits_for_a_write_that_failed,
    files_trade_names,
}

/// A workspace that has compressed `a`, while someone else has made `a.gz`.
fn compressed_into_a_conflict(desk: &Desk) -> mirage_tests::Workspace<'_> {
    desk.put("a", "the only copy\n");
    desk.put("unrelated", "");
    let workspace = desk.workspace(&[]);
    workspace.exec("gzip a").ok();
    workspace.exec("rm unrelated").ok();
    desk.put("a.gz", "the person's\n");
    workspace
}

fn a_delete_waits_for_the_writes_of_its_script(desk: &Desk) {
    let workspace = compressed_into_a_conflict(desk);
    workspace.cli("sync", &["/d/a"]).refused("waits for /d/a.gz");
    assert_conflict(&workspace.sync(), "a.gz");
    desk.assert_has("a", "the only copy\n");
    assert_eq!(desk.text("unrelated"), None);
    workspace.cli("sync", &["--ours"]).ok();
    assert_eq!(desk.text("a"), None);
    assert_eq!(workspace.exec("zcat a.gz").ok(), "the only copy\n");
}

fn a_delete_is_dropped_with_the_write_that_it_waited_for(desk: &Desk) {
    let workspace = compressed_into_a_conflict(desk);
    let dropped = workspace.cli("sync", &["--theirs"]).ok();
    assert!(dropped.starts_with("dropped /d/a\ndropped /d/a.gz\n"), "{dropped}");
    workspace.sync().ok();
    desk.assert_has("a", "the only copy\n");

    desk.remove("a.gz");
    let workspace = compressed_into_a_conflict(desk);
    workspace.cli("reset", &["/d/a.gz"]).ok();
    assert_eq!(workspace.status(), ["deleted /d/unrelated"]);
}

fn a_delete_waits_across_an_export(desk: &Desk) {
    let workspace = compressed_into_a_conflict(desk);
    desk.mirage.cli(&["snapshot", "export", &workspace.id, "job.tar"]).ok();
    desk.mirage.cli(&["snapshot", "import", "job.tar", "--name", "imported"]).ok();
    assert_conflict(&desk.mirage.workspace("imported").sync(), "a.gz");
    desk.assert_has("a", "the only copy\n");
    assert_eq!(desk.text("unrelated"), None);
}

fn a_delete_waits_for_a_file_that_many_scripts_have_written_since(desk: &Desk) {
    let workspace = compressed_into_a_conflict(desk);
    let api = mirage_tests::Api::connect(&workspace);
    for _ in 0..70 {
        assert_eq!(api.exec("echo | gzip >> /d/a.gz", None).exit_code, 0);
    }
    assert_conflict(&workspace.sync(), "a.gz");
    desk.assert_has("a", "the only copy\n");
    assert_eq!(desk.text("unrelated"), None);
}

fn a_file_is_not_overwritten_before_its_backup_is_there(desk: &Desk) {
    desk.put("f", "the only copy\n");
    let workspace = desk.workspace(&[]);
    workspace.exec("mv f f.bak; echo new > f").ok();
    desk.put("f.bak", "the person's\n");
    assert_conflict(&workspace.sync(), "f.bak");
    desk.assert_has("f", "the only copy\n");
}

fn under_immediate_a_delete_waits_for_a_write_that_failed(desk: &Desk) {
    desk.put("a", "the only copy\n");
    let workspace = desk.workspace(&["--sync-policy", "immediate"]);
    let interfere = || desk.put("c", "the person's\n");
    let ran = workspace.interleave(&[], ["test -e c", "cat a a > c; rm a"], interfere);
    assert!(ran.failed().contains("waits for /d/c"), "{ran}");
    desk.assert_has("a", "the only copy\n");
}

fn files_trade_names(desk: &Desk) {
    for name in ["a", "b", "log", "log.1"] {
        desk.put(name, name);
    }
    let workspace = desk.workspace(&[]);
    workspace.exec("mv a t; mv b a; mv t b; mv log.1 log.2; mv log log.1; : > log").ok();
    workspace.sync().ok();
    let texts = ["a", "b", "log", "log.1", "log.2"].map(|name| desk.text(name).unwrap());
    assert_eq!(texts, ["b", "a", "", "log", "log.1"]);
    assert_eq!(workspace.status(), [""; 0]);
}

#[test]
#[ignore = "needs unshare"]
fn a_delete_waits_for_a_write_that_fills_the_disk() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let script = r#"mkdir d; mount -t tmpfs -o size=1M none d; head -c 600k /dev/urandom > d/a
        ! "$1" run -m ./d@write:/d 'cd /d; cat a a > c && rm a'; ls -A d"#;
    let mut command = Command::new("unshare");
    mirage_tests::isolate(&mut command, mirage.state(), &mirage_tests::closed_endpoint());
    command.current_dir(mirage.files().path()).args(["-Urm", "bash", "-ec", script, "bash"]);
    let ran = output(command.arg(mirage_tests::binary("mirage")), b"");
    assert!(ran.stderr.contains("No space left"), "{ran}");
    assert_eq!(ran.ok(), "a\n");
}

fn overlapping(desk: &Desk) -> mirage_tests::Workspace<'_> {
    desk.put("out/y", "the only copy\n");
    desk.mirage.mount(&["s3://data@write:/all", "s3://data/out@write:/out"])
}

#[test]
fn a_delete_spares_what_was_written_through_another_mount() {
    let desk = Desk::bucket();
    let workspace = overlapping(&desk);
    workspace.exec("cp /all/out/y /tmp/y; rm /all/out/y; cp /tmp/y /out/y").ok();
    workspace.sync();
    desk.assert_has("out/y", "the only copy\n");
    assert_eq!(workspace.status(), ["conflict /all/out/y"]);
}

#[test]
#[ignore = "needs FUSE"]
fn renaming_a_file_onto_itself_through_two_mounts_is_refused() {
    let desk = Desk::bucket();
    let workspace = overlapping(&desk);
    let mount = workspace.fuse(&[]);
    let renamed = fs::rename(mount.at("all/out/y"), mount.at("out/y"));
    workspace.sync().ok();
    desk.assert_has("out/y", "the only copy\n");
    assert_eq!(renamed.unwrap_err().kind(), std::io::ErrorKind::InvalidInput);
}

#[test]
#[ignore = "needs FUSE"]
fn a_delete_through_fuse_waits_for_the_writes_of_the_mount() {
    let desk = Desk::directory();
    desk.put("a", "the only copy\n");
    let workspace = desk.workspace(&[]);
    let mut mount = workspace.fuse(&[]);
    mount.bash("gzip mnt/d/a").ok();
    mount.unmount().ok();
    desk.put("a.gz", "the person's\n");
    assert_conflict(&workspace.sync(), "a.gz");
    desk.assert_has("a", "the only copy\n");
}

#[test]
fn rsync_does_not_delete_a_source_inside_its_destination() {
    let desk = Desk::directory();
    desk.put("out/out", "the only copy\n");
    desk.put("out/other", "other\n");
    let workspace = desk.workspace(&[]);
    let status = workspace.exec("rsync -rq --delete /d/out/ /d/ 2> /dev/null; echo $?").ok();
    assert_eq!(status, "23\n");
    workspace.sync().ok();
    desk.assert_has("out/out", "the only copy\n");
    desk.assert_has("out/other", "other\n");
    desk.assert_has("other", "other\n");
}
