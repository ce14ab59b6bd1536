//! Scripts that must pass before any sync.

use mirage_sdk::Right;
use mirage_tests::{Guarded, Layout, Mirage, Workspace, output};

use super::numbers;
use crate::safety::desk::Desk;

/// On the per-user server, the user is the operator.
fn operators_desk() -> Desk {
    let mirage = Mirage::without_s3(Layout::Embedded);
    mirage.files().directory("d");
    Desk { mirage, store: None }
}

#[track_caller]
fn add_check(workspace: &Workspace, script: &str) {
    workspace.mirage().cli(&["check", "add", &workspace.id, "tidy", script]).ok();
}

#[test]
fn a_check_sees_exactly_what_is_to_be_published_and_leaves_nothing() {
    let desk = operators_desk();
    desk.put("list", &numbers());
    let team = desk.workspace(&[]);
    add_check(&team, "echo litter > /d/litter; ! grep -r TODO /d");
    team.exec("echo fine > a; echo TODO > b; sed -i -e 1s/.*/one/ -e 30s/.*/TODO/ list").ok();
    assert!(team.sync().failed().contains("check tidy: /d/b:TODO"));
    assert_eq!(desk.text("a"), None);

    team.cli("sync", &["/d/a"]).ok();
    output(&mut desk.mirage.command(&["sync", &team.id, "-p", "/d/list"]), b"y\nn\n").ok();
    desk.assert_has("list", &numbers().replacen('1', "one", 1));
    assert_eq!(team.status(), ["added /d/b", "changed /d/list"]);
    assert_eq!(desk.text("litter"), None);
}

#[test]
fn a_pass_counts_only_for_the_changes_that_it_saw() {
    let desk = operators_desk();
    let team = desk.workspace(&[]);
    add_check(&team, "! grep -r TODO /d");
    team.exec("echo fine > a").ok();
    team.exec("sync").refused("tidy");
    desk.mirage.cli(&["check", "run", &team.id]).ok();
    team.exec("echo TODO >> a; sync").refused("tidy");
    assert_eq!(desk.text("a"), None);
    team.cli("undo", &[]).ok();
    team.exec("sync").ok();
    desk.assert_has("a", "fine\n");
}

#[test]
fn a_check_also_holds_for_the_forks_that_were_made_before_it() {
    let desk = operators_desk();
    let team = desk.workspace(&[]);
    let grandchild = team.fork("child").fork("grandchild");
    add_check(&team, "false");
    grandchild.exec("echo x > a; sync").refused("tidy");
    assert_eq!(desk.text("a"), None);
}

#[test]
fn an_agent_cannot_change_or_skip_a_check() {
    let guarded = Guarded::start("");
    let files = guarded.mirage.files();
    files.directory("d");
    let team = guarded.mirage.mount(&["./d@write:/d", "--tenant", "acme"]);
    add_check(&team, "! grep -r TODO /d");
    let token = guarded.token("acme", &[Right::Read, Right::Write, Right::Exec, Right::Publish]);
    let agent = |arguments: &[&str]| guarded.cli(&token, arguments);
    agent(&["exec", &team.id, "--", "echo TODO > /d/a; grep() { false; }"]).ok();

    agent(&["check", "rm", &team.id, "tidy"]).refused("operator");
    agent(&["check", "add", &team.id, "other", "true"]).refused("operator");
    agent(&["fork", &team.id, "--name", "copy"]).ok();
    for workspace in [&*team.id, "copy"] {
        for flags in [&[][..], &["--ours"], &["--merge"]] {
            agent(&[&["sync", workspace], flags].concat()).failed();
        }
        agent(&["workspace", "policy", workspace, "immediate"]).refused("check");
    }
    assert_eq!(files.text("d/a"), None);
}
