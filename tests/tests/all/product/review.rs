//! Seeing, dropping and publishing staged changes, under each policy.

use std::process::Command;

use mirage_tests::{
    Exchange, Layout, Mirage, Scratch, closed_endpoint, isolate, output, samples::noise, send,
};

use super::scene::{S3, Scene, in_every_scene};

in_every_scene! {
    status_and_diff_show_each_kind_of_change,
    sync_and_reset_take_paths,
    a_script_may_sync_unless_the_policy_is_manual,
    immediate_writes_through,
    run_publishes_nothing_after_a_failure,
    a_dry_run_prints_its_diff_and_changes_nothing,
    kill_refuses_while_changes_are_unsynced,
    a_large_file_is_uploaded_in_parts,
    presigned_urls_read_and_write,
}

fn status_and_diff_show_each_kind_of_change(scene: &Scene) {
    let workspace =
        scene.workspace(&[("changed", "one\ntwo\n"), ("deleted", "x\n"), ("old", "y\n")]);
    let script = "cd /s3; echo fresh > added; printf '\\0\\1' > binary; sed -i s/two/three/ changed
                  rm deleted; mv old new; echo private > /tmp/t";
    workspace.exec(script).ok();
    assert_eq!(
        workspace.status(),
        [
            "added /s3/added",
            "added /s3/binary",
            "changed /s3/changed",
            "deleted /s3/deleted",
            "moved /s3/new"
        ]
    );
    let status = workspace.cli("status", &[]).ok();
    assert!(
        status.contains(" 6  /s3/added\n") && status.contains("/s3/old -> /s3/new"),
        "{status}"
    );
    assert_eq!(workspace.exec("status").ok(), status);

    let diff = workspace.cli("diff", &["/s3/changed"]).ok();
    let id = workspace.cli("status", &["/s3/changed", "--id"]).ok();
    let patch = "--- a/s3/changed\n+++ b/s3/changed\n@@ -1,2 +1,2 @@\n one\n-two\n+three\n";
    assert!(diff.ends_with(&format!("{patch}# id {id}")), "{diff}");
    let diff = workspace.cli("diff", &[]).ok();
    assert!(diff.contains("Binary files") && !diff.contains(['\0', '\x1b']), "{diff}");
    let summary = workspace.cli("diff", &["--stat"]).ok();
    assert!(summary.contains("s3/changed") && !summary.contains("three"), "{summary}");
}

#[test]
#[ignore = "needs git"]
fn git_applies_the_diff() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let copy = Scratch::default();
    for root in [mirage.files(), &copy] {
        for name in ["changed", "deleted", "old", "a b", "résumé", "script", "emptied", "edited"]
        {
            root.write(&format!("d/{name}"), format!("{name}\nend\n"));
        }
    }
    let workspace = mirage.mount(&["./d@write:/d"]);
    let script = r#"cd /d; printf 'no newline' >> changed; rm deleted; mv old new; echo 1 >> 'a b'
        echo 2 >> résumé; chmod +x script; : > emptied; mv edited moved; echo 3 >> moved
        mkdir sub; touch sub/empty; echo 4 > $'quo"te\t'; ln -s changed link"#;
    workspace.exec(script).ok();
    let mut git = Command::new("git");
    isolate(&mut git, copy.path(), &closed_endpoint()).current_dir(copy.path()).arg("apply");
    output(&mut git, workspace.cli("diff", &[]).ok().as_bytes()).ok();
    workspace.sync().ok();
    let list = "find d -printf '%p %y %m %l\\n' | sort; grep -r '' d | sort";
    let [ours, gits] = [mirage.files(), &copy]
        .map(|root| mirage_tests::conformance::real_bash(root.path(), list).ok());
    assert_eq!(ours, gits);
}

fn sync_and_reset_take_paths(scene: &Scene) {
    let workspace = scene.workspace(&[("kept", "old\n")]);
    workspace.exec("cd /s3; mkdir a; echo 1 > a/1; echo 2 > ab; echo 3 > c; rm kept").ok();
    workspace.cli("sync", &["/s3/a"]).ok();
    scene.assert_holds(&[("a/1", "1\n"), ("kept", "old\n")]);
    workspace.cli("reset", &["/s3/kept", "/s3/c"]).ok();
    assert_eq!(workspace.status(), ["added /s3/ab"]);
    workspace.cli("reset", &[]).ok();
    assert_eq!(workspace.exec("grep -r '' /s3").ok(), "/s3/a/1:1\n/s3/kept:old\n");
}

fn a_script_may_sync_unless_the_policy_is_manual(scene: &Scene) {
    scene.workspace(&[]).exec("echo 1 > /s3/a; sync; echo 2 > /s3/b").ok();
    scene.assert_holds(&[("a", "1\n")]);
    let manual = scene.mirage.mount(&[S3, "--sync-policy", "manual"]);
    manual.exec("echo 3 > /s3/c; sync").refused("manual");
    manual.fork("child").exec("sync").refused("manual");
    scene.assert_holds(&[("a", "1\n")]);
    manual.sync().ok();
    scene.assert_holds(&[("a", "1\n"), ("c", "3\n")]);
}

fn immediate_writes_through(scene: &Scene) {
    scene.store.put("old", "0\n");
    let workspace = scene.mirage.mount(&[S3, "--sync-policy", "immediate"]);
    let published = || scene.assert_holds(&[("a", "1\n")]);
    workspace.interleave(&[], ["echo 1 > /s3/a; rm /s3/old", ""], published).ok();
    assert_eq!(workspace.status(), [""; 0]);
    // Under `--atomic`, writes wait for the script's success.
    workspace.interleave(&["--atomic"], ["echo 2 > /s3/b", ""], published).ok();
    scene.assert_holds(&[("a", "1\n"), ("b", "2\n")]);
    scene.store.put("a", "theirs\n");
    let overwrite = || scene.store.put("a", "theirs again\n");
    let late = workspace.interleave(&[], ["cat /s3/a", "echo ours > /s3/a"], overwrite);
    assert!(late.failed().contains("/s3/a"), "{late}");
    assert_eq!(scene.store.text("a").unwrap(), "theirs again\n");
}

fn run_publishes_nothing_after_a_failure(scene: &Scene) {
    let mut run = scene.mirage.command(&["run", "-m", S3, "cat > /s3/a; echo oops >&2; exit 7"]);
    let ran = output(&mut run, b"from stdin");
    assert!(ran.code == Some(7) && ran.stderr.starts_with("oops\n"), "{ran}");
    scene.assert_holds(&[]);
    let kept = scene.mirage.workspace(ran.kept_workspace().unwrap());
    kept.sync().ok();
    kept.cli("kill", &[]).ok();
    let atomic = scene.mirage.cli(&["run", "-m", S3, "--atomic", "echo 2 > /s3/b; false"]);
    assert_eq!(atomic.code, Some(1));
    scene.assert_holds(&[("a", "from stdin")]);
    assert_eq!(scene.mirage.cli(&["workspace", "ls", "--json"]).ok().trim(), "[]");
}

fn a_dry_run_prints_its_diff_and_changes_nothing(scene: &Scene) {
    let workspace = scene.workspace(&[("a", "one\n")]);
    let script = "echo two >> /s3/a; sync 2> /dev/null || echo refused";
    let run = scene.mirage.cli(&["run", "-m", S3, "--dry-run", script]);
    for printed in [run.ok(), workspace.cli("exec", &["--dry-run", script]).ok()] {
        assert!(printed.starts_with("refused\n") && printed.ends_with(" one\n+two\n"), "{printed}");
    }
    assert_eq!(workspace.status(), [""; 0]);
    scene.assert_holds(&[("a", "one\n")]);
}

fn kill_refuses_while_changes_are_unsynced(scene: &Scene) {
    let listed = |id: &str| scene.mirage.cli(&["workspace", "ls"]).ok().contains(id);
    let busy = scene.workspace(&[]);
    let idle = scene.mirage.mount(&[S3, "memory:/m"]);
    busy.exec("echo 1 > /s3/a").ok();
    idle.exec("echo 1 > /tmp/a; echo 2 > /m/b").ok();
    busy.cli("kill", &[]).refused("unsynced");
    idle.cli("kill", &[]).ok();
    assert!(listed(&busy.id) && !listed(&idle.id));
    busy.cli("kill", &["--discard"]).ok();
    assert!(!listed(&busy.id));
    scene.assert_holds(&[]);
}

fn a_large_file_is_uploaded_in_parts(scene: &Scene) {
    let content = noise(1, 17 << 20);
    output(&mut scene.mirage.command(&["run", "-m", S3, "cat > /s3/big"]), &content).ok();
    assert!(scene.store.get("big").unwrap() == content);
    assert!(
        scene.proxy.requests(|request: &Exchange| request.target.contains("partNumber")).len() > 1
    );
}

fn presigned_urls_read_and_write(scene: &Scene) {
    let workspace = scene.workspace(&[("a", "one")]);
    let url = |arguments: &[&str]| workspace.cli("presign", arguments).ok().trim().to_owned();
    assert_eq!(send("GET", &url(&["/s3/a"]), ""), (200, "one".into()));
    assert_eq!(send("PUT", &url(&["/s3/b", "--write"]), "two").0, 200);
    assert_eq!(workspace.exec("cat /s3/b; echo more >> /s3/a").ok(), "two");
    workspace.cli("presign", &["/s3/a"]).refused("staged");
    let read_only = scene.mirage.mount(&["s3://data:/s3"]);
    read_only.cli("presign", &["/s3/a", "--write"]).refused("read-only");
}
