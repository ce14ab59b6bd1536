//! Linear's GraphQL API. It goes by a query's name and variables, and does not parse the query.

use std::{collections::BTreeMap, ops::Deref, sync::Arc};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::mock::{Answer, Asked, Mock, TOKEN};

/// Titles and comments, by team and number.
type Issues = BTreeMap<(String, u64), (String, Vec<String>)>;

/// A server.
pub struct Linear {
    mock: Mock,
    issues: Arc<Mutex<Issues>>,
}

impl Deref for Linear {
    type Target = Mock;

    fn deref(&self) -> &Mock {
        &self.mock
    }
}

impl Linear {
    /// Starts one with no teams.
    pub fn start() -> Self {
        let issues = Arc::<Mutex<Issues>>::default();
        let model = issues.clone();
        Self { mock: Mock::start(move |asked| answer(&model.lock(), asked)), issues }
    }

    /// Adds or replaces an issue. Its `updatedAt` never changes.
    pub fn put(&self, team: &str, number: u64, title: &str, comments: &[impl ToString]) {
        let issue = (title.to_owned(), comments.iter().map(ToString::to_string).collect());
        self.issues.lock().insert((team.to_owned(), number), issue);
    }
}

fn connection(all: Vec<Value>, first: usize, after: &Value) -> Value {
    let start = after.as_str().map_or(0, |cursor| cursor.parse().unwrap());
    let end = all.len().min(start + first);
    let info = json!({ "hasNextPage": end < all.len(), "endCursor": end.to_string() });
    json!({ "nodes": all[start..end], "pageInfo": info })
}

/// The latest comes first. All are a bot's, whose name is given only to a query that asks.
fn comments(bodies: &[String], asked: &Asked) -> Vec<Value> {
    let comment = |(n, body)| {
        let time = format!("2026-01-02T00:00:00.{n:03}Z");
        let mut comment =
            json!({ "id": format!("c{n}"), "body": body, "createdAt": time, "user": null });
        for field in ["botActor", "externalUser"] {
            if asked.json["query"].as_str().is_some_and(|query| query.contains(field)) {
                comment[field] = json!({ "name": "triage" });
            }
        }
        comment
    };
    bodies.iter().enumerate().rev().map(comment).collect()
}

fn answer(issues: &Issues, asked: &Asked) -> Answer {
    let failure = |status, code: &str, message: &str| {
        let error = json!({ "message": message, "extensions": { "code": code } });
        Answer::json(status, json!({ "errors": [error] }))
    };
    if asked.header("authorization") != TOKEN {
        return failure(401, "AUTHENTICATION_ERROR", "Authentication required, not authenticated");
    }
    let variables = &asked.json["variables"];
    let filter = &variables["filter"];
    let after = &variables["after"];
    let fits = |wanted: &Value, value: Value| wanted["eq"].is_null() || wanted["eq"] == value;
    let data = match asked.json["operationName"].as_str().unwrap_or_default() {
        "Teams" => {
            let mut teams: Vec<_> = issues.keys().map(|(key, _)| json!({ "key": key })).collect();
            teams.dedup();
            teams.retain(|team| fits(&filter["key"], team["key"].clone()));
            json!({ "page": connection(teams, 2, after) })
        }
        "Issues" => {
            let chosen = issues.iter().filter(|((team, number), _)| {
                fits(&filter["team"]["key"], json!(team)) && fits(&filter["number"], json!(number))
            });
            let all = chosen.map(|((team, number), (title, bodies))| {
                json!({
                    "id": format!("{team} {number}"),
                    "identifier": format!("{team}-{number}"),
                    "title": title,
                    "priority": 2,
                    "updatedAt": "2026-01-02T03:04:05.000Z",
                    "state": { "name": "Todo", "type": "unstarted" },
                    "labels": connection(vec![json!({ "name": "bug" })], 10, &Value::Null),
                    "comments": connection(comments(bodies, asked), 10, &Value::Null),
                })
            });
            let first = variables["first"].as_u64().unwrap() as usize;
            json!({ "page": connection(all.collect(), first, after) })
        }
        "MoreComments" => {
            let (team, number) = variables["id"].as_str().unwrap().split_once(' ').unwrap();
            let (_, bodies) = &issues[&(team.to_owned(), number.parse().unwrap())];
            json!({ "issue": { "page": connection(comments(bodies, asked), 100, after) } })
        }
        _ => return failure(400, "GRAPHQL_VALIDATION_FAILED", "Unknown operation"),
    };
    Answer::json(200, json!({ "data": data }))
}
