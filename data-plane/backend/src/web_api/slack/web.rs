//! The methods of Slack's Web API that are used.

use std::collections::BTreeSet;

use jiff::{Timestamp, civil::Date, tz::Offset};
use mirage_types::{Access, Errno, Result};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    Variables,
    web_api::api::{Answer, Api, Cursor, Service, Trouble, bad_token},
};

pub(crate) const VARIABLES: Variables = Variables {
    endpoint: Some("SLACK_API_URL"),
    secrets: &[("token", "SLACK_TOKEN"), ("token", "SLACK_BOT_TOKEN")],
};

const SERVICE: Service = Service {
    label: "slack",
    title: "Slack",
    endpoint: "https://slack.com/api",
    headers: &[],
    limits_each_operation: true,
    authorization: |token| format!("Bearer {token}"),
    judge,
};

/// The size of a page that Slack recommends.
const PAGE: &str = "200";

const SECONDS_A_DAY: i64 = 86_400;

const HISTORY: &str = "conversations.history";

/// Slack reports nearly every error inside a `200`.
fn judge(answer: &Answer) -> Result<(), Trouble> {
    #[derive(Deserialize)]
    struct Verdict {
        ok: bool,
        #[serde(default)]
        error: String,
        needed: Option<String>,
    }
    let Ok(Verdict { ok: false, error, needed }) = serde_json::from_slice(&answer.body) else {
        return answer.by_status(None);
    };
    Err(match error.as_str() {
        "ratelimited" | "rate_limited" => Trouble::Limited(answer.retry_after()),
        "internal_error" | "fatal_error" | "service_unavailable" | "request_timeout" => {
            Trouble::Passing(error)
        }
        "invalid_auth" | "not_authed" | "token_expired" | "token_revoked" | "account_inactive" => {
            Trouble::Refused(Errno::AccessDenied, bad_token(&error))
        }
        "missing_scope" => {
            let words = format!("the token lacks the scope {}", needed.unwrap_or(error));
            Trouble::Refused(Errno::NotPermitted, words)
        }
        "not_in_channel" | "access_denied" | "no_permission" | "not_allowed_token_type" => {
            Trouble::Refused(Errno::AccessDenied, error)
        }
        "channel_not_found" | "thread_not_found" => Trouble::Refused(Errno::NotFound, error),
        _ => Trouble::Refused(Errno::Io, error),
    })
}

#[derive(Deserialize)]
struct Page<T> {
    #[serde(alias = "channels", alias = "members", alias = "messages")]
    items: Vec<T>,
    #[serde(default)]
    response_metadata: Metadata,
}

#[derive(Default, Deserialize)]
struct Metadata {
    next_cursor: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Channel {
    pub(super) id: String,
    pub(super) name: String,
    #[serde(default)]
    pub(super) is_member: bool,
}

/// A message's `ts`, which is also its id: seconds and microseconds.
pub(super) fn moment(message: &Value) -> Option<(i64, u32)> {
    let (seconds, micros) = message.get("ts")?.as_str()?.split_once('.')?;
    Some((seconds.parse().ok()?, micros.parse().ok()?))
}

/// Whether a reply was also sent to the channel, whose history then has it too.
pub(super) fn is_broadcast(message: &Value) -> bool {
    message.get("subtype").and_then(Value::as_str) == Some("thread_broadcast")
}

/// The day of a message, in UTC.
pub(super) fn day(message: &Value) -> Option<Date> {
    Some(Offset::UTC.to_datetime(Timestamp::from_second(moment(message)?.0).ok()?).date())
}

fn first_second(day: Date) -> i64 {
    Offset::UTC.to_timestamp(day.into()).map_or(0, Timestamp::as_second)
}

/// A list that is read a page at a time. A page may be empty and still not be the last.
pub(super) struct Pages<'a> {
    api: &'a Api,
    method: &'static str,
    arguments: Vec<(&'static str, String)>,
    cursor: Option<Cursor>,
}

impl Pages<'_> {
    pub(super) async fn next<T: DeserializeOwned>(&mut self) -> Result<Option<Vec<T>>> {
        let Some(mut cursor) = self.cursor.take() else { return Ok(None) };
        let mut query: Vec<_> = self.arguments.iter().map(|(name, it)| (*name, &**it)).collect();
        query.extend(cursor.next.as_deref().map(|next| ("cursor", next)));
        let call = self.api.call(self.method, self.method).query(&query);
        let page: Page<T> = self.api.fetch(call).await?;
        if cursor.advance(self.api, page.items.len(), page.response_metadata.next_cursor)? {
            self.cursor = Some(cursor);
        }
        Ok(Some(page.items))
    }

    /// The next page that holds anything.
    async fn next_filled(&mut self) -> Result<Vec<Value>> {
        while let Some(page) = self.next().await? {
            if !page.is_empty() {
                return Ok(page);
            }
        }
        Ok(Vec::new())
    }
}

pub(super) struct Web {
    api: Api,
    /// Which workspace is meant, for a token of a whole organisation.
    team: Option<String>,
}

impl Web {
    pub(super) fn new(access: &Access) -> Result<Self> {
        let api = Api::new(&SERVICE, access)?.signed_in(VARIABLES)?;
        Ok(Self { api, team: access.options.get("team_id").cloned() })
    }

    /// A list of something that a workspace has.
    fn pages_of_team(&self, method: &'static str, arguments: &[(&'static str, &str)]) -> Pages<'_> {
        let mut pages = self.pages(method, arguments);
        pages.arguments.extend(self.team.clone().map(|team| ("team_id", team)));
        pages
    }

    fn pages(&self, method: &'static str, arguments: &[(&'static str, &str)]) -> Pages<'_> {
        let arguments = arguments.iter().map(|&(name, value)| (name, value.to_owned())).collect();
        Pages { api: &self.api, method, arguments, cursor: Some(Cursor::default()) }
    }

    pub(super) async fn is_bot(&self) -> Result<bool> {
        let caller: Value = self.api.fetch(self.api.call("auth.test", "auth.test")).await?;
        if caller.get("is_enterprise_install") == Some(&Value::Bool(true)) && self.team.is_none() {
            return Err(Errno::Invalid.because(
                "Slack: the token is for a whole organisation, so name a workspace in the option team_id",
            ));
        }
        match caller.get("ok") {
            Some(Value::Bool(true)) => Ok(caller.get("bot_id").is_some_and(Value::is_string)),
            _ => Err(self.api.nonsense("it has no 'ok'")),
        }
    }

    pub(super) fn users(&self) -> Pages<'_> {
        self.pages_of_team("users.list", &[("limit", PAGE)])
    }

    /// The public channels, and the private ones if the token has the scope for them.
    pub(super) async fn channels(&self) -> Result<Vec<Channel>> {
        let all = async |types: &str| {
            let mut pages =
                self.pages_of_team("conversations.list", &[("types", types), ("limit", "999")]);
            let mut channels = Vec::new();
            while let Some(page) = pages.next().await? {
                channels.extend(page);
            }
            Ok::<_, mirage_types::Error>(channels)
        };
        match all("public_channel,private_channel").await {
            Err(error) if error.errno() == Errno::NotPermitted => all("public_channel").await,
            channels => channels,
        }
    }

    /// The days on which a channel has messages. Each request starts before the earliest day seen so
    /// far, so a busy day costs one at most.
    pub(super) async fn days(&self, channel: &str, since: Date) -> Result<BTreeSet<Date>> {
        let mut days = BTreeSet::new();
        loop {
            let before = days.first().map(|&day| format!("{}.000000", first_second(day)));
            let mut arguments = vec![("channel", channel), ("limit", "999")];
            arguments.extend(before.as_deref().map(|before| ("latest", before)));
            let mut pages = self.pages(HISTORY, &arguments);
            let earliest = days.first().copied();
            days.extend(pages.next_filled().await?.iter().filter_map(day));
            if pages.cursor.is_none() || days.first().is_some_and(|&first| first <= since) {
                return Ok(days.split_off(&since));
            }
            if days.first().copied() == earliest {
                return Err(self.api.nonsense("its history does not go back"));
            }
        }
    }

    fn history(&self, channel: &str, day: Date, limit: &str) -> Pages<'_> {
        let start = first_second(day);
        let oldest = format!("{start}.000000");
        let latest = format!("{}.999999", start + SECONDS_A_DAY - 1);
        let span = [("oldest", &*oldest), ("latest", &*latest), ("inclusive", "true")];
        self.pages(HISTORY, &[&[("channel", channel), ("limit", limit)], &span[..]].concat())
    }

    /// A day's messages, the latest first, without the replies to them.
    pub(super) fn messages(&self, channel: &str, day: Date) -> Pages<'_> {
        self.history(channel, day, PAGE)
    }

    pub(super) async fn has_messages(&self, channel: &str, day: Date) -> Result<bool> {
        Ok(!self.history(channel, day, "1").next_filled().await?.is_empty())
    }

    /// A thread, the earliest first. Its first message comes too, perhaps on every page.
    pub(super) fn thread(&self, channel: &str, first: &str) -> Pages<'_> {
        self.pages("conversations.replies", &[("channel", channel), ("ts", first), ("limit", PAGE)])
    }
}
