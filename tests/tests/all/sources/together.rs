//! One command over every kind of source.

use mirage_tests::{
    Layout, Mirage, Store,
    services::{GitHub, Linear, Slack, TOKEN},
};

use super::{postgres::database, slack::at};

#[test]
#[ignore = "needs PostgreSQL and git"]
fn one_grep_searches_s3_github_slack_linear_and_postgres() {
    let store = Store::in_process();
    let slack = Slack::start();
    let linear = Linear::start();
    store.put("logs/app.log", "fine\nE1042 at start\n");
    let github = GitHub::start("mkdir src; echo 'raise E1042' > src/pay.py; echo fine > README");
    slack.post("ops", &at(0, 0), None, "any news?");
    slack.post("ops", &at(0, 9), Some(&at(0, 0)), "E1042 again");
    linear.put("ENG", 4, "Payments fail", &["It is E1042"]);
    let (_server, url) = database("CREATE TABLE faults AS SELECT 'E1042' AS code");
    let variables = [
        ("GITHUB_API_URL", github.url()),
        ("SLACK_API_URL", slack.url()),
        ("LINEAR_API_URL", linear.url()),
        ("GITHUB_TOKEN", TOKEN),
        ("SLACK_TOKEN", TOKEN),
        ("LINEAR_API_KEY", TOKEN),
    ];
    let mirage = Mirage::with_variables(Layout::Embedded, store.endpoint(), &variables);
    for consistency in ["lazy", "ttl", "cached", "always"] {
        let sources = ["s3://data", "github://acme/shop", "slack://", "linear://", &url];
        let mounts =
            sources.map(|it| format!("{it}#{consistency}:/{}", it.split(':').next().unwrap()));
        assert_eq!(
            mirage.run(&mounts.each_ref().map(String::as_str), "grep -ro E1042 /").ok(),
            "/github/src/pay.py:E1042\n/linear/teams/ENG/issues/ENG-4.json:E1042\n\
             /postgres/public/faults/rows.csv:E1042\n/postgres/public/faults/rows.jsonl:E1042\n\
             /s3/logs/app.log:E1042\n/slack/channels/ops/2026-01-01.jsonl:E1042\n"
        );
    }
}
