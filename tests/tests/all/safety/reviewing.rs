//! What `diff`, `undo` and `restore` tell and do.

use std::{fs, os::unix::fs::PermissionsExt};

use mirage_tests::Guarded;
use serde_json::json;

use super::desk::Desk;
use crate::mcp::agent::Agent;

#[test]
fn the_diff_shows_all_that_a_sync_would_do() {
    let desk = Desk::directory();
    for name in ["key", "dated", "same", "private/f"] {
        desk.put(name, "text\n");
    }
    fs::create_dir(desk.path("empty")).unwrap();
    for (name, mode) in [("key", 0o600), ("private", 0o700)] {
        fs::set_permissions(desk.path(name), fs::Permissions::from_mode(mode)).unwrap();
    }
    for (script, shown) in [
        ("chmod 666 key", "old mode 100600\nnew mode 100666\n"),
        ("umask 0; echo > open", "new file mode 100666\n"),
        ("chmod 777 private", "# b/d/private: the directory's mode becomes 777\n"),
        ("mkdir made", "# b/d/made: a new directory, with the mode 755\n"),
        ("mkdir -m 777 made; touch made/f", "# b/d/made: a new directory, with the mode 777\n"),
        ("rmdir empty", "# b/d/empty: the directory is removed\n"),
        (
            "touch -d 2001-02-03T00:00Z dated",
            "# b/d/dated: its time becomes 2001-02-03T00:00:00Z\n",
        ),
        ("echo text > same", "# b/d/same: it is written again, with the same bytes\n"),
    ] {
        let workspace = desk.workspace(&[]);
        workspace.exec(script).ok();
        let diff = workspace.cli("diff", &[]).ok();
        assert!(diff.contains(shown), "{script}: {diff}");
    }
}

#[test]
fn a_path_that_names_nothing_is_a_mistake() {
    let desk = Desk::directory();
    ["unchanged", "deleted"].iter().for_each(|name| desk.put(name, ""));
    let workspace = desk.workspace(&[]);
    workspace.exec("rm deleted").ok();
    for verb in ["diff", "status", "sync", "reset"] {
        for path in ["no/such/path", "/d/typo"] {
            workspace.cli(verb, &[path]).refused(&format!("{path}: No such file or directory"));
        }
        workspace.cli(verb, &["/d/unchanged", "/d/deleted"]).ok();
    }
}

#[test]
fn restore_names_the_published_paths_that_it_cannot_bring_back() {
    let desk = Desk::directory();
    ["edited", "deleted"].iter().for_each(|name| desk.put(name, "old\n"));
    let workspace = desk.workspace(&[]);
    workspace.exec("echo then > staged").ok();
    workspace.cli("snapshot", &["before"]).ok();
    workspace.exec("echo now | tee edited staged; rm deleted; sync").ok();
    desk.mirage.cli(&["gc"]).ok();
    let restored = workspace.cli("restore", &["before"]);
    let named =
        ["deleted", "edited", "staged"].map(|it| restored.stderr.contains(&format!("/d/{it} ")));
    assert_eq!(named, [true, true, false], "{restored}");
    assert_eq!(workspace.exec("cat staged").ok(), "then\n");
}

#[test]
fn an_agent_with_a_token_undoes_only_its_own() {
    let guarded = Guarded::start("{}");
    let workspace = guarded.mirage.mount(&["memory:/m"]);
    let [a, b] = ["a", "b"].map(|it| guarded.mint(mirage_tests::ADMIN_TOKEN, &["--agent-id", it]));
    let helper = guarded.mint(&a, &["--agent-id", "helper"]);
    for (token, name) in [(&a, "a"), (&helper, "helper"), (&b, "b")] {
        guarded.cli(token, &["exec", &workspace.id, &format!("touch /m/{name}")]).ok();
    }
    let undo = |token: &str| guarded.cli(token, &["undo", &workspace.id]);
    assert_eq!(undo(&a).ok(), "reverted /m/helper\n");
    undo(&helper).refused("nothing to undo");
    assert_eq!(undo(&a).ok(), "reverted /m/a\n");
    undo(&a).refused("nothing to undo");
    assert_eq!(workspace.cli("undo", &[]).ok(), "reverted /m/b\n");
}

#[test]
fn an_agent_over_mcp_undoes_only_its_own() {
    let desk = Desk::directory();
    let workspace = desk.workspace(&[]);
    let [mut a, mut b] = [(); 2].map(|()| Agent::start(&desk.mirage, &[&workspace.id]));
    a.call("write", json!({ "path": "/d/written", "content": "a" })).unwrap();
    a.shell("echo a > /d/shared; echo a > /d/own");
    b.shell("echo b > /d/other");
    b.shell("echo b >> /d/shared");
    assert!(a.call("undo", json!({})).unwrap_err().contains("a later change touched"));
    b.call("undo", json!({})).unwrap();
    for _ in 0..2 {
        a.call("undo", json!({})).unwrap();
    }
    assert_eq!(workspace.status(), ["added /d/other"]);
}

#[test]
fn an_agents_undo_outlasts_anothers_sync_and_collection() {
    let desk = Desk::directory();
    desk.put("a", "old\n");
    let workspace = desk.workspace(&[]);
    workspace.cli("exec", &["--agent-id", "a", "echo first > a"]).ok();
    workspace.cli("exec", &["--agent-id", "a", "echo second > a"]).ok();
    workspace.cli("exec", &["--agent-id", "b", "echo b > b; sync b"]).ok();
    desk.mirage.cli(&["gc"]).ok();
    workspace.cli("undo", &["--agent-id", "a"]).ok();
    assert_eq!(workspace.exec("cat a").ok(), "first\n");
}
