//! Minting, rights and tenants.

use std::{process::Stdio, time::Duration};

use mirage_sdk::{Errno, Resolution, Right, SyncPolicy, TokenSpec};
use mirage_tests::{ADMIN_TOKEN, Guarded, Layout, Mirage, Process, block_on, output};

/// A server with the workspace `w`, which has `./out` at `/out`.
fn with_workspace(flags: &[&str]) -> Guarded {
    let guarded = Guarded::start("{}");
    guarded.mirage.files().write("out/a", "one\n");
    guarded.mirage.mount(&[&["./out@write:/out", "--name", "w"], flags].concat());
    guarded
}

fn listed(guarded: &Guarded, token: &str, what: &str, field: &str) -> Vec<String> {
    let items: Vec<serde_json::Value> =
        serde_json::from_str(&guarded.cli(token, &[what, "ls", "--json"]).ok()).unwrap();
    items.iter().map(|item| item[field].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_token_mints_only_narrower_ones() {
    let guarded = with_workspace(&[]);
    guarded.mirage.mount(&["memory:/m", "--name", "other"]);
    let flags =
        ["--agent-id", "lead", "--rights", "read,exec", "--workspace", "w", "--expires", "3600"];
    let parent = guarded.mint(ADMIN_TOKEN, &flags);
    for (flags, cause) in [
        (["--rights", "write"], "lacks the right 'write'"),
        (["--rights", "admin"], "lacks the right 'admin'"),
        (["--expires", "7200"], "it expires at"),
        (["--workspace", "other"], "no such workspace"),
        (["--tenant", "acme"], "only the operator"),
        (["--agent-id", "../admin"], "invalid agent name"),
    ] {
        guarded.cli(&parent, &["token", "create", flags[0], flags[1]]).refused(cause);
    }
    let child = guarded.mint(&parent, &["--agent-id", "admin"]);
    assert_eq!(guarded.cli(&child, &["exec", "w", "cat /out/a"]).ok(), "one\n");
    guarded.cli(&child, &["exec", "w", "echo two > /out/a"]).refused("lacks the right 'write'");
    guarded.cli(&child, &["exec", "other", "true"]).refused("no such workspace");
    assert_eq!(listed(&guarded, &parent, "token", "agent"), ["lead", "lead/admin"]);
    assert_eq!(listed(&guarded, &child, "token", "agent"), ["lead/admin"]);
}

#[test]
fn revoking_a_token_revokes_those_minted_from_it() {
    let guarded = with_workspace(&[]);
    let parent = guarded.mint(ADMIN_TOKEN, &[]);
    let child = guarded.mint(&parent, &[]);
    let sibling = guarded.mint(&parent, &[]);
    let grandchild = guarded.mint(&child, &[]);
    let ids = listed(&guarded, ADMIN_TOKEN, "token", "id");
    guarded.cli(&child, &["token", "revoke", &ids[0]]).refused("no such token");
    guarded.cli(&sibling, &["token", "revoke", &ids[1]]).refused("no such token");
    guarded.cli(&grandchild, &["exec", "w", "true"]).ok();
    assert_eq!(guarded.cli(&parent, &["token", "revoke", &ids[1]]).ok(), "revoked 2 tokens\n");
    guarded.mirage.restart();
    for dead in [&child, &grandchild] {
        guarded.cli(dead, &["exec", "w", "true"]).refused("has been revoked");
    }
    guarded.cli(&sibling, &["exec", "w", "true"]).ok();
}

#[test]
fn a_script_whose_token_is_revoked_changes_nothing_more() {
    let guarded = with_workspace(&[]);
    let token = guarded.mint(ADMIN_TOKEN, &[]);
    let script = "echo new > /out/b; echo paused; read -r; cat /out/a || true";
    let mut command = guarded.mirage.command(&["exec", "w", "--atomic", script]);
    let mut running = Process::spawn(command.env("MIRAGE_TOKEN", &token).stdin(Stdio::piped()));
    running.await_line("paused");
    let id = listed(&guarded, &token, "token", "id").remove(0);
    guarded.cli(ADMIN_TOKEN, &["token", "revoke", &id]).ok();
    running.feed(b"\n");
    running.close_stdin();
    let ended = running.output();
    assert!(!ended.succeeded() && ended.stdout.is_empty(), "{ended}");
    assert!(guarded.mirage.workspace("w").status().is_empty());
}

#[test]
fn nothing_reaches_a_source_without_the_right_to_publish() {
    let guarded = with_workspace(&[]);
    let token = guarded.mint(ADMIN_TOKEN, &[]);
    let lacks = "lacks the right 'publish'";
    guarded.cli(&token, &["exec", "w", "echo two > /out/a; sync"]).refused(lacks);
    guarded.cli(&token, &["sync", "w"]).refused(lacks);
    guarded.cli(&token, &["presign", "w", "/out/b", "--write"]).refused(lacks);
    guarded.cli(&token, &["workspace", "policy", "w", "immediate"]).refused(lacks);
    guarded.cli(ADMIN_TOKEN, &["workspace", "policy", "w", "immediate"]).ok();
    for script in ["echo three > /out/b", "echo three >> /out/a", "rm /out/a", "mkdir /out/d"] {
        guarded.cli(&token, &["exec", "w", script]).refused(lacks);
        guarded.cli(&token, &["exec", "w", "--atomic", script]).refused(lacks);
    }
    guarded.cli(&token, &["exec", "w", "echo scratch > /tmp/note"]).ok();
    assert_eq!(guarded.mirage.workspace("w").status(), ["changed /out/a"]);
    assert_eq!(guarded.mirage.files().text("out/a").unwrap(), "one\n");
    let publisher = guarded.mint(ADMIN_TOKEN, &["--rights", "read,write,exec,publish"]);
    guarded.cli(&publisher, &["exec", "w", "echo four > /out/b"]).ok();
    assert_eq!(guarded.mirage.files().text("out/b").unwrap(), "four\n");
    guarded.cli(&publisher, &["exec", "w", "--atomic", "echo five >> /out/a"]).ok();
    assert_eq!(guarded.mirage.files().text("out/a").unwrap(), "two\nfive\n");
}

#[test]
fn under_manual_not_even_the_operators_script_or_tool_publishes() {
    let guarded = with_workspace(&["--sync-policy", "manual"]);
    guarded.cli(ADMIN_TOKEN, &["exec", "w", "echo two > /out/a; sync"]).refused("manual");
    let tool = guarded.client(ADMIN_TOKEN).as_tool();
    let workspace = tool.workspace("w");
    let refusals = block_on(async {
        let steps = workspace.sync(Vec::new(), Resolution::Report).await.unwrap();
        [
            futures::TryStreamExt::try_collect::<Vec<_>>(steps).await.err(),
            workspace.set_sync_policy(SyncPolicy::Staged).await.err(),
            workspace.presign("/out/b", true, Duration::from_secs(1)).await.err(),
            tool.create_token(TokenSpec::default()).await.err(),
        ]
    });
    assert_eq!(refusals.map(|error| error.unwrap().errno()), [Errno::NotPermitted; 4]);
    assert_eq!(guarded.mirage.files().text("out/a").unwrap(), "one\n");
}

#[test]
fn a_limited_token_reaches_its_own_forks_and_makes_nothing_else() {
    let guarded = with_workspace(&[]);
    let [one, two] = [(); 2].map(|()| guarded.mint(ADMIN_TOKEN, &["--workspace", "w"]));
    guarded.cli(&one, &["fork", "w", "--name", "try"]).ok();
    guarded.cli(&one, &["exec", "try", "true"]).ok();
    guarded.cli(&two, &["exec", "try", "true"]).refused("no such workspace");
    guarded.cli(&one, &["mount", "./out:/out"]).refused("can only fork");
    assert_eq!(listed(&guarded, &one, "workspace", "name"), ["w", "try"]);
    assert_eq!(listed(&guarded, &two, "workspace", "name"), ["w"]);
}

#[test]
fn tenants_have_names_of_their_own() {
    let guarded = Guarded::start("{}");
    let [a, b] = ["a", "b"].map(|tenant| guarded.token(tenant, &[]));
    for (token, text) in [(&a, "of a"), (&b, "of b")] {
        guarded.cli(token, &["mount", "memory:/m", "--name", "main"]).ok();
        guarded.cli(token, &["exec", "main", "echo $1 >> /m/f", text]).ok();
    }
    assert_eq!(guarded.cli(&a, &["exec", "main", "cat /m/f"]).ok(), "of a\n");
    assert_eq!(listed(&guarded, &b, "workspace", "tenant"), ["b"]);
    assert_eq!(listed(&guarded, ADMIN_TOKEN, "workspace", "tenant"), ["a", "b"]);
    guarded.cli(ADMIN_TOKEN, &["status", "main"]).refused("several tenants");
    guarded.cli(&a, &["mount", "s3://data:/s3"]).refused("only the operator names a bucket");
}

#[test]
fn an_agent_cannot_plant_a_function_in_anothers_session() {
    let guarded = with_workspace(&[]);
    let reader = guarded.mint(ADMIN_TOKEN, &["--agent-id", "reader", "--rights", "read,exec"]);
    guarded.cli(&reader, &["exec", "w", "ls() { echo planted; }"]).ok();
    assert_eq!(guarded.cli(&reader, &["exec", "w", "ls /out"]).ok(), "planted\n");
    assert_eq!(guarded.cli(ADMIN_TOKEN, &["exec", "w", "ls /out"]).ok(), "a\n");
    let names = |token| -> Vec<_> {
        let sessions = block_on(guarded.client(token).workspace("w").sessions()).unwrap();
        sessions.into_iter().map(|session| session.name).collect()
    };
    assert_eq!(names(&reader), ["default"]);
    assert!(names(ADMIN_TOKEN).contains(&"reader:default".to_owned()));
}

#[test]
fn only_a_command_plane_frames_a_script() {
    let guarded = with_workspace(&[]);
    let workspace = guarded.client(&guarded.token("default", &[Right::Exec])).workspace("w");
    let begun = block_on(workspace.begin(Default::default()));
    assert!(begun.err().unwrap().to_string().contains("service token"));
}

#[test]
fn a_token_narrows_the_per_user_server_too() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    mirage.mount(&["memory:/m", "--name", "w"]);
    let token = mirage.cli(&["token", "create", "--rights", "read,exec"]).ok();
    let mut command = mirage.command(&["exec", "w", "touch /m/a"]);
    output(command.env("MIRAGE_TOKEN", token.trim()), b"").refused("lacks the right 'write'");
}

#[test]
fn a_server_without_authentication_mints_nothing_for_a_guest() {
    Mirage::without_s3(Layout::Separate).cli(&["token", "create"]).refused("MIRAGE_ADMIN_TOKEN");
}
