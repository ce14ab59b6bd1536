//! `slack://`.

use std::time::Instant;

use mirage_tests::services::{Answer, ORGANISATION_TOKEN, Slack};
use serde_json::json;

use super::signing_in::signed_in;

const MOUNT: &[&str] = &["slack://:/s"];

/// 2026-01-01, at midnight in UTC.
const NEW_YEAR: u64 = 1_767_225_600;

pub fn at(day: u64, second: u64) -> String {
    format!("{}.000000", NEW_YEAR + day * 86_400 + second)
}

#[test]
fn a_day_has_its_messages_in_order_each_with_its_thread() {
    let slack = Slack::start();
    for second in 0..5 {
        slack.post("general", &at(0, second), None, &format!("m{second}"));
        slack.post("general", &at(second, 50), Some(&at(0, 0)), &format!("r{second}"));
    }
    slack.post("general", &format!("{}.999999", NEW_YEAR + 86_399), None, "last");
    slack.post("general", &at(1, 0), None, "midnight");
    slack.post("a/b", &at(9, 0), None, "odd");
    let mirage = signed_in("SLACK", &slack);
    let script = "cd /s; find . -type f; jq -r .text channels/general/*-01.jsonl | xargs
        cat channels/general/*-02.jsonl channels/a%2Fb/* | jq -r .text; jq -r .id users.jsonl | xargs";
    assert_eq!(
        mirage.run(MOUNT, script).ok(),
        "./channels/a%2Fb/2026-01-10.jsonl\n./channels/general/2026-01-01.jsonl\n\
         ./channels/general/2026-01-02.jsonl\n./users.jsonl\n\
         m0 r0 r1 r2 r3 r4 m1 m2 m3 m4 last\nmidnight\nodd\nU0 U1 U2 U3 U4 U5 U6\n"
    );
    for absent in ["general/2026-01-03.jsonl", "general/20260101.jsonl", "closed", "none/x"] {
        mirage.run(MOUNT, &format!("cat /s/channels/{absent}")).refused("no such file");
    }
    mirage.run(MOUNT, "echo > /s/users.jsonl").refused("read-only");

    let since = "mounts: [{source: 'slack://', prefix: /s, options: {since: 2026-01-02}}]";
    mirage.files().write("w.yaml", since);
    let listed = mirage.cli(&["run", "--config", "w.yaml", "ls /s/channels/general"]);
    assert_eq!(listed.ok(), "2026-01-02.jsonl\n");
}

#[test]
fn a_search_lists_the_channels_once_and_reads_each_day_once() {
    let slack = Slack::start();
    for n in 0..120 {
        slack.post(&format!("c{}", n / 6), &at(n % 6, 0), None, "needle");
    }
    let found = signed_in("SLACK", &slack).run(MOUNT, "grep -r needle /s | wc -l");
    assert_eq!(found.ok(), "120\n");
    let requests = slack.take_requests();
    let count = |text| requests.iter().filter(|line| line.contains(text)).count();
    // There are seven pages of channels, and the first request asks for private ones in vain.
    assert_eq!([count("conversations.list"), count("conversations.history")], [8, 120 + 40]);
}

#[test]
fn limits_are_waited_out_and_errors_inside_a_success_are_reported() {
    let slack = Slack::start();
    let mirage = signed_in("SLACK", &slack);
    let failure = |status, error| Answer::json(status, json!({ "ok": false, "error": error }));
    slack.answer_once("users.list", failure(429, "ratelimited").with("retry-after", 2));
    slack.answer_once("cursor=3", failure(200, "internal_error"));
    let start = Instant::now();
    assert_eq!(mirage.run(MOUNT, "wc -l < /s/users.jsonl").ok(), "7\n");
    assert!(start.elapsed().as_secs() >= 2);
    let again = json!({ "ok": true, "members": [], "response_metadata": { "next_cursor": "3=" } });
    for (answer, cause) in [
        (failure(200, "token_expired"), "expired or revoked (token_expired)"),
        (failure(429, "ratelimited").with("retry-after", 600), "rate limit is used up"),
        (Answer::json(200, json!({ "ok": true })), "unexpected reply"),
        (Answer::json(200, again), "pages repeat"),
    ] {
        slack.answer_once("cursor=3", answer);
        mirage.run(MOUNT, "cat /s/users.jsonl").refused(cause);
    }
}

#[test]
fn a_reply_that_was_sent_to_the_channel_too_appears_once() {
    let slack = Slack::start();
    slack.post("general", &at(0, 0), None, "first");
    for (ts, text) in [(at(0, 1), "loud"), (at(0, 2), "quiet"), (at(1, 0), "late")] {
        slack.post("general", &ts, Some(&at(0, 0)), text);
        if text != "quiet" {
            slack.broadcast("general", &ts);
        }
    }
    let read =
        signed_in("SLACK", &slack).run(MOUNT, "cat /s/channels/general/* | jq -r .text | xargs");
    assert_eq!(read.ok(), "first quiet loud late\n");
}

#[test]
fn a_token_of_an_organisation_needs_a_workspace() {
    let slack = Slack::start();
    slack.post("general", &at(0, 0), None, "hello");
    let mirage = signed_in("SLACK", &slack);
    mirage.files().write("token", ORGANISATION_TOKEN);
    let run = |options: &str| {
        let mount = format!(
            "source: 'slack://', prefix: /s, secrets: {{token: {{file: token}}}}, {options}"
        );
        mirage.files().write("w.yaml", format!("mounts: [{{{mount}}}]"));
        mirage.cli(&["run", "--config", "w.yaml", "ls /s/channels; wc -l < /s/users.jsonl"])
    };
    run("").refused("the option team_id");
    assert_eq!(run("options: {team_id: T1}").ok(), "general\n7\n");
}
