//! Each mistake gets one line that names its cause, and a failure.

use std::os::unix::fs::symlink;

use mirage_tests::{Layout, Mirage, closed_endpoint, output};

use super::scene::{S3, Scene, in_every_scene};

in_every_scene! {
    a_malformed_mount,
    a_source_that_does_not_answer,
    a_write_to_a_read_mount,
    a_path_that_climbs_out,
    a_mistake_in_the_script,
    a_mistake_on_the_command_line,
    bad_data_leaves_the_file_whole,
}

fn a_malformed_mount(scene: &Scene) {
    for (mount, cause) in [
        ("s3://data", "prefix"),
        ("", "mount"),
        ("s3://data:relative", "prefix"),
        ("s3://data@wrte:/s3", "wrte"),
        ("s3://data#soon:/s3", "soon"),
        ("s3://:/s3", "bucket"),
        ("ftp://host/a:/a", "unknown source"),
        ("./missing:/a", "missing"),
    ] {
        scene.mirage.run(&[mount], "true").refused(cause);
    }
    scene.mirage.run(&["memory:/twice", "s3://data:/twice"], "true").refused("/twice");
}

fn a_source_that_does_not_answer(scene: &Scene) {
    scene.mirage.run(&["s3://missing:/s3"], "ls /s3").refused("no such bucket 'missing'");
    scene.mirage.cli(&["mount", "s3://missing:/s3"]).refused("no such bucket 'missing'");
    let closed = closed_endpoint();
    for (variable, cause) in [
        (("AWS_SECRET_ACCESS_KEY", "wrong"), "credentials"),
        (("AWS_ACCESS_KEY_ID", ""), "credentials"),
        (("AWS_ENDPOINT_URL", &*closed), &*closed),
    ] {
        scene.mirage_with(&[variable]).run(&[S3], "ls /s3").refused(cause);
    }
}

fn a_write_to_a_read_mount(scene: &Scene) {
    scene.store.put("a", "one");
    for script in ["echo two > /s3/a", "rm /s3/a", "mkdir /s3/d", "touch /s3/b", "mv /s3/a /s3/b"] {
        scene.mirage.run(&["s3://data:/s3"], script).refused("read-only");
    }
    scene.assert_holds(&[("a", "one")]);
}

fn a_path_that_climbs_out(scene: &Scene) {
    let files = scene.mirage.files();
    let secret = files.write("secret", "outside");
    let inside = files.directory("inside");
    symlink("../secret", inside.join("relative")).unwrap();
    symlink(&secret, inside.join("absolute")).unwrap();
    scene.store.put("secret", "outside");
    let mounts = ["./inside@write:/d", "s3://data/inside@write:/s3"];
    for path in ["/d/../secret", "/d/relative", "/d/absolute", "/s3/../secret", "/../../secret"] {
        scene.mirage.run(&mounts, &format!("cat {path}")).refused("no such file");
        scene.mirage.run(&mounts, &format!("echo changed > {path}")).refused(path);
    }
    assert_eq!(files.text("secret").unwrap(), "outside");
    scene.assert_holds(&[("secret", "outside")]);
}

fn a_mistake_in_the_script(scene: &Scene) {
    for (script, code, words) in [
        ("grep --frobnicate x", 2, "--frobnicate"),
        ("true\nif then fi", 2, "line 2"),
        ("echo 'open", 2, "line 1"),
        ("gerp x", 127, "grep"),
        ("coproc cat", 2, "not supported"),
        ("cat $'/tmp/\\xff'", 1, "multibyte"),
    ] {
        let ran = scene.mirage.run(&[], script);
        ran.refused(words);
        assert_eq!(ran.code, Some(code), "{ran}");
    }
}

fn a_mistake_on_the_command_line(scene: &Scene) {
    let mirage = &scene.mirage;
    mirage.cli(&["run", "--frobnicate", "true"]).refused("--frobnicate");
    mirage.cli(&["run", "--cwd", "/nowhere", "true"]).refused("/nowhere");
    mirage.cli(&["exec", "nobody", "true"]).refused("nobody");
    mirage.cli(&["mount", "memory:/m", "--sync-policy", "never"]).refused("never");
    let workspace = mirage.mount(&["memory:/m", "--name", "taken"]);
    mirage.cli(&["mount", "memory:/m", "--name", "taken"]).refused("taken");
    workspace.cli("restore", &["unheard"]).refused("unheard");
    workspace.cli("undo", &[]).refused("nothing to undo");
    mirage.files().write("w.yaml", "mounts:\n  - prefix: /m\n    sorce: memory\n");
    let unknown_key = mirage.cli(&["mount", "--config", "w.yaml"]);
    unknown_key.refused("sorce");
    unknown_key.refused("line 3");
}

fn bad_data_leaves_the_file_whole(scene: &Scene) {
    let workspace = scene.workspace(&[("f", "one\ntwo\n")]);
    let patch = r"printf -- '--- f\n+++ f\n@@ -1 +1 @@\n-other\n+new\n' | patch -r /tmp/rej f >&2";
    for (script, code, place) in [
        ("sed -i 's/one/1/; s/\\(/x/' /s3/f", 1, "char"),
        (patch, 1, "Hunk #1"),
        ("printf '{}\\n{bad' | jq .", 5, "line 2"),
        ("seq 9999 | gzip | head -c 999 | gunzip > /dev/null", 1, "bytes"),
        ("tar tf f", 2, "tar archive"),
    ] {
        let ran = workspace.exec(&format!("cd /s3; {script}"));
        assert!(ran.code == Some(code) && ran.stderr.contains(place), "{ran}");
        assert_eq!(workspace.exec("cat /s3/f").ok(), "one\ntwo\n");
    }
}

#[test]
fn a_server_that_is_not_there() {
    let mirage = Mirage::without_s3(Layout::Separate);
    let closed = closed_endpoint();
    for variable in ["MIRAGE_DATA_URL", "MIRAGE_COMMAND_URL"] {
        let ran = output(mirage.command(&["run", "true"]).env(variable, &closed), b"");
        ran.refused(closed.trim_start_matches("http://"));
    }
}

#[test]
fn a_server_mounts_only_the_directories_that_it_allows() {
    let mirage = Mirage::without_s3(Layout::Separate);
    let other = mirage_tests::Scratch::default();
    symlink(other.path(), mirage.files().path().join("link")).unwrap();
    for source in [other.path().to_str().unwrap(), "./link"] {
        mirage.run(&[&format!("{source}:/d")], "ls /d").refused("--allow-local");
    }
}
