//! Mounts that come and go in a live workspace.

use mirage_sdk::Right;
use mirage_tests::Guarded;

use crate::safety::desk::Desk;

#[test]
fn a_mount_comes_at_once_and_goes_only_without_unsynced_changes() {
    let desk = Desk::directory();
    let files = desk.mirage.files();
    files.write("first/a", "first\n");
    files.write("second/a", "second\n");
    let team = desk.workspace(&[]);
    let change = |verb, word| desk.mirage.cli(&["workspace", verb, &team.id, word]);
    change("mount", "./first@write:/more").ok();
    change("mount", "./second@write:/more").refused("/more");
    assert_eq!(team.exec("cat /more/a; echo edit >> /more/a").ok(), "first\n");
    desk.mirage.cli(&["snapshot", &team.id, "early"]).ok();
    change("unmount", "/more").refused("unsynced");
    team.cli("reset", &[]).ok();
    change("unmount", "/more").ok();
    team.exec("cat /more/a").refused("No such file");

    // What was staged for one source never reaches another that takes its place.
    change("mount", "./second@write:/more").ok();
    team.cli("undo", &[]).failed();
    desk.mirage.cli(&["restore", &team.id, "early"]).failed();
    assert_eq!(team.exec("cat /more/a").ok(), "second\n");
    team.sync().ok();
    assert_eq!(files.text("second/a").unwrap(), "second\n");
}

#[test]
fn a_mount_does_not_cover_staged_changes() {
    let desk = Desk::directory();
    desk.mirage.files().directory("other");
    let team = desk.workspace(&[]);
    team.exec("mkdir sub; echo x > sub/a").ok();
    desk.mirage.cli(&["workspace", "mount", &team.id, "./other:/d/sub"]).refused("/d/sub");
    assert_eq!(team.exec("cat sub/a").ok(), "x\n");
}

#[test]
fn a_tenant_mounts_only_what_it_could_at_the_start() {
    let guarded = Guarded::start("");
    guarded.mirage.files().write("d/secret", "x");
    let token = guarded.token("acme", &[Right::Read, Right::Write, Right::Exec, Right::Publish]);
    let tenant = |arguments: &[&str]| guarded.cli(&token, arguments);
    tenant(&["mount", "memory@write:/m", "--name", "own"]).ok();
    let forbidden = format!("{}:/d", guarded.mirage.state().display());
    tenant(&["workspace", "mount", "own", &forbidden]).refused("--allow-local");
    tenant(&["workspace", "mount", "own", "memory@write:/n"]).ok();

    let given = guarded.mirage.mount(&["./d:/d", "memory:/d/cover", "--tenant", "acme"]);
    tenant(&["workspace", "unmount", &given.id, "/d/cover"]).refused("operator");
}
