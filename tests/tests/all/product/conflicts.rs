//! Nobody's change is overwritten in silence.

use std::{fs, process::Stdio, thread};

use mirage_tests::{Process, Workspace};

use super::scene::{S3, Scene, in_every_scene};

in_every_scene! {
    a_conflict_keeps_the_staged_bytes_and_publishes_the_rest,
    a_new_directory_is_filled_unasked_and_overwrites_nothing,
    ours_and_theirs_settle_a_conflict,
    merge_joins_changes_that_do_not_overlap,
    merge_says_when_the_base_is_gone,
    a_later_read_does_not_bless_an_old_edit,
    moving_a_file_away_does_not_delete_a_newer_one,
    a_move_of_a_version_that_is_gone_is_a_conflict,
    a_directory_has_conflicts_too,
    run_keeps_its_workspace_when_the_sync_fails,
    ten_callers_append_a_thousand_whole_lines,
}

const BASE: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

/// A workspace that changed the first line of `f`, which someone then replaced with `theirs`.
fn contested<'a>(scene: &'a Scene, theirs: &str) -> Workspace<'a> {
    let workspace = scene.workspace(&[("f", BASE)]);
    workspace.exec("sed -i s/1/ours/ /s3/f").ok();
    scene.store.put("f", theirs.to_owned());
    workspace
}

fn a_conflict_keeps_the_staged_bytes_and_publishes_the_rest(scene: &Scene) {
    let workspace = scene.workspace(&[("changed", "base"), ("deleted", "base"), ("gone", "base")]);
    workspace.exec("cd /s3; echo -n ours | tee added changed fine gone").ok();
    workspace.exec("rm /s3/deleted").ok();
    let version = || scene.store.tags("changed")["changed"].replace('"', "");
    let base = version();
    ["added", "changed", "deleted"].iter().for_each(|key| scene.store.put(key, "theirs"));
    scene.store.delete("gone");
    for _ in 0..2 {
        let sync = workspace.sync();
        let line = sync.failed().lines().find(|line| line.contains("/s3/changed")).unwrap();
        assert!(line.contains(&base) && line.contains(&version()), "{sync}");
        scene.assert_holds(&[
            ("added", "theirs"),
            ("changed", "theirs"),
            ("deleted", "theirs"),
            ("fine", "ours"),
        ]);
    }
    assert_eq!(
        workspace.status(),
        ["added", "changed", "deleted", "gone"].map(|key| format!("conflict /s3/{key}"))
    );
    assert_eq!(workspace.exec("cd /s3; cat added changed gone").ok(), "ours".repeat(3));
}

fn a_new_directory_is_filled_unasked_and_overwrites_nothing(scene: &Scene) {
    let workspace = scene.workspace(&[]);
    let script =
        "cd /s3; mkdir d d/e; for n in {1..20}; do echo $n > d/e/$n; done; echo paused; cat
                  echo ours > d/blind; echo ours >> d/log";
    scene.proxy.reset();
    let mut exec = scene.mirage.command(&["exec", &workspace.id, script]);
    let mut running = Process::spawn(exec.stdin(Stdio::piped()));
    running.await_line("paused");
    assert!(scene.proxy.requests(|_| true).len() <= 4);
    ["d/blind", "d/log"].iter().for_each(|key| scene.store.put(key, "theirs\n"));
    running.close_stdin();
    running.output().ok();
    assert!(workspace.sync().failed().contains("conflict: /s3/d/blind"));
    let texts = ["d/blind", "d/log", "d/e/20"].map(|key| scene.store.text(key).unwrap());
    assert_eq!(texts, ["theirs\n", "theirs\nours\n", "20\n"]);
}

fn ours_and_theirs_settle_a_conflict(scene: &Scene) {
    for (flag, kept) in [("--ours", &*BASE.replace('1', "ours")), ("--theirs", "theirs\n")] {
        let workspace = contested(scene, "theirs\n");
        workspace.cli("sync", &[flag]).ok();
        scene.assert_holds(&[("f", kept)]);
        assert_eq!(workspace.exec("status; cat /s3/f").ok(), kept);
        workspace.exec("echo more >> /s3/f; sync").ok();
    }
}

fn merge_joins_changes_that_do_not_overlap(scene: &Scene) {
    let theirs = BASE.replace('9', "theirs");
    let workspace = contested(scene, &theirs);
    workspace.sync().failed();
    scene.assert_holds(&[("f", &theirs)]);
    workspace.cli("sync", &["--merge"]).ok();
    let merged = theirs.replace('1', "ours");
    scene.assert_holds(&[("f", &merged)]);
    assert_eq!(workspace.exec("status; cat /s3/f").ok(), merged);

    let theirs = BASE.replace('1', "theirs");
    let workspace = contested(scene, &theirs);
    assert!(workspace.cli("sync", &["--merge"]).failed().contains("not merged"));
    scene.assert_holds(&[("f", &theirs)]);
    assert_eq!(workspace.exec("head -1 /s3/f").ok(), "ours\n");
}

fn merge_says_when_the_base_is_gone(scene: &Scene) {
    let workspace = scene.workspace(&[("f", BASE)]);
    workspace.exec("echo never read > /s3/f").ok();
    scene.store.put("f", "theirs\n");
    let sync = workspace.cli("sync", &["--merge"]);
    assert!(sync.failed().contains("not merged") && sync.stderr.contains("base"), "{sync}");
    scene.assert_holds(&[("f", "theirs\n")]);
}

fn a_later_read_does_not_bless_an_old_edit(scene: &Scene) {
    let a = scene.workspace(&[("f", "old\n")]);
    let b = scene.workspace(&[]);
    b.exec("copy=$(cat /s3/f)").ok();
    a.exec("echo new > /s3/f; sync").ok();
    assert_eq!(b.exec("grep -r new /s3").ok(), "/s3/f:new\n");
    b.exec("echo \"$copy, edited\" > /s3/f").ok();
    assert!(b.sync().failed().contains("conflict: /s3/f"));
    scene.assert_holds(&[("f", "new\n")]);
}

fn moving_a_file_away_does_not_delete_a_newer_one(scene: &Scene) {
    let workspace = scene.workspace(&[("g", "old")]);
    workspace.exec("mv /s3/g /tmp/g").ok();
    scene.store.put("g", "newer");
    assert!(workspace.sync().failed().contains("conflict: /s3/g"));
    scene.assert_holds(&[("g", "newer")]);
    assert_eq!(workspace.exec("cat /tmp/g").ok(), "old");
}

fn a_move_of_a_version_that_is_gone_is_a_conflict(scene: &Scene) {
    let workspace = scene.workspace(&[("a", "old"), ("b", "old")]);
    workspace.exec("cd /s3; mv a moved; cp b copied").ok();
    ["a", "b"].iter().for_each(|key| scene.store.put(key, "newer"));
    assert!(workspace.sync().failed().contains("conflict"));
    scene.assert_holds(&[("a", "newer"), ("b", "newer"), ("copied", "old")]);
}

fn a_directory_has_conflicts_too(scene: &Scene) {
    let files = scene.mirage.files();
    let [changed, deleted] = ["d/changed", "d/deleted"].map(|name| files.write(name, BASE));
    let workspace = scene.mirage.mount(&["./d@write:/d"]);
    workspace.exec("cd /d; sed -i s/1/ours/ changed; echo fine > other").ok();
    workspace.exec("rm /d/deleted").ok();
    let theirs = BASE.replace('9', "theirs");
    [&changed, &deleted].iter().for_each(|path| fs::write(path, &theirs).unwrap());
    workspace.sync().failed();
    assert_eq!(workspace.status(), ["conflict /d/changed", "conflict /d/deleted"]);
    assert_eq!(files.text("d/other").unwrap(), "fine\n");
    assert_eq!([files.text("d/changed").unwrap(), files.text("d/deleted").unwrap()], [&*theirs; 2]);
    workspace.cli("sync", &["--ours"]).ok();
    assert_eq!(files.text("d/changed").unwrap(), BASE.replace('1', "ours"));
    assert!(!deleted.exists());
}

fn run_keeps_its_workspace_when_the_sync_fails(scene: &Scene) {
    let mut run = scene.mirage.command(&["run", "-m", S3, "echo ours > /s3/f; echo paused; cat"]);
    let mut running = Process::spawn(run.stdin(std::process::Stdio::piped()));
    running.await_line("paused");
    scene.store.put("f", "theirs\n");
    running.close_stdin();
    let ran = running.output();
    let mut words = ran.failed().split(|c: char| !c.is_alphanumeric() && c != '-');
    let id = words.find(|word| word.starts_with("ws-")).unwrap_or_else(|| panic!("no id: {ran}"));
    scene.assert_holds(&[("f", "theirs\n")]);
    scene.mirage.workspace(id).cli("sync", &["--ours"]).ok();
    scene.assert_holds(&[("f", "ours\n")]);
}

fn ten_callers_append_a_thousand_whole_lines(scene: &Scene) {
    let workspace = &scene.workspace(&[("log", "")]);
    thread::scope(|scope| {
        for caller in 0..10 {
            let script = format!("for n in {{1..100}}; do echo {caller} $n >> /s3/log; done");
            scope.spawn(move || {
                workspace.cli("exec", &["--session", &format!("s{caller}"), &script]).ok()
            });
        }
    });
    workspace.sync().ok();
    let log = scene.store.text("log").unwrap();
    assert_eq!(log.lines().count(), 1000);
    for caller in 0..10 {
        let own = log.lines().filter_map(|line| line.strip_prefix(&format!("{caller} ")));
        assert!(own.eq((1..=100).map(|n| n.to_string())), "{log}");
    }
}
