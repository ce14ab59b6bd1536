//! The operations that a source gives to the adapter.

use std::time::Duration;

use async_trait::async_trait;
use futures::stream::BoxStream;
use mirage_types::{Metadata, Result, Stat, WalkItem};

use super::Upload;
use crate::{ByteStream, Expect, Found, Publication};

/// The names in one directory and what they stand for, in any order.
pub(crate) type Listing = BoxStream<'static, Result<(String, Stat)>>;

/// What a source does by itself.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Abilities {
    /// A read can start anywhere, and stop anywhere.
    pub(crate) ranges: bool,
    pub(crate) writes: bool,
    /// It checks a condition and makes the change as one step.
    pub(crate) conditions: bool,
    /// It shows a file's attributes, and takes changes to them.
    pub(crate) metadata: bool,
}

/// What a source knows about a file besides its bytes.
pub(crate) struct Description {
    pub(crate) version: Option<String>,
    pub(crate) metadata: Metadata,
    /// The [`Publication::id`] of the change that wrote it, if the source keeps that.
    #[cfg_attr(not(feature = "opendal"), allow(dead_code, reason = "only GCS and Azure keep it"))]
    pub(crate) change_id: Option<String>,
}

/// The bytes to read. Their end is less than 2^63.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub(crate) offset: u64,
    /// `None` for all the rest.
    pub(crate) length: Option<u64>,
}

impl Span {
    pub(crate) const ALL: Self = Self { offset: 0, length: None };

    /// The offsets that it covers in a file of this size, if that is known.
    pub(crate) fn within(self, size: Option<u64>) -> std::ops::Range<u64> {
        let offset = self.offset;
        let length = self.length.unwrap_or(u64::MAX);
        mirage_types::Range::Span { offset, length }.within(size.unwrap_or(u64::MAX))
    }
}

/// A file's metadata, and the bytes of that version.
pub(crate) type Reply = (Stat, ByteStream);

/// A source that does one thing to one key at a time. Keys have been checked.
///
/// A condition that does not hold is `ESTALE`. `EAGAIN` and `EHOSTUNREACH` are worth another try.
#[async_trait]
pub(crate) trait Files: Send + Sync + 'static {
    /// What [`Files::abilities`] gives, if that takes no request.
    fn known_abilities(&self) -> Option<Abilities>;

    async fn abilities(&self) -> Result<Abilities>;

    /// Fails unless the root is a directory that lets us in.
    async fn check(&self) -> Result<()>;

    /// Looks up a key other than the root.
    async fn lookup(&self, key: &str) -> Result<Found>;

    /// Lists a directory. Anything else has no entries, or is `ENOENT`.
    async fn list(&self, key: &str) -> Result<Listing>;

    /// A whole walk in one request, if the source has that. Its order and its paths are checked.
    async fn walk(
        &self,
        _key: &str,
        _max_depth: u32,
    ) -> Result<Option<BoxStream<'static, Result<WalkItem>>>> {
        Ok(None)
    }

    async fn read(&self, key: &str, span: Span) -> Result<Reply>;

    /// The attributes of a file. `None` if there is no such file, or the source keeps none.
    async fn describe(&self, _key: &str) -> Result<Option<Description>> {
        Ok(None)
    }

    /// Whether this file is the work of an attempt at the upload that may have arrived unanswered.
    async fn has_written(&self, upload: &Upload<'_>, current: &Stat) -> Result<bool> {
        upload.is_at_source(current).await
    }

    /// Makes a file appear whole, with the directories above it, and gives its version. It calls
    /// [`Upload::begin_commit`] before the step that makes the file show.
    async fn put(&self, upload: &Upload<'_>) -> Result<String>;

    async fn delete(&self, key: &str, expect: &Expect) -> Result<()>;

    async fn make_directory(&self, key: &str) -> Result<()>;

    /// Removes a directory if it is empty. Anything else stays, and that is a success.
    async fn remove_directory(&self, key: &str) -> Result<()>;

    /// Clears away what an attempt at this change has left, and says whether there was anything.
    async fn tidy(&self, _change: &Publication) -> Result<bool> {
        Ok(false)
    }

    /// As [`Files::tidy`], just after an upload was cut off, when the source may still be busy with it.
    async fn abandon(&self, change: &Publication) -> Result<bool> {
        self.tidy(change).await
    }

    /// Whether two contents can have this version, so that it must not key the cache.
    fn is_coarse(&self, _version: &str) -> bool {
        false
    }

    /// How much longer than usual a write of this size may be silent, for what it holds back.
    fn allowance(&self, _size: u64) -> Duration {
        Duration::ZERO
    }
}
