//! Listing a bucket.
//!
//! A walk is one flat listing of its prefix, a thousand keys a request whatever the tree's shape,
//! with the next page on its way while this one is read. With a limit on depth, a page that ends
//! below the limit is followed by a jump past that directory. With none, a long listing that meets
//! large directories lists those side by side.

use std::sync::Arc;

use async_stream::try_stream;
use aws_sdk_s3::{Client, types::EncodingType};
use futures::{TryStreamExt, stream::BoxStream};
use mirage_types::{Errno, Error, Kind, Result, Stat, WalkItem, path};
use percent_encoding::percent_decode_str;
use tokio::task::JoinSet;

use super::{
    bucket::Bucket,
    failure::{Attempt, Failure, Reason},
    fan::Fan,
};
use crate::{key_tree::Tree, progress::IdlePages, remote::REPLY_TIMEOUT, source::check_key};

/// How many pages in a row make a listing long.
const LONG: u32 = 3;

/// Keys relative to the directory, in order. A marker or a folded directory ends in a slash.
pub(super) type Entries = Vec<(String, Stat)>;

#[derive(Clone, Default)]
pub(super) struct Query {
    /// The key of the directory.
    pub(super) key: String,
    /// What the keys that are wanted start with. This and `after` are relative to the directory.
    pub(super) within: String,
    pub(super) after: Option<String>,
    /// Whether the store should fold each subdirectory into one entry.
    pub(super) shallow: bool,
    pub(super) limit: Option<i32>,
    pub(super) token: Option<Continuation>,
}

/// The store's token for the next page, and how far the pages before it have got.
#[derive(Clone, Default)]
pub(super) struct Continuation {
    token: String,
    furthest: Option<String>,
    idle: IdlePages,
}

pub(super) struct Page {
    pub(super) entries: Entries,
    pub(super) token: Option<Continuation>,
}

/// Whether any key lies below a directory, its marker included. `None` if the role may not list it.
pub(super) async fn has_entries(bucket: &Bucket, key: &str) -> Result<Option<bool>> {
    let mut query =
        Query { key: key.to_owned(), shallow: true, limit: Some(1), ..Query::default() };
    loop {
        let page = match try_fetch(bucket, &query).await {
            Err(Failure { reason: Reason::Denied, .. }) => return Ok(None),
            page => page?,
        };
        // A page may be empty and still not the last, where many keys were deleted.
        if !page.entries.is_empty() || page.token.is_none() {
            return Ok(Some(!page.entries.is_empty()));
        }
        query.token = page.token;
    }
}

pub(super) fn walk(
    bucket: Arc<Bucket>,
    key: String,
    max_depth: u32,
) -> BoxStream<'static, Result<WalkItem>> {
    Box::pin(try_stream! {
        check_key(&key)?;
        if max_depth == 0 {
            return;
        }
        let mut query = Query { key: key.clone(), shallow: max_depth == 1, ..Query::default() };
        let mut tree = Tree::new(max_depth);
        let directory = |below: &str| bucket.stat(&path::join(&key, below), Kind::Directory);
        let items = |entries: Entries, tree: &mut Tree| {
            let mut items = Vec::new();
            entries.into_iter().for_each(|(name, stat)| tree.add(&name, stat, directory, &mut items));
            items
        };
        let mut page = fetch(&bucket, &query).await?;
        let mut ahead = JoinSet::new();
        let mut pages = 0;
        // The last key from which the listing was begun anew.
        let mut jumped = None;
        loop {
            pages += 1;
            let is_long = max_depth == u32::MAX && page.token.is_some() && pages >= LONG;
            let fan = is_long.then(|| Fan::after(&page.entries)).flatten();
            if let Some(token) = page.token.filter(|_| fan.is_none()) {
                let jump = page.entries.last().and_then(|(last, _)| tree.end_of_excess(last));
                let jump = jump.filter(|_| !query.shallow);
                if jump.is_some() && jump <= jumped {
                    Err(went_back())?;
                }
                jumped = jumped.max(jump.clone());
                query.after = jump;
                query.token = query.after.is_none().then_some(token);
                let bucket = bucket.clone();
                let query = query.clone();
                ahead.spawn(crate::meter::carry(async move { fetch(&bucket, &query).await }));
            }
            for item in items(page.entries, &mut tree) {
                yield item;
            }
            if let Some(fan) = fan {
                if Some(&fan.last) <= jumped.as_ref() {
                    Err(went_back())?;
                }
                jumped = Some(fan.last.clone());
                query.after = Some(fan.last.clone());
                query.token = None;
                pages = 0;
                let mut listed = fan.list(bucket.clone(), key.clone());
                while let Some(entries) = listed.try_next().await? {
                    query.after = entries.last().map(|(last, _)| last.clone()).or(query.after);
                    for item in items(entries, &mut tree) {
                        yield item;
                    }
                }
                page = fetch(&bucket, &query).await?;
                continue;
            }
            let Some(next) = ahead.join_next().await else { break };
            page = next.map_err(|error| Errno::Io.because(error))??;
        }
    })
}

fn went_back() -> Error {
    Errno::Io.because("the store lists keys that it was asked to pass over")
}

pub(super) async fn fetch(bucket: &Bucket, query: &Query) -> Result<Page> {
    Ok(try_fetch(bucket, query).await?)
}

async fn try_fetch(bucket: &Bucket, query: &Query) -> Attempt<Page> {
    let prefix = bucket.below(&query.key);
    let request = |s3: Client| {
        s3.list_objects_v2()
            .bucket(&bucket.name)
            .prefix(format!("{prefix}{}", query.within))
            .set_delimiter(query.shallow.then(|| "/".to_owned()))
            .set_max_keys(query.limit)
            .set_continuation_token(query.token.as_ref().map(|next| next.token.clone()))
            .set_start_after(query.after.as_ref().map(|after| format!("{prefix}{after}")))
            // XML cannot carry every character that a key can.
            .encoding_type(EncodingType::Url)
            .send()
    };
    let listed = bucket.persist(REPLY_TIMEOUT, request).await?;
    let relative = |name: Option<&str>| {
        let name = match listed.encoding_type {
            Some(EncodingType::Url) => {
                percent_decode_str(&name?.replace('+', " ")).decode_utf8_lossy().into_owned()
            }
            _ => name?.to_owned(),
        };
        name.strip_prefix(&prefix).map(str::to_owned)
    };
    let objects = listed.contents().iter().filter_map(|object| {
        let name = relative(object.key())?;
        let key = path::join(&query.key, &name);
        Some((name, bucket.file(&key, object.size, object.last_modified, object.e_tag())))
    });
    let folded = listed.common_prefixes().iter();
    let folded = folded.filter_map(|folded| Some((relative(folded.prefix())?, Stat::default())));
    let mut entries: Vec<_> = objects.chain(folded).collect();
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    let token = listed.next_continuation_token.filter(|token| !token.is_empty());
    let mut next = query.token.clone().unwrap_or_default();
    if listed.is_truncated == Some(true) && token.as_ref().is_none_or(|it| *it == next.token) {
        return Err(Errno::Io
            .because("the store cut a listing short, with no way to go on")
            .into());
    }
    let Some(token) = token.filter(|_| listed.is_truncated != Some(false)) else {
        return Ok(Page { entries, token: None });
    };
    let last = entries.last().map(|(name, _)| name.clone());
    let has_advanced = if bucket.lists_in_order() { last > next.furthest } else { last.is_some() };
    next.idle.count(has_advanced)?;
    next.furthest = next.furthest.max(last);
    next.token = token;
    Ok(Page { entries, token: Some(next) })
}
