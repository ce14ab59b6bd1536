//! Slack's Web API, for a bot that lacks the scope for private channels.

use std::{collections::BTreeMap, ops::Deref, sync::Arc};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::mock::{Answer, Asked, Mock, TOKEN};

/// Slack may give fewer items than were asked for.
const PAGE: usize = 3;

/// A token for a whole organisation, whose workspace is `T1`.
pub const ORGANISATION_TOKEN: &str = "token-of-the-organisation";

/// A channel that the bot is not in.
const CLOSED: &str = "closed";

/// Each channel's messages, by their `ts`, which must all have the same length.
type Channels = BTreeMap<String, BTreeMap<String, Value>>;

/// A server with seven users.
pub struct Slack {
    mock: Mock,
    channels: Arc<Mutex<Channels>>,
}

impl Deref for Slack {
    type Target = Mock;

    fn deref(&self) -> &Mock {
        &self.mock
    }
}

impl Slack {
    /// Starts one with no messages.
    pub fn start() -> Self {
        let channels = Arc::new(Mutex::new(Channels::from([(CLOSED.to_owned(), [].into())])));
        let model = channels.clone();
        let mock = Mock::start(move |asked| Answer::json(200, answer(&model.lock(), asked)));
        Self { mock, channels }
    }

    /// Adds a message, which may be a reply to the one at `thread`.
    pub fn post(&self, channel: &str, ts: &str, thread: Option<&str>, text: &str) {
        let mut channels = self.channels.lock();
        let messages = channels.entry(channel.to_owned()).or_default();
        let mut message = json!({ "type": "message", "user": "U1", "ts": ts, "text": text });
        if let Some(thread) = thread {
            let first = messages.get_mut(thread).unwrap();
            first["reply_count"] = (first["reply_count"].as_u64().unwrap_or(0) + 1).into();
            first["thread_ts"] = thread.into();
            message["thread_ts"] = thread.into();
        }
        messages.insert(ts.to_owned(), message);
    }

    /// Has a reply show in its channel too.
    pub fn broadcast(&self, channel: &str, ts: &str) {
        self.channels.lock().get_mut(channel).unwrap().get_mut(ts).unwrap()["subtype"] =
            "thread_broadcast".into();
    }
}

fn failure(error: &str) -> Value {
    json!({ "ok": false, "error": error })
}

fn page(asked: &Asked, field: &str, all: Vec<Value>) -> Value {
    let start = asked.argument("cursor").map_or(0, |it| it.trim_end_matches('=').parse().unwrap());
    let size = asked.argument("limit").map_or(PAGE, |it| PAGE.min(it.parse().unwrap()));
    let end = all.len().min(start + size);
    let next = if end < all.len() { format!("{end}=") } else { String::new() };
    json!({ "ok": true, field: all[start..end], "response_metadata": { "next_cursor": next } })
}

fn answer(channels: &Channels, asked: &Asked) -> Value {
    let is_organisation = asked.header("authorization") == format!("Bearer {ORGANISATION_TOKEN}");
    if asked.header("authorization") != format!("Bearer {TOKEN}") && !is_organisation {
        return failure("invalid_auth");
    }
    if is_organisation && asked.path.ends_with(".list") && asked.argument("team_id") != Some("T1") {
        return failure("missing_argument");
    }
    let name = asked.argument("channel").and_then(|id| id.strip_prefix("C-"));
    match (asked.path.as_str(), name.and_then(|name| channels.get(name))) {
        ("/auth.test", _) => {
            json!({ "ok": true, "user_id": "U0", "bot_id": "B0", "is_enterprise_install": is_organisation })
        }
        ("/users.list", _) => {
            let user = |n| json!({ "id": format!("U{n}"), "name": format!("user{n}") });
            page(asked, "members", (0..7).map(user).collect())
        }
        ("/conversations.list", _) if asked.argument("types") != Some("public_channel") => {
            json!({ "ok": false, "error": "missing_scope", "needed": "groups:read" })
        }
        ("/conversations.list", _) => {
            let channel = |name| json!({ "id": format!("C-{name}"), "name": name, "is_member": name != CLOSED });
            page(asked, "channels", channels.keys().map(String::as_str).map(channel).collect())
        }
        _ if name == Some(CLOSED) => failure("not_in_channel"),
        ("/conversations.history", Some(messages)) => {
            let ends = asked.argument("inclusive") == Some("true");
            let is_shown = |(ts, message): &(&String, &Value)| {
                let is_within = |low: &str, high: &str| low < high || (ends && low == high);
                (message.get("thread_ts").is_none_or(|thread| thread == *ts)
                    || message["subtype"] == "thread_broadcast")
                    && asked.argument("oldest").is_none_or(|oldest| is_within(oldest, ts))
                    && asked.argument("latest").is_none_or(|latest| is_within(ts, latest))
            };
            let shown = messages.iter().rev().filter(is_shown).map(|(_, it)| it.clone());
            page(asked, "messages", shown.collect())
        }
        ("/conversations.replies", Some(messages)) => {
            let thread = asked.argument("ts").unwrap_or_default();
            let Some(first) = messages.get(thread) else { return failure("thread_not_found") };
            let replies = messages.values().filter(|it| it["thread_ts"] == thread && *it != first);
            let mut page = page(asked, "messages", replies.cloned().collect());
            page["messages"].as_array_mut().unwrap().insert(0, first.clone());
            page
        }
        (_, None) => failure("channel_not_found"),
        _ => failure("unknown_method"),
    }
}
