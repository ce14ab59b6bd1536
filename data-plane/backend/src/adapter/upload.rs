//! One attempt at writing a file.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use async_stream::try_stream;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use mirage_proto::MAX_CHUNK;
use mirage_types::{Errno, Error, Metadata, Result, Stat};
use tokio::sync::Notify;

use super::{
    Adapter,
    attempts::{catch_panic, timed_out, with_retries},
};
use crate::{
    Backend, ByteStream, Content, Expect, Found, Publication,
    metadata::{self, Originals},
    source::changed,
};

/// What [`Files::put`](super::Files::put) is given.
pub(crate) struct Upload<'a> {
    source: &'a Adapter,
    originals: &'a Originals,
    pub(crate) change: &'a Publication,
    /// What had the key a moment ago.
    pub(crate) current: Option<&'a Stat>,
    content: Arc<dyn Content>,
    progress: Arc<Notify>,
    damage: Arc<OnceLock<Error>>,
    has_begun_commit: AtomicBool,
}

/// Why an attempt failed.
pub(super) enum Failure {
    /// The staged content could not be read.
    Content(Error),
    Source(Error),
}

impl<'a> Upload<'a> {
    pub(super) fn new(
        source: &'a Adapter,
        originals: &'a Originals,
        change: &'a Publication,
        current: Option<&'a Stat>,
        content: Arc<dyn Content>,
    ) -> Self {
        Self {
            source,
            originals,
            change,
            current,
            content,
            progress: Arc::default(),
            damage: Arc::default(),
            has_begun_commit: AtomicBool::new(false),
        }
    }

    pub(crate) fn size(&self) -> u64 {
        self.content.size()
    }

    /// The attributes of the file that the content was moved from, if there is one.
    pub(crate) async fn original(&self) -> Result<Option<Metadata>> {
        let Some(key) = metadata::original(self.change) else { return Ok(None) };
        match self.originals.get(key) {
            Some(read_before) => read_before,
            None => self.source.attributes(key).await,
        }
    }

    /// Asks the source a question that is safe to repeat, within its time limit.
    pub(crate) async fn ask<T, F>(&self, request: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        with_retries(self.source.timeout, request).await
    }

    /// Says that the next step makes the file show. An attempt that fails before it has not arrived.
    pub(crate) fn begin_commit(&self) {
        self.has_begun_commit.store(true, Relaxed);
    }

    pub(super) fn has_begun_commit(&self) -> bool {
        self.has_begun_commit.load(Relaxed)
    }

    /// Exactly [`Upload::size`] bytes in pieces that fit a message, or else an error. To take a
    /// piece is a sign of life.
    pub(crate) fn chunks(&self) -> ByteStream {
        let mut left = self.size();
        let mut content = self.content.read(0..self.size());
        let misstated = || Errno::Io.because("the staged content is not of its stated length");
        let pieces: ByteStream = Box::pin(try_stream! {
            while let Some(mut chunk) = content.try_next().await? {
                left = left.checked_sub(chunk.len() as u64).ok_or_else(misstated)?;
                while !chunk.is_empty() {
                    yield chunk.split_to(chunk.len().min(MAX_CHUNK));
                }
            }
            if left > 0 {
                Err(misstated())?;
            }
        });
        let progress = self.progress.clone();
        let damage = self.damage.clone();
        let note = move |piece: &Result<Bytes>| match piece {
            Ok(_) => progress.notify_one(),
            Err(error) => drop(damage.set(error.clone())),
        };
        pieces.inspect(note).boxed()
    }

    /// Fails unless the condition still holds. A source that has no conditions calls this once the
    /// bytes are there, just before it lets them show.
    pub(crate) async fn confirm(&self) -> Result<()> {
        self.progress.notify_one();
        if self.change.expect == Expect::Anything {
            return Ok(());
        }
        let holds = match self.source.lookup(&self.change.key).await? {
            Found::Nothing => self.change.expect.allows(None),
            Found::At(Stat { version: Some(now), .. }) => self.change.expect.allows(Some(&now)),
            _ => false,
        };
        self.progress.notify_one();
        if holds { Ok(()) } else { Err(changed()) }
    }

    /// Whether the source's file, in this version, has exactly the bytes of this upload.
    pub(crate) async fn is_at_source(&self, stat: &Stat) -> Result<bool> {
        if !stat.is_file() || stat.size.is_some_and(|size| size != self.size()) {
            return Ok(false);
        }
        let key = &self.change.key;
        let version = stat.version.as_deref();
        let compared = async {
            let (_, theirs) = self.source.read(key, mirage_types::Range::ALL, version).await?;
            are_equal(self.chunks(), theirs).await
        };
        match compared.await {
            Err(error) if error.errno() == Errno::Stale => Ok(false),
            equal => equal,
        }
    }

    /// Makes the attempt, for as long as it shows signs of life, and gives the new version.
    pub(super) async fn send(&self) -> Result<String, Failure> {
        let limit = self.source.timeout + self.source.files.allowance(self.size());
        let stalled =
            async { while tokio::time::timeout(limit, self.progress.notified()).await.is_ok() {} };
        let sent = tokio::select! {
            sent = catch_panic(self.source.files.put(self)) => sent,
            () = stalled => Err(timed_out(limit)),
        };
        match self.damage.get() {
            Some(error) => Err(Failure::Content(error.clone())),
            None => sent.map_err(Failure::Source),
        }
    }
}

/// A version of a source's file, as the content for writing it again with other attributes.
pub(super) struct SameContent {
    pub(super) source: Adapter,
    pub(super) key: String,
    pub(super) stat: Stat,
}

impl Content for SameContent {
    fn size(&self) -> u64 {
        self.stat.size.unwrap_or_default()
    }

    fn read(&self, range: std::ops::Range<u64>) -> ByteStream {
        let source = self.source.clone();
        let key = self.key.clone();
        let version = self.stat.version.clone();
        let span =
            mirage_types::Range::Span { offset: range.start, length: range.end - range.start };
        let opened = async move { source.read(&key, span, version.as_deref()).await };
        futures::stream::once(opened).map_ok(|(_, bytes)| bytes).try_flatten().boxed()
    }
}

/// Whether two streams have the same bytes.
async fn are_equal(mut left: ByteStream, mut right: ByteStream) -> Result<bool> {
    let mut ahead = Bytes::new();
    while let Some(mut chunk) = left.try_next().await? {
        while !chunk.is_empty() {
            if ahead.is_empty() {
                let Some(more) = right.try_next().await? else { return Ok(false) };
                ahead = more;
            }
            let length = chunk.len().min(ahead.len());
            if chunk.split_to(length) != ahead.split_to(length) {
                return Ok(false);
            }
        }
    }
    Ok(ahead.is_empty() && right.try_all(|rest| std::future::ready(rest.is_empty())).await?)
}
