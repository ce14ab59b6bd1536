//! One attempt at writing a file.

use std::sync::{Arc, OnceLock};

use async_stream::try_stream;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use mirage_proto::MAX_CHUNK;
use mirage_types::{Errno, Error, Result, Stat};
use tokio::sync::Notify;

use super::{
    Plain,
    patience::{guarded, silence},
};
use crate::{Backend, ByteStream, Content, Expect, Found, Publication, source::changed};

/// What [`Files::put`](super::Files::put) is given.
pub(crate) struct Upload<'a> {
    source: &'a Plain,
    pub(crate) change: &'a Publication,
    /// What had the key a moment ago.
    pub(crate) current: Option<&'a Stat>,
    content: Arc<dyn Content>,
    progress: Arc<Notify>,
    damage: Arc<OnceLock<Error>>,
}

/// Why an attempt failed.
pub(super) enum Failure {
    /// The staged content could not be read.
    Content(Error),
    Source(Error),
}

impl<'a> Upload<'a> {
    pub(super) fn new(
        source: &'a Plain,
        change: &'a Publication,
        current: Option<&'a Stat>,
        content: Arc<dyn Content>,
    ) -> Self {
        Self { source, change, current, content, progress: Arc::default(), damage: Arc::default() }
    }

    pub(crate) fn size(&self) -> u64 {
        self.content.size()
    }

    /// Exactly [`Upload::size`] bytes in pieces that fit a message, or else an error. To take a
    /// piece is a sign of life.
    pub(crate) fn chunks(&self) -> ByteStream {
        let (mut left, mut content) = (self.size(), self.content.read(0..self.size()));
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
        let (progress, damage) = (self.progress.clone(), self.damage.clone());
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
        let (key, version) = (&self.change.key, stat.version.as_deref());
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
            sent = guarded(self.source.files.put(self)) => sent,
            () = stalled => Err(silence(limit)),
        };
        match self.damage.get() {
            Some(error) => Err(Failure::Content(error.clone())),
            None => sent.map_err(Failure::Source),
        }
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
