//! `linear://`.

use mirage_tests::services::{Answer, Linear};
use serde_json::json;

use super::signing_in::signed_in;

const MOUNT: &[&str] = &["linear://:/l"];

#[test]
fn an_issue_has_all_its_comments_and_a_new_one_shows_at_once() {
    let linear = Linear::start();
    let mut comments: Vec<_> = (0..130).collect();
    linear.put("ENG", 7, "Slow \"search\"", &comments);
    ["A/B", "OPS"].iter().for_each(|team| linear.put(team, 1, "Other", &["x"]));
    let mirage = signed_in("LINEAR", &linear);
    let workspace = mirage.mount(MOUNT);
    assert_eq!(
        workspace.exec("cd /l/teams; ls */issues/*; jq -r .title A%2FB/issues/*").ok(),
        "A%2FB/issues/A%2FB-1.json\nENG/issues/ENG-7.json\nOPS/issues/OPS-1.json\nOther\n"
    );
    for last in [129, 130] {
        let script =
            "jq -c '[.title, .labels, [.comments[].body | tonumber]]' ENG/issues/ENG-7.json";
        let expected = json!(["Slow \"search\"", ["bug"], comments]);
        assert_eq!(workspace.exec(script).ok(), format!("{expected}\n"));
        comments.push(last + 1);
        linear.put("ENG", 7, "Slow \"search\"", &comments);
    }
    for absent in ["ENG/issues/ENG-8.json", "ENG/issues/ENG-07.json", "ENG/issues/OPS-1.json", "X"]
    {
        workspace.exec(&format!("cat {absent}")).refused("no such file");
    }
}

#[test]
fn a_search_costs_a_request_for_each_page_of_issues() {
    let linear = Linear::start();
    (1..=230).for_each(|number| linear.put("ENG", number, "Title", &["needle"]));
    let found = signed_in("LINEAR", &linear).run(MOUNT, "grep -r needle /l | wc -l");
    assert_eq!(found.ok(), "230\n");
    assert_eq!(linear.take_requests().iter().filter(|it| it.ends_with("Issues")).count(), 5);
}

#[test]
fn errors_count_whatever_the_status_and_the_data() {
    let linear = Linear::start();
    linear.put("ENG", 1, "Title", &["x"]);
    let mirage = signed_in("LINEAR", &linear);
    let failure = |status, code| {
        let empty = json!({ "page": { "nodes": [], "pageInfo": { "hasNextPage": false } } });
        let error = json!({ "message": "its words", "extensions": { "code": code } });
        Answer::json(status, json!({ "data": empty, "errors": [error] }))
    };
    let spent = |reset: u64| {
        let limited = failure(400, "RATELIMITED").with("x-ratelimit-complexity-remaining", 0);
        limited.with("x-ratelimit-complexity-reset", reset)
    };
    linear.answer_once("Issues", spent(0));
    assert_eq!(mirage.run(MOUNT, "ls /l/teams/ENG/issues").ok(), "ENG-1.json\n");
    for (answer, cause) in [
        (failure(200, "INPUT_ERROR"), "Linear: its words"),
        (failure(400, "AUTHENTICATION_ERROR"), "expired or revoked"),
        (spent(u64::MAX), "rate limit is used up"),
    ] {
        linear.answer_once("Issues", answer);
        mirage.run(MOUNT, "ls /l/teams/ENG/issues").refused(cause);
    }
}

#[test]
fn a_comment_without_a_user_has_its_author() {
    let linear = Linear::start();
    linear.put("ENG", 1, "Crash", &["Seen again"]);
    let script = "jq -r '.comments[0] | .botActor.name, .externalUser.name' /l/teams/ENG/issues/*";
    assert_eq!(
        signed_in("LINEAR", &linear).run(&["linear://:/l"], script).ok(),
        "triage\ntriage\n"
    );
}
