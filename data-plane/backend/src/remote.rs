//! Ranged reads over HTTP, for buckets and web servers alike.
//!
//! Nothing is taken on trust. The version of each reply is compared here, since some servers ignore
//! `If-Match`; bytes outside the range are dropped, since some ignore `Range`; and a body that ends
//! early is taken up again at its offset, in the same version.

use std::{
    collections::VecDeque,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
    time::Duration,
};

use async_stream::try_stream;
use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use mirage_retry::{Backoff, Retry};
use mirage_types::{Errno, Error, Range, Result, Stat};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};

use crate::{
    ByteStream,
    progress::nonempty,
    source::{changed, check_key},
};

/// How long to wait for a connection.
pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);

/// How long to wait for a reply, or for more of its body.
pub(crate) const REPLY_TIMEOUT: Duration = Duration::from_secs(20);

/// What must be escaped when a key becomes the path of a URL.
pub(crate) const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// The answer to a `GET`.
pub(crate) struct Reply {
    /// The whole file's metadata.
    stat: Stat,
    /// Where the body starts, if the server honoured the range.
    start: Option<u64>,
    body: ByteStream,
}

impl Reply {
    /// `stat` has the length of the body as its size, which `Content-Range` corrects.
    pub(crate) fn new(
        mut stat: Stat,
        content_range: Option<&str>,
        body: ByteStream,
    ) -> Result<Self> {
        let body = nonempty(body).boxed();
        let Some(header) = content_range else { return Ok(Self { stat, start: None, body }) };
        let parsed = header.strip_prefix("bytes ").and_then(|rest| {
            let (span, size) = rest.split_once('/')?;
            Some((span.split_once('-')?.0.parse().ok()?, size.parse().ok()))
        });
        let (start, size) = parsed.ok_or_else(wrong_range)?;
        stat.size = size;
        Ok(Self { stat, start: Some(start), body })
    }
}

/// A server that answers `HEAD` and `GET`. A missing file is `ENOENT`.
#[async_trait]
pub(crate) trait Server: Send + Sync + 'static {
    async fn head(&self, key: &str) -> Result<Stat>;

    /// `None` if the range lies past the end. `version` may be ignored.
    async fn get(
        &self,
        key: &str,
        range: Option<String>,
        version: Option<&str>,
    ) -> Result<Option<Reply>>;
}

/// An inode number for a file that has only a name.
pub(crate) fn identity(source: &str, key: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    (source, key).hash(&mut hasher);
    hasher.finish()
}

/// The messages of an error and of its causes, outermost first.
pub(crate) fn causes(error: &dyn std::error::Error) -> Vec<String> {
    let mut messages = vec![error.to_string()];
    let below = std::iter::successors(error.source(), |cause| cause.source());
    messages.extend(below.map(ToString::to_string));
    messages
}

/// The innermost cause of an error, on one line.
pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    causes(error).pop().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A server's own words, on one short line.
pub(crate) fn one_line(text: &str) -> String {
    text.trim().chars().take(300).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// Implements [`Backend::read`](crate::Backend::read).
pub(crate) async fn read(
    server: Arc<dyn Server>,
    key: &str,
    range: Range,
    version: Option<&str>,
) -> Result<(Stat, ByteStream)> {
    check_key(key)?;
    if key.is_empty() {
        return Err(Errno::IsADirectory.into());
    }
    let reply = request(&*server, key, range, version).await?;
    let stat = reply.stat.clone();
    let fetch = |wanted, reply| resuming(server, key.to_owned(), wanted, reply);
    let body = match (range, stat.size, reply.start) {
        (_, Some(size), _) => fetch(range.within(size), reply),
        (Range::Last(_), None, Some(start)) => fetch(start..u64::MAX, reply),
        (Range::Last(length), None, None) => last(fetch(0..u64::MAX, reply), length),
        (_, None, _) => fetch(range.within(u64::MAX), reply),
    };
    Ok((stat, body))
}

async fn request(
    server: &dyn Server,
    key: &str,
    range: Range,
    version: Option<&str>,
) -> Result<Reply> {
    let reply = async {
        if !matches!(range, Range::Last(0) | Range::Span { length: 0, .. })
            && let Some(reply) = server.get(key, header(range), version).await?
        {
            return Ok(reply);
        }
        let stat = server.head(key).await?;
        if stat.size.is_some_and(|size| !range.within(size).is_empty()) {
            // It has grown since the range was refused.
            return server.get(key, header(range), version).await?.ok_or_else(changed);
        }
        Ok::<_, Error>(Reply { stat, start: None, body: Box::pin(stream::empty()) })
    };
    match (reply.await, version) {
        (Ok(reply), Some(_)) if reply.stat.version.as_deref() != version => Err(changed()),
        (Err(error), Some(_)) if error.is_absent() => Err(changed()),
        (reply, _) => reply,
    }
}

fn header(range: Range) -> Option<String> {
    // Servers read these as signed numbers.
    let clamp = |number: u64| number.min(i64::MAX.unsigned_abs() - 1);
    Some(match range {
        Range::From(0) => return None,
        Range::From(offset) => format!("bytes={}-", clamp(offset)),
        Range::Span { offset, length } => {
            let last = offset.saturating_add(length.saturating_sub(1));
            format!("bytes={}-{}", clamp(offset), clamp(last))
        }
        Range::Last(length) => format!("bytes=-{}", clamp(length)),
    })
}

fn wrong_range() -> Error {
    Errno::Io.because("the server sent a range that was not asked for")
}

/// The `wanted` bytes of a file, from `reply` and as many more requests as it takes.
fn resuming(
    server: Arc<dyn Server>,
    key: String,
    mut wanted: std::ops::Range<u64>,
    mut reply: Reply,
) -> ByteStream {
    Box::pin(try_stream! {
        let Stat { size, version, .. } = reply.stat.clone();
        let mut position = reply.start.unwrap_or(0);
        let mut backoff = Backoff::default();
        while !wanted.is_empty() {
            let skip = wanted.start.checked_sub(position).ok_or_else(wrong_range)?;
            let (error, retry) = match tokio::time::timeout(REPLY_TIMEOUT, reply.body.next()).await {
                Ok(Some(Ok(chunk))) => {
                    let within = |offset: u64| offset.min(chunk.len() as u64) as usize;
                    let part = chunk.slice(within(skip)..within(wanted.end - position));
                    position += chunk.len() as u64;
                    if !part.is_empty() {
                        wanted.start += part.len() as u64;
                        backoff = Backoff::default();
                        yield part;
                    }
                    continue;
                }
                Ok(None) if size.is_none() => break,
                Ok(None) => (Errno::Io.because("the reply ended early"), Retry::Transient),
                Ok(Some(Err(error))) => (error.about("the reply broke off"), Retry::Transient),
                Err(_) => (Errno::TimedOut.because("the reply stalled"), Retry::TimedOut),
            };
            // Without a version, the rest might come from other content.
            if version.is_none() || !backoff.wait(retry).await {
                Err(error)?;
            }
            let rest = Range::Span { offset: wanted.start, length: wanted.end - wanted.start };
            reply = request(&*server, &key, rest, version.as_deref()).await?;
            position = reply.start.unwrap_or(0);
        }
    })
}

/// A range of a file that can only be read from its start. Reading stops at the end of the range.
pub(crate) fn part(mut all: ByteStream, range: Range) -> ByteStream {
    let wanted = match range {
        Range::ALL => return all,
        Range::Last(length) => return last(all, length),
        _ => range.within(u64::MAX),
    };
    Box::pin(try_stream! {
        let mut position = 0;
        while position < wanted.end {
            let Some(chunk) = all.try_next().await? else { break };
            let index = |offset: u64| offset.saturating_sub(position).min(chunk.len() as u64) as usize;
            let piece = chunk.slice(index(wanted.start)..index(wanted.end));
            position += chunk.len() as u64;
            if !piece.is_empty() {
                yield piece;
            }
        }
    })
}

/// The last `length` bytes of a stream whose size is not known.
pub(crate) fn last(mut body: ByteStream, length: u64) -> ByteStream {
    Box::pin(try_stream! {
        let mut kept = VecDeque::<Bytes>::new();
        let mut size = 0;
        while let Some(chunk) = body.try_next().await? {
            size += chunk.len() as u64;
            kept.push_back(chunk);
            while size > length && let Some(oldest) = kept.pop_front() {
                let excess = (size - length).min(oldest.len() as u64);
                size -= excess;
                if excess < oldest.len() as u64 {
                    kept.push_front(oldest.slice(excess as usize..));
                }
            }
        }
        for chunk in kept {
            yield chunk;
        }
    })
}
