//! How GitHub is signed in to, and how it says no.

use mirage_types::Errno;
use serde::Deserialize;

use crate::{
    Variables,
    web_api::api::{Answer, Service, Trouble},
};

pub(crate) const VARIABLES: Variables = Variables {
    endpoint: Some("GITHUB_API_URL"),
    secrets: &[("token", "GH_TOKEN"), ("token", "GITHUB_TOKEN")],
};

pub(super) const SERVICE: Service = Service {
    label: "github",
    title: "GitHub",
    endpoint: "https://api.github.com",
    headers: &[("accept", "application/vnd.github+json"), ("x-github-api-version", "2022-11-28")],
    limits_each_operation: false,
    authorization: |token| format!("Bearer {token}"),
    judge,
};

#[derive(Deserialize)]
struct Failure {
    message: String,
}

fn judge(answer: &Answer) -> Result<(), Trouble> {
    if answer.status.is_success() {
        return Ok(());
    }
    let words = serde_json::from_slice(&answer.body).ok().map(|it: Failure| it.message);
    // The primary limit shows in the headers. A secondary one may show only in the message.
    let is_spent = answer.header("x-ratelimit-remaining") == Some("0");
    let reset = answer.time_until("x-ratelimit-reset", 1000).filter(|_| is_spent);
    let pause = answer.retry_after().or(reset);
    let says_so = words.as_ref().is_some_and(|words| words.contains("rate limit"));
    match (answer.status.as_u16(), words) {
        (403, _) if pause.is_some() || says_so => Err(Trouble::Limited(pause)),
        (429, _) => Err(Trouble::Limited(pause)),
        (301 | 302 | 307, _) => Err(Trouble::Refused(
            Errno::Io,
            "the repository has been renamed or moved: mount it by its new name".to_owned(),
        )),
        (409 | 422, Some(words)) => Err(Trouble::Refused(Errno::Invalid, words)),
        (_, words) => answer.by_status(words),
    }
}
