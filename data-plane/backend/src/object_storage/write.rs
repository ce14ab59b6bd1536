//! Making one change to an object, exactly once and only on its condition.
//!
//! Every write carries its condition. Stores differ in which conditions they honour (MinIO ignores
//! one on a delete, on a copy, and on a put to a missing key), so the object is also looked at just
//! before; there, a write by someone else between the two requests is lost. Only a small new file goes
//! without that look, since `If-None-Match` on a put is honoured everywhere.
//!
//! An object carries the id of the change that wrote it. After any failure the object is looked at
//! again, and if it has our id, only the reply was lost.

use std::{collections::HashMap, ops::Range, sync::Arc, time::Duration};

use aws_sdk_s3::{Client, operation::head_object::HeadObjectOutput, types::MetadataDirective};
use bytes::{Bytes, BytesMut};
use futures::TryStreamExt;
use mirage_types::{Errno, Result};
use percent_encoding::utf8_percent_encode;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{
    bucket::{Bucket, tag, version},
    failure::{Attempt, Reason},
    multipart::{self, Parts},
};
use crate::{
    Action, Content, Expect, Outcome, Publication,
    backoff::{Backoff, Setback},
    remote::{ESCAPED, REPLY_TIMEOUT},
    source::changed,
};

/// The metadata that holds [`Publication::id`].
const ID: &str = "mirage-change";

/// The most that `CopyObject` takes.
const LARGEST_COPY: u64 = 5_000_000_000;

/// How much content all the uploads of this process may hold, in KiB. A body is held whole so that
/// it can be signed, and sent again.
const MEMORY_KIB: u32 = 48 << 10;
static MEMORY: Semaphore = Semaphore::const_new(MEMORY_KIB as usize);

/// Sets what an object keeps of its predecessor's headers. The SDK's builders share no trait.
macro_rules! with_headers {
    ($request:expr, $headers:expr) => {
        $request
            .set_content_type($headers.content_type.clone())
            .set_content_encoding($headers.content_encoding.clone())
            .set_content_language($headers.content_language.clone())
            .set_content_disposition($headers.content_disposition.clone())
            .set_cache_control($headers.cache_control.clone())
            .set_metadata($headers.metadata.clone())
    };
}
pub(super) use with_headers;

pub(super) struct Write<'a> {
    pub(super) bucket: &'a Arc<Bucket>,
    pub(super) change: &'a Publication,
}

impl Write<'_> {
    pub(super) async fn settle(&self) -> Result<Outcome> {
        let Publication { key, action, expect, repeated, .. } = self.change;
        if *repeated {
            multipart::abort_all(self.bucket, &self.object()).await;
        }
        let is_small = matches!(action, Action::Put(content) if content.size() <= multipart::PART);
        let mut look = *repeated || *expect != Expect::Absent || !is_small;
        let mut backoff = Backoff::default();
        loop {
            let current = if look { self.bucket.headers(key).await? } else { None };
            if look && let Some(outcome) = self.verdict(current.as_ref()) {
                return Ok(outcome);
            }
            let failure = match self.send(current).await {
                Ok(tag) => return Ok(Outcome::Done(tag.as_deref().map(version))),
                Err(failure) => failure,
            };
            let setback = match failure.reason {
                Reason::Passing(setback) => setback,
                // The look will most likely tell why. If not, the object changed and changed back.
                Reason::Condition | Reason::Missing => Setback::Hiccup,
                _ => return Err(failure.error),
            };
            if !backoff.wait(setback).await {
                return Err(failure.error);
            }
            look = true;
        }
    }

    /// The outcome, if what the bucket holds settles it without a write.
    pub(super) fn verdict(&self, current: Option<&HeadObjectOutput>) -> Option<Outcome> {
        let theirs = current.map(|object| version(object.e_tag().unwrap_or_default()));
        let done = match self.change.action {
            Action::Delete => current.is_none(),
            _ => current.and_then(|object| object.metadata()?.get(ID)) == Some(&self.id()),
        };
        if done {
            return Some(Outcome::Done(theirs));
        }
        (!self.change.expect.allows(theirs.as_deref())).then_some(Outcome::Conflict(theirs))
    }

    /// Makes one attempt, and gives the new ETag.
    async fn send(&self, current: Option<HeadObjectOutput>) -> Attempt<Option<String>> {
        match &self.change.action {
            Action::Put(content) => {
                let mut headers = current.unwrap_or_else(|| HeadObjectOutput::builder().build());
                // Its type still holds, but these may describe the old bytes.
                headers.content_encoding = None;
                headers.metadata = Some(HashMap::from([(ID.to_owned(), self.id())]));
                self.put(&**content, &headers).await
            }
            Action::Copy { from, version, size } => self.copy(from, version, *size).await,
            Action::Delete => {
                let request = |s3: Client| {
                    let delete = s3.delete_object().bucket(&self.bucket.name).key(self.object());
                    delete.set_if_match(self.if_match()).send()
                };
                self.bucket.attempt(REPLY_TIMEOUT, request).await.map(|_| None)
            }
            _ => Err(Errno::Unsupported.because("a bucket cannot hold a symbolic link").into()),
        }
    }

    async fn put(
        &self,
        content: &dyn Content,
        headers: &HeadObjectOutput,
    ) -> Attempt<Option<String>> {
        let size = content.size();
        if size > multipart::PART {
            return multipart::upload(self, headers, size, Parts::Bytes(content)).await;
        }
        let body = Body::load(content, 0..size).await?;
        let request = |s3: Client| {
            with_headers!(s3.put_object(), headers)
                .bucket(&self.bucket.name)
                .key(self.object())
                .set_if_match(self.if_match())
                .set_if_none_match(self.if_none_match())
                .body(body.bytes.clone().into())
                .send()
        };
        Ok(self.bucket.attempt(body.timeout(), request).await?.e_tag)
    }

    async fn copy(&self, from: &str, wanted: &str, size: u64) -> Attempt<Option<String>> {
        crate::source::check_key(from)?;
        // Adding our id replaces all of the original's headers, so they are fetched and given again.
        let original = self.bucket.headers(from).await?;
        let mut headers = original
            .filter(|original| original.e_tag().map(version).as_deref() == Some(wanted))
            .ok_or_else(changed)?;
        headers.metadata.get_or_insert_default().insert(ID.to_owned(), self.id());
        let object = self.bucket.object(from);
        let source = format!("{}/{}", self.bucket.name, utf8_percent_encode(&object, ESCAPED));
        if size > LARGEST_COPY {
            let parts = Parts::Copy { source: &source, tag: &tag(wanted) };
            return multipart::upload(self, &headers, size, parts).await;
        }
        let request = |s3: Client| {
            with_headers!(s3.copy_object(), headers)
                .metadata_directive(MetadataDirective::Replace)
                .bucket(&self.bucket.name)
                .key(self.object())
                .copy_source(&source)
                .copy_source_if_match(tag(wanted))
                .set_if_match(self.if_match())
                .set_if_none_match(self.if_none_match())
                .send()
        };
        let copied = self.bucket.attempt(copy_timeout(size), request).await?;
        // The 200 is sent before the copy is made, so a reply that breaks off can look like success.
        let tag = copied.copy_object_result.and_then(|result| result.e_tag);
        tag.map(Some).ok_or_else(multipart::unconfirmed)
    }

    pub(super) fn object(&self) -> String {
        self.bucket.object(&self.change.key)
    }

    /// The change's id, in characters that a header can carry.
    fn id(&self) -> String {
        utf8_percent_encode(&self.change.id, ESCAPED).to_string()
    }

    pub(super) fn if_match(&self) -> Option<String> {
        match &self.change.expect {
            Expect::Version(version) => Some(tag(version)),
            Expect::Absent | Expect::Anything => None,
        }
    }

    pub(super) fn if_none_match(&self) -> Option<String> {
        (self.change.expect == Expect::Absent).then(|| "*".to_owned())
    }
}

/// The body of a request, and its share of the memory for uploads.
pub(super) struct Body {
    pub(super) bytes: Bytes,
    _share: SemaphorePermit<'static>,
}

impl Body {
    pub(super) async fn load(content: &dyn Content, range: Range<u64>) -> Result<Self> {
        let length = range.end - range.start;
        let kib = length.div_ceil(1024).min(MEMORY_KIB.into()) as u32;
        let share = MEMORY.acquire_many(kib).await.map_err(|error| Errno::Io.because(error))?;
        let mut bytes = BytesMut::with_capacity(length as usize);
        let mut chunks = content.read(range);
        while let Some(chunk) = chunks.try_next().await? {
            bytes.extend_from_slice(&chunk);
        }
        if bytes.len() as u64 != length {
            return Err(Errno::Io.because("the staged content is not of its stated length"));
        }
        Ok(Self { bytes: bytes.freeze(), _share: share })
    }

    /// Long enough for a slow link that many uploads share: 16 KiB a second each.
    pub(super) fn timeout(&self) -> Duration {
        REPLY_TIMEOUT + Duration::from_secs(self.bytes.len() as u64 >> 14)
    }
}

/// A copy or a completion moves its bytes inside the store before it answers: 1 MiB a second at worst.
pub(super) fn copy_timeout(size: u64) -> Duration {
    REPLY_TIMEOUT + Duration::from_secs(size >> 20)
}
