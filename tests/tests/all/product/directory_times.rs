//! A directory's time moves when a name is made or removed in it, and that is no change of its own.

use mirage_tests::Layout;

use super::scene::{S3, Scene};

/// Says whether the directory `$1` is newer than `/tmp/mark`, by `stat` and by a walk.
const IS_NEWER: &str = r#"is_newer() {
    [ "$1" -nt /tmp/mark ] && echo -n yes || echo -n no
    find "${1%/*}" -path "$1" -newer /tmp/mark | grep -q . && echo ' yes' || echo ' no'
}"#;

#[test]
fn a_new_name_in_a_buckets_directory_moves_its_time_and_is_the_only_change() {
    let scene = Scene::new(Layout::Separate, false);
    scene.store.put("d/old", "old\n");
    let workspace = scene.mirage.mount(&[S3]);
    let steps = "touch /tmp/mark; is_newer /s3/d; echo > /s3/d/old; is_newer /s3/d; echo > /s3/d/new; is_newer /s3/d";
    assert_eq!(workspace.exec(&format!("{IS_NEWER}; {steps}")).ok(), "no no\nno no\nyes yes\n");
    assert_eq!(workspace.status().len(), 2);
    assert_eq!(
        workspace.fork("copy").exec(&format!("{IS_NEWER}; is_newer /s3/d")).ok(),
        "yes yes\n"
    );
}

#[test]
fn an_isolated_script_moves_a_time_only_if_its_changes_are_kept() {
    let scene = Scene::new(Layout::Separate, false);
    let workspace = scene.mirage.mount(&[S3]);
    workspace.exec(&format!("{IS_NEWER}; mkdir /tmp/d; touch /tmp/mark")).ok();
    let atomic = |script: &str| workspace.cli("exec", &["--atomic", script]);
    assert_eq!(atomic("touch /tmp/d/a; is_newer /tmp/d; false").text(), "yes yes\n");
    assert_eq!(workspace.exec("is_newer /tmp/d").ok(), "no no\n");
    atomic("touch /tmp/d/a").ok();
    assert_eq!(workspace.exec("is_newer /tmp/d").ok(), "yes yes\n");
}

#[test]
fn two_scripts_make_names_in_a_directory_that_was_given_a_time() {
    let scene = Scene::new(Layout::Separate, false);
    let workspace = scene.mirage.mount(&[S3]);
    workspace.exec(&format!("{IS_NEWER}; mkdir /tmp/d; touch -d 2001-01-01 /tmp/d /tmp/mark")).ok();
    let other = || drop(workspace.exec("echo > /tmp/d/b").ok());
    workspace.interleave(&["--atomic"], ["echo > /tmp/d/a", "true"], other).ok();
    assert_eq!(workspace.exec("ls /tmp/d; is_newer /tmp/d").ok(), "a\nb\nyes yes\n");
}

#[test]
fn an_isolated_script_gives_a_time_to_a_directory_whose_time_has_moved() {
    let scene = Scene::new(Layout::Separate, false);
    let workspace = scene.mirage.mount(&[S3]);
    workspace.exec(&format!("{IS_NEWER}; mkdir /tmp/d; touch /tmp/mark /tmp/d/a")).ok();
    let script = "touch -d 2005-06-01 /tmp/d; is_newer /tmp/d";
    assert_eq!(workspace.cli("exec", &["--atomic", script]).ok(), "no no\n");
    assert_eq!(workspace.exec("date -r /tmp/d +%Y").ok(), "2005\n");
}
