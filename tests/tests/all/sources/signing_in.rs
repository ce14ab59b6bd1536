//! How a token reaches a service, and who may use it.

use bstr::ByteSlice;
use mirage_tests::{
    ADMIN_TOKEN, Guarded, Layout, Mirage, closed_endpoint,
    services::{Answer, Mock, Slack, TOKEN},
};
use serde_json::json;

use crate::access::stored;

/// An installation whose variables lead to a mock of `GITHUB`, `SLACK` or `LINEAR`.
pub fn signed_in(service: &str, mock: &Mock) -> Mirage {
    let token = if service == "LINEAR" { "API_KEY" } else { "TOKEN" };
    let [url, token] = ["API_URL", token].map(|name| format!("{service}_{name}"));
    Mirage::with_variables(
        Layout::Embedded,
        &closed_endpoint(),
        &[(&url, mock.url()), (&token, TOKEN)],
    )
}

#[test]
fn a_file_names_the_endpoint_and_where_the_token_is() {
    let slack = Slack::start();
    let mirage = Mirage::without_s3(Layout::Embedded);
    mirage.files().write("settings/token", format!("{TOKEN}\n"));
    let run = |settings: &str| {
        let mount =
            format!("{{source: 'slack://', prefix: /s, endpoint: '{}', {settings}}}", slack.url());
        mirage.files().write("settings/w.yaml", format!("mounts: [{mount}]"));
        let ran = mirage.cli(&["run", "--config", "settings/w.yaml", "wc -l < /s/users.jsonl"]);
        assert!(!ran.stderr.contains(TOKEN), "{ran}");
        ran
    };
    assert_eq!(run("secrets: {token: {file: token}}").ok(), "7\n");
    run("").refused("set SLACK_TOKEN");
    run("secrets: {token: {env: ABSENT}}").refused("ABSENT is not set");
    run("secrets: {token: {env: TZ}}").refused("wrong, expired or revoked");
    run(&format!("secrets: {{token: {TOKEN}}}")).refused("{file: PATH} or {env: NAME}");
    run(&format!("options: {{token: {TOKEN}}}")).refused("under secrets");
    run("options: {sinse: x}").refused("no option 'sinse'");
    run("secrets: {token: {file: token}}, mode: write").refused("only be mounted for reading");
}

#[test]
fn others_go_through_a_connection_and_nobody_sees_the_token() {
    let slack = Slack::start();
    let connection = format!("source: 'slack://', endpoint: '{}', tenants: [a]", slack.url());
    let configuration = format!(
        "connections: {{chat: {{{connection}, secrets: {{token: {{env: CHAT}}}}}}, bare: {{{connection}}}}}"
    );
    let variables = [
        ("CHAT", TOKEN),
        ("SLACK_TOKEN", TOKEN),
        ("SLACK_API_URL", slack.url()),
        ("MIRAGE_LOG", "trace"),
    ];
    let guarded = Guarded::with_variables(&configuration, &variables);
    let tenant = guarded.mint(ADMIN_TOKEN, &["--tenant", "a"]);
    let database = closed_endpoint().replace("http://", "postgres://me@") + "/db";
    for source in ["slack://", "linear://", "github://acme/shop", &database] {
        guarded.cli(&tenant, &["mount", &format!("{source}:/s")]).refused("only the operator");
    }
    guarded.cli(&tenant, &["mount", "connection:bare:/s"]).refused("needs a token");
    assert_eq!(slack.take_requests(), [""; 0]);

    let mut replies = String::new();
    for (caller, source) in [(&*tenant, "connection:chat:/s"), (ADMIN_TOKEN, "slack://:/s")] {
        let id = guarded.cli(caller, &["mount", source]).ok();
        slack.answer_once("users.list", Answer::json(200, json!({ "ok": false, "error": TOKEN })));
        let script = "cat /s/users.jsonl; mount; env; cp /s/users.jsonl /tmp/u";
        for arguments in [
            &["exec", id.trim(), script][..],
            &["snapshot", "export", id.trim(), "-"],
            &["observe", "log", id.trim(), "--json"],
            &["workspace", "ls", "--json"],
        ] {
            let reply = guarded.cli(caller, arguments);
            replies += &(reply.ok() + &reply.stderr);
        }
    }
    for (text, sample) in [
        (replies.into_bytes(), "Slack: ***"),
        (guarded.mirage.log().into_bytes(), "Exec"),
        (stored(guarded.mirage.database_directory()), "SLACK_TOKEN"),
    ] {
        assert!(text.contains_str(sample) && !text.contains_str(TOKEN), "{sample}");
    }
}

#[test]
fn a_rotated_token_is_used_without_a_restart() {
    let slack = Slack::start();
    let files = mirage_tests::Scratch::default();
    let token = files.write("token", TOKEN).display().to_string();
    let settings = format!(
        "source: 'slack://', endpoint: '{}', secrets: {{token: {{file: {token}}}}}",
        slack.url()
    );
    let guarded = Guarded::start(&format!("connections: {{chat: {{{settings}}}}}"));
    let file = files.write("w.yaml", format!("mounts: [{{{settings}, prefix: /own}}]"));
    let mounts =
        ["mount", "--name", "w", "--config", file.to_str().unwrap(), "connection:chat:/shared"];
    guarded.cli(ADMIN_TOKEN, &mounts).ok();
    let read =
        |mount: &str| guarded.cli(ADMIN_TOKEN, &["exec", "w", &format!("cat {mount}/users.jsonl")]);
    for (text, works) in [(TOKEN, true), ("revoked", false), (TOKEN, true), ("", true)] {
        files.write("token", text);
        for mount in ["/own", "/shared"] {
            assert_eq!(read(mount).succeeded(), works, "{mount} with {text:?}");
        }
    }
}
