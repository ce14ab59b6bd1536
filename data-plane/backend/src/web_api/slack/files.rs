//! Slack's users, channels and days as files.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use async_stream::try_stream;
use async_trait::async_trait;
use bytes::Bytes;
use jiff::civil::Date;
use mirage_types::{Access, Errno, Result, Stat};
use serde_json::Value;
use tokio::{
    sync::{Mutex, OnceCell},
    time::Instant,
};

use super::web::{self, Web};
use crate::{
    ByteStream,
    layout::{Entries, Layout, directory, escape, unsized_file},
};

const USERS: &str = "users.jsonl";
const CHANNELS: &str = "channels";

/// How long a name is trusted to stand for the same channel. Slack finds one only by listing them all,
/// which must not happen for each file.
const NAMES_LAST: Duration = Duration::from_secs(60);

/// A day's messages arrive with the latest first, so they are held until all are there.
const LARGEST_DAY: usize = 128 << 20;

/// The ids of the channels, by the names of their directories.
struct Names {
    ids: BTreeMap<String, String>,
    asked: Instant,
    answered: Instant,
}

pub(crate) struct Slack {
    web: Web,
    /// Earlier days are left out.
    since: Date,
    is_bot: OnceCell<bool>,
    names: Mutex<Option<Arc<Names>>>,
}

fn line(value: &Value) -> Bytes {
    format!("{value}\n").into()
}

impl Slack {
    pub(crate) fn new(access: &Access) -> Result<Self> {
        let epoch = Date::constant(1970, 1, 1);
        let since: Date = match access.options.get("since") {
            Some(text) => {
                text.parse().map_err(|_| Errno::Invalid.because("since: expected YYYY-MM-DD"))?
            }
            None => epoch,
        };
        Ok(Self {
            web: Web::new(access)?,
            since: since.max(epoch),
            is_bot: OnceCell::new(),
            names: Mutex::default(),
        })
    }

    /// The channels that can be read. A recent answer will do if it has the one that is `wanted`.
    async fn names(&self, wanted: Option<&str>) -> Result<Arc<Names>> {
        let now = Instant::now();
        let mut known = self.names.lock().await;
        let will_do = |names: &&Arc<Names>| {
            let has_it = wanted.is_some_and(|name| names.ids.contains_key(name));
            names.asked > now || (has_it && names.answered.elapsed() < NAMES_LAST)
        };
        if let Some(names) = known.as_ref().filter(will_do) {
            return Ok(names.clone());
        }
        let asked = Instant::now();
        let is_bot = *self.is_bot.get_or_try_init(|| self.web.is_bot()).await?;
        let mut channels = self.web.channels().await?;
        // A person may read any public channel, and a bot only those that it is in.
        channels.retain(|channel| channel.is_member || !is_bot);
        let mut uses = HashMap::<&str, usize>::new();
        channels.iter().for_each(|channel| *uses.entry(&channel.name).or_default() += 1);
        let entry = |web::Channel { id, name, .. }: &web::Channel| match uses.get(name.as_str()) {
            Some(1) => (escape(name), id.clone()),
            _ => (escape(&format!("{name}~{id}")), id.clone()),
        };
        let ids = channels.iter().map(entry).collect();
        Ok(known.insert(Arc::new(Names { ids, asked, answered: Instant::now() })).clone())
    }

    async fn channel(&self, name: &str) -> Result<Option<String>> {
        Ok(self.names(Some(name)).await?.ids.get(name).cloned())
    }

    /// The channel and the day that a file would be of.
    async fn day(&self, channel: &str, file: &str) -> Result<Option<(String, Date)>> {
        let day = file.strip_suffix(".jsonl").and_then(|text| text.parse::<Date>().ok());
        match day.filter(|day| format!("{day}.jsonl") == file && *day >= self.since) {
            Some(day) if day.year() < 9999 => Ok(self.channel(channel).await?.map(|id| (id, day))),
            _ => Ok(None),
        }
    }

    fn users(self: Arc<Self>) -> ByteStream {
        Box::pin(try_stream! {
            let mut pages = self.web.users();
            while let Some(users) = pages.next().await? {
                yield users.iter().map(line).collect::<Vec<_>>().concat().into();
            }
        })
    }

    /// Each message of a day, followed by the replies to it. `None` if it has no message.
    async fn messages(self: Arc<Self>, channel: String, day: Date) -> Result<Option<ByteStream>> {
        let mut all = BTreeMap::new();
        let mut size = 0;
        let mut pages = self.web.messages(&channel, day);
        while let Some(page) = pages.next::<Value>().await? {
            for message in page {
                let replies = message.get("reply_count").and_then(Value::as_u64).unwrap_or(0);
                let thread = message.get("ts").and_then(Value::as_str).filter(|_| replies > 0);
                let text = line(&message);
                size += text.len();
                all.insert(web::moment(&message), (text, thread.map(str::to_owned)));
            }
            if size > LARGEST_DAY {
                return Err(Errno::FileTooLarge.because("the day has over 128 MiB of messages"));
            }
        }
        if all.is_empty() {
            return Ok(None);
        }
        Ok(Some(Box::pin(try_stream! {
            for (moment, (text, thread)) in all {
                yield text;
                let Some(thread) = thread else { continue };
                let mut pages = self.web.thread(&channel, &thread);
                // The thread may have been deleted since its first message was read.
                let gone = |error: mirage_types::Error| if error.is_absent() { Ok(None) } else { Err(error) };
                while let Some(page) = pages.next::<Value>().await.or_else(gone)? {
                    for reply in &page {
                        if web::moment(reply) != moment && !web::is_broadcast(reply) {
                            yield line(reply);
                        }
                    }
                }
            }
        })))
    }
}

#[async_trait]
impl Layout for Slack {
    async fn check(&self) -> Result<()> {
        self.web.is_bot().await.map(drop)
    }

    async fn stat(&self, names: &[&str]) -> Result<Option<Stat>> {
        Ok(match *names {
            [USERS] => Some(unsized_file()),
            [CHANNELS] => Some(directory()),
            [CHANNELS, channel] => self.channel(channel).await?.map(|_| directory()),
            [CHANNELS, channel, file] => match self.day(channel, file).await? {
                Some((id, day)) => self.web.has_messages(&id, day).await?.then(unsized_file),
                None => None,
            },
            _ => None,
        })
    }

    async fn list(&self, names: &[&str]) -> Result<Entries> {
        Ok(match *names {
            [] => vec![(CHANNELS.to_owned(), directory()), (USERS.to_owned(), unsized_file())],
            [CHANNELS] => {
                self.names(None).await?.ids.keys().map(|name| (name.clone(), directory())).collect()
            }
            [CHANNELS, channel] => {
                let Some(id) = self.channel(channel).await? else { return Ok(Vec::new()) };
                let days = self.web.days(&id, self.since).await?;
                days.into_iter().map(|day| (format!("{day}.jsonl"), unsized_file())).collect()
            }
            _ => Vec::new(),
        })
    }

    async fn open(
        self: Arc<Self>,
        names: &[&str],
        _: Option<&str>,
    ) -> Result<Option<(Stat, ByteStream)>> {
        let lines = match *names {
            [USERS] => Some(self.users()),
            [CHANNELS, channel, file] => match self.day(channel, file).await? {
                Some((id, day)) => self.messages(id, day).await?,
                None => None,
            },
            _ => None,
        };
        Ok(lines.map(|lines| (unsized_file(), lines)))
    }
}
