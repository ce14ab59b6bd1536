//! Snapshots, forks, undo and atomic scripts.

use std::fs;

use super::scene::{Scene, in_every_scene};

in_every_scene! {
    restore_brings_back_what_was_staged,
    a_snapshot_survives_the_sync_of_a_move,
    a_fork_goes_its_own_way,
    undo_reverts_one_script_at_a_time,
    undo_refuses_a_published_change,
    an_atomic_script_applies_whole_or_not_at_all,
    an_atomic_script_loses_to_a_change_made_meanwhile,
    an_archive_moves_a_workspace_and_reports_drift,
}

const ALL: &str = "grep -r '' /s3 /tmp";

fn restore_brings_back_what_was_staged(scene: &Scene) {
    let workspace = scene.workspace(&[("a", "source\n"), ("b", "source\n")]);
    workspace.exec("echo 1 > /s3/a; echo 2 > /tmp/t").ok();
    workspace.cli("snapshot", &["first"]).ok();
    workspace.exec("echo 3 >> /s3/a; echo 4 > /s3/c; rm /s3/b /tmp/t").ok();
    workspace.cli("restore", &["first"]).ok();
    assert_eq!(workspace.exec(ALL).ok(), "/s3/a:1\n/s3/b:source\n/tmp/t:2\n");
    workspace.cli("undo", &[]).ok();
    assert_eq!(workspace.exec(ALL).ok(), "/s3/a:1\n/s3/a:3\n/s3/c:4\n");
}

fn a_snapshot_survives_the_sync_of_a_move(scene: &Scene) {
    let workspace = scene.workspace(&[("a", "one\n"), ("b", "two\n")]);
    workspace.exec("cd /s3; mv a moved; echo more >> b; echo three > c").ok();
    workspace.cli("snapshot", &["before"]).ok();
    let fork = workspace.fork("fork");
    workspace.exec("mv moved again; mv b b2; rm c; sync").ok();
    scene.assert_holds(&[("again", "one\n"), ("b2", "two\nmore\n")]);
    scene.mirage.cli(&["gc"]).ok();
    workspace.cli("restore", &["before"]).ok();
    for workspace in [workspace, fork] {
        assert_eq!(workspace.exec("cat moved b c").ok(), "one\ntwo\nmore\nthree\n");
    }
}

fn a_fork_goes_its_own_way(scene: &Scene) {
    let parent = scene.workspace(&[]);
    parent.exec("echo shared > /s3/a").ok();
    let fork = parent.fork("fork");
    parent.exec("echo parent >> /s3/a").ok();
    fork.exec("echo fork >> /s3/a; echo fork > /tmp/t").ok();
    assert_eq!(parent.exec(ALL).ok(), "/s3/a:shared\n/s3/a:parent\n");
    parent.sync().ok();
    parent.cli("kill", &[]).ok();
    assert_eq!(fork.exec(ALL).ok(), "/s3/a:shared\n/s3/a:fork\n/tmp/t:fork\n");
    assert!(fork.sync().failed().contains("conflict: /s3/a"));
}

fn undo_reverts_one_script_at_a_time(scene: &Scene) {
    let workspace = scene.workspace(&[("a", "source\n")]);
    let mut states = Vec::new();
    for script in
        ["echo 1 >> /s3/a; echo 2 > /s3/b", "mv /s3/b /tmp/b", "rm /s3/a; echo 3 >> /tmp/b"]
    {
        states.push(workspace.exec(ALL).ok());
        workspace.exec(script).ok();
    }
    for state in states.into_iter().rev() {
        workspace.cli("undo", &[]).ok();
        assert_eq!(workspace.exec(ALL).ok(), state);
    }
    assert_eq!(workspace.status(), [""; 0]);
    workspace.cli("undo", &[]).refused("nothing to undo");
}

fn undo_refuses_a_published_change(scene: &Scene) {
    let workspace = scene.workspace(&[]);
    workspace.exec("echo 1 > /s3/a; echo 2 > /tmp/t").ok();
    workspace.sync().ok();
    workspace.cli("undo", &[]).refused("published");
    assert_eq!(workspace.exec(ALL).ok(), "/s3/a:1\n/tmp/t:2\n");
}

fn an_atomic_script_applies_whole_or_not_at_all(scene: &Scene) {
    let workspace = scene.workspace(&[("a", "source\n")]);
    let change = "rm /s3/a; echo 1 > /s3/b; echo 2 > /tmp/t";
    let unchanged = || assert_eq!(workspace.exec(ALL).ok(), "/s3/a:source\n");
    assert_eq!(workspace.interleave(&["--atomic"], [change, "exit 3"], unchanged).code, Some(3));
    unchanged();
    workspace.cli("exec", &["--atomic", "echo 1 > /s3/b; sync"]).refused("atomic");
    workspace.interleave(&["--atomic"], [change, ""], unchanged).ok();
    assert_eq!(workspace.exec(ALL).ok(), "/s3/b:1\n/tmp/t:2\n");
    workspace.cli("undo", &[]).ok();
    unchanged();
}

fn an_atomic_script_loses_to_a_change_made_meanwhile(scene: &Scene) {
    let workspace = scene.workspace(&[]);
    let race = |ours, theirs| {
        workspace.interleave(&["--atomic"], [ours, ""], || drop(workspace.exec(theirs).ok()))
    };
    race("echo ours | tee /s3/a > /s3/b", "echo theirs > /s3/a").refused("/s3/a");
    race("echo ours > /s3/c", "echo theirs > /s3/d").ok();
    assert_eq!(workspace.exec(ALL).ok(), "/s3/a:theirs\n/s3/c:ours\n/s3/d:theirs\n");
}

fn an_archive_moves_a_workspace_and_reports_drift(scene: &Scene) {
    let workspace = scene.workspace(&[("drifts", "1\n"), ("gone", ""), ("old", "2\n")]);
    workspace.exec("echo 3 >> /s3/drifts").ok();
    workspace.exec("cd /s3; rm gone; mv old new; seq 50000 > /tmp/t").ok();
    let path = scene.mirage.files().path().join("archive");
    let archive = path.to_str().unwrap();
    scene.mirage.cli(&["snapshot", "export", &workspace.id, archive]).ok();
    let bytes = fs::read(&path).unwrap();
    assert!(!String::from_utf8_lossy(&bytes).contains(mirage_tests::SECRET_KEY));
    scene.store.put("drifts", "theirs\n");

    let other = scene.mirage_with(&[]);
    let import = other.cli(&["snapshot", "import", archive, "--name", "copy"]);
    assert!(format!("{}{}", import.ok(), import.stderr).contains("/s3/drifts"), "{import}");
    let copy = other.workspace("copy");
    assert_eq!(copy.exec("cat /s3/*; tail -1 /tmp/t").ok(), "1\n3\n2\n50000\n");
    assert!(copy.sync().failed().contains("conflict: /s3/drifts"));
    scene.assert_holds(&[("drifts", "theirs\n"), ("new", "2\n")]);

    fs::write(&path, &bytes[..bytes.len() / 2]).unwrap();
    other.cli(&["snapshot", "import", archive, "--name", "half"]).refused("archive");
    other.workspace("half").exec("true").refused("half");
}
