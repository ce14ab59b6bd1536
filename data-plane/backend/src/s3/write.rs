//! Making one change to an object, exactly once and only on its condition.
//!
//! Every write carries its condition. Stores differ in which conditions they honour (MinIO ignores
//! one on a delete, on a copy, and on a put to a missing key, and R2 documents none for a delete or
//! the end of an upload), so the object is also looked at just
//! before; there, a write by someone else between the two requests is lost. Only a small new file goes
//! without that look, since `If-None-Match` on a put is honoured everywhere.
//!
//! An object carries the id of the change that wrote it. After any failure the object is looked at
//! again, and if it has our id, only the reply was lost.
//!
//! S3 cannot change an attribute in place on a condition, so that is a copy of the object onto itself.

use std::{ops::Range, sync::Arc, time::Duration};

use aws_sdk_s3::{
    Client,
    operation::head_object::HeadObjectOutput,
    types::{MetadataDirective, TaggingDirective},
};
use bytes::{Bytes, BytesMut};
use futures::TryStreamExt;
use mirage_retry::{Backoff, Retry};
use mirage_types::{Errno, Metadata, Result};
use percent_encoding::utf8_percent_encode;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{
    attributes::{self, Headers},
    bucket::{Bucket, tag, version},
    failure::{Attempt, Reason},
    multipart::{self, Parts},
};
use crate::{
    Action, Content, Expect, Outcome, Publication,
    metadata::{self, Loss, Originals},
    remote::{ESCAPED, REPLY_TIMEOUT},
    source::changed,
};

/// The most that `CopyObject` takes.
const LARGEST_COPY: u64 = 5_000_000_000;

/// How much content all the uploads of this process may hold, in KiB. A body is held whole so that
/// it can be signed, and sent again.
const MEMORY_KIB: u32 = 48 << 10;
static MEMORY: Semaphore = Semaphore::const_new(MEMORY_KIB as usize);

pub(super) struct Write<'a> {
    pub(super) bucket: &'a Arc<Bucket>,
    pub(super) change: &'a Publication,
    originals: &'a Originals,
    /// Whether an attempt has been sent before. Until then, no object can be this change's work.
    may_have_arrived: bool,
}

/// An object that the store is to copy.
#[derive(Clone, Copy)]
struct CopySource<'a> {
    key: &'a str,
    version: &'a str,
    size: u64,
    /// Its attributes, if they have been read.
    attributes: Option<&'a Metadata>,
}

impl<'a> Write<'a> {
    pub(super) fn new(
        bucket: &'a Arc<Bucket>,
        originals: &'a Originals,
        change: &'a Publication,
    ) -> Self {
        Self { bucket, change, originals, may_have_arrived: change.repeated }
    }

    pub(super) async fn settle(mut self) -> Result<Outcome> {
        let Publication { action, expect, repeated, .. } = self.change;
        if *repeated {
            multipart::abort_all(self.bucket, &self.object()).await;
        }
        let is_small = matches!(action, Action::Put(content) if content.size() <= multipart::PART);
        let mut look = *repeated || *expect != Expect::Absent || !is_small;
        let mut backoff = Backoff::default();
        let mut was_refused = false;
        loop {
            let current = if look { self.look(was_refused).await? } else { None };
            if look && let Some(outcome) = self.verdict(current.as_ref()) {
                return Ok(outcome);
            }
            let failure = match self.send(current).await {
                Ok(tag) => return Ok(Outcome::Done(tag.as_deref().map(version))),
                Err(failure) => failure,
            };
            was_refused = failure.reason == Reason::Condition;
            let retry = match failure.reason {
                Reason::Retryable(retry) => retry,
                // The look will most likely tell why. If not, the object changed and changed back.
                Reason::Condition | Reason::Missing => Retry::Transient,
                _ => return Err(failure.error),
            };
            if !backoff.wait(retry).await {
                return Err(failure.error);
            }
            self.may_have_arrived = true;
            look = true;
        }
    }

    /// The object that is there now. A role that may not look can still make a new file, on its condition
    /// alone, unless that `was_refused`.
    pub(super) async fn look(&self, was_refused: bool) -> Result<Option<HeadObjectOutput>> {
        let is_new_file =
            self.change.expect == Expect::Absent && matches!(self.change.action, Action::Put(_));
        match self.bucket.headers(&self.change.key).await {
            Err(error) if is_new_file && error.errno() == Errno::AccessDenied => {
                if was_refused {
                    return Err(
                        error.about("an object of this name exists, and cannot be looked at")
                    );
                }
                Ok(None)
            }
            found => found,
        }
    }

    /// The outcome, if what the bucket holds settles it without a write.
    pub(super) fn verdict(&self, current: Option<&HeadObjectOutput>) -> Option<Outcome> {
        let theirs = current.map(|object| version(object.e_tag().unwrap_or_default()));
        let done = match self.change.action {
            Action::Delete => current.is_none(),
            _ => {
                self.may_have_arrived && current.and_then(attributes::change_id) == Some(&self.id())
            }
        };
        if done {
            return Some(Outcome::Done(theirs));
        }
        let sets_attributes = matches!(self.change.action, Action::SetAttributes);
        if !self.change.expect.allows(theirs.as_deref()) || (sets_attributes && theirs.is_none()) {
            return Some(Outcome::Conflict(theirs));
        }
        // A bucket keeps no modes and no times, so that leaves nothing to do.
        (sets_attributes && self.change.metadata.is_empty()).then_some(Outcome::Done(theirs))
    }

    /// Makes one attempt, and gives the new ETag.
    async fn send(&self, current: Option<HeadObjectOutput>) -> Attempt<Option<String>> {
        match &self.change.action {
            Action::Put(content) => {
                let original = self.original().await?;
                let attributes = self.attributes(original, current.as_ref()).await?;
                let sent = self.put(&**content, &self.headers_for(&attributes)?).await;
                sent.map_err(|failure| attributes::explain_denial(failure, &attributes))
            }
            Action::Copy { from, version, size } => {
                self.copy_from(from, version, *size, current.as_ref()).await
            }
            Action::SetAttributes => self.copy_onto_itself(&current.ok_or_else(changed)?).await,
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

    /// The attributes of the other object that this one takes them from, if that is still there.
    async fn original(&self) -> Result<Option<Metadata>> {
        let Some(key) = metadata::original(self.change) else { return Ok(None) };
        match self.originals.get(key) {
            Some(read_before) => read_before,
            None => attributes::find(self.bucket, key).await,
        }
    }

    /// The attributes that the new object is to have.
    async fn attributes(
        &self,
        original: Option<Metadata>,
        current: Option<&HeadObjectOutput>,
    ) -> Result<Metadata> {
        let key = &self.change.key;
        let replaced = match current {
            None => None,
            // A moved file takes neither its tags nor its ACL.
            Some(head) if original.is_some() => Some(attributes::from_headers(head)),
            Some(head) => Some(attributes::read(self.bucket, key, head).await?),
        };
        metadata::attributes_for(self.change, original, replaced).await
    }

    async fn put(&self, content: &dyn Content, headers: &Headers) -> Attempt<Option<String>> {
        let size = content.size();
        if size > multipart::PART {
            return multipart::upload(self, headers, size, Parts::Bytes(content, headers)).await;
        }
        let body = Body::load(content, 0..size).await?;
        let request = |s3: Client| {
            s3.put_object()
                .bucket(&self.bucket.name)
                .key(self.object())
                .set_if_match(self.if_match())
                .set_if_none_match(self.if_none_match())
                .set_content_md5(self.bucket.digest(&body.bytes, headers.has_lock()))
                .body(body.bytes.clone().into())
                .customize()
                .map_request(headers.adder())
                .send()
        };
        Ok(self.bucket.attempt(body.timeout(), request).await?.e_tag)
    }

    async fn copy_from(
        &self,
        from: &str,
        wanted: &str,
        size: u64,
        current: Option<&HeadObjectOutput>,
    ) -> Attempt<Option<String>> {
        crate::source::check_key(from)?;
        let head = self.bucket.headers(from).await?.ok_or_else(changed)?;
        if head.e_tag().map(version).as_deref() != Some(wanted) {
            return Err(changed().into());
        }
        let mut source = CopySource { key: from, version: wanted, size, attributes: None };
        let inherits_elsewhere = self.change.inherits.as_ref().is_some_and(|key| key != from);
        let original = if inherits_elsewhere {
            self.original().await?
        } else {
            Some(attributes::read(self.bucket, from, &head).await?)
        };
        if !inherits_elsewhere {
            source.attributes = original.as_ref();
        }
        let attributes = self.attributes(original.clone(), current).await?;
        self.copy(source, &attributes).await
    }

    async fn copy_onto_itself(&self, head: &HeadObjectOutput) -> Attempt<Option<String>> {
        let key = &self.change.key;
        let old = attributes::read(self.bucket, key, head).await?;
        let new = metadata::attributes_for(self.change, None, Some(old.clone())).await?;
        let source = CopySource {
            key,
            version: &version(head.e_tag().unwrap_or_default()),
            size: head.content_length.unwrap_or_default().unsigned_abs(),
            attributes: Some(&old),
        };
        self.copy(source, &new).await
    }

    async fn copy(&self, from: CopySource<'_>, attributes: &Metadata) -> Attempt<Option<String>> {
        let mut copied = self.send_copy(from, attributes).await;
        // To copy an object with its tags takes the right to read them.
        let is_denied = matches!(&copied, Err(failure) if failure.reason == Reason::Denied);
        if is_denied && self.bucket.loss == Loss::Accepted {
            copied = self.send_copy(CopySource { attributes: None, ..from }, attributes).await;
        }
        copied.map_err(|failure| attributes::explain_denial(failure, attributes))
    }

    async fn send_copy(
        &self,
        from: CopySource<'_>,
        attributes: &Metadata,
    ) -> Attempt<Option<String>> {
        let CopySource { key, version: wanted, size, .. } = from;
        let mut headers = self.headers_for(attributes)?;
        let object = self.bucket.object(key);
        let source = format!("{}/{}", self.bucket.name, utf8_percent_encode(&object, ESCAPED));
        if size > LARGEST_COPY {
            let parts = Parts::Copy { source: &source, tag: &tag(wanted) };
            return multipart::upload(self, &headers, size, parts).await;
        }
        // A copy keeps its source's tags by default, and a store without tags refuses the directive.
        let keeps_tags = from.attributes.is_some_and(|old| {
            old.with_prefix(Metadata::TAG).eq(attributes.with_prefix(Metadata::TAG))
        });
        let replaces_tags = !keeps_tags && !self.bucket.lacks.tags();
        if keeps_tags {
            headers = headers.without_tags();
        }
        let is_r2 = self.bucket.is_r2().await?;
        headers.add_copy_condition("if-match", self.if_match(), is_r2);
        headers.add_copy_condition("if-none-match", self.if_none_match(), is_r2);
        let request = |s3: Client| {
            s3.copy_object()
                // Adding our id replaces all of the source's headers, so they are given again.
                .metadata_directive(MetadataDirective::Replace)
                .set_tagging_directive(replaces_tags.then_some(TaggingDirective::Replace))
                .bucket(&self.bucket.name)
                .key(self.object())
                .copy_source(&source)
                .copy_source_if_match(tag(wanted))
                .customize()
                .map_request(headers.adder())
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

    fn headers_for(&self, attributes: &Metadata) -> Result<Headers> {
        let mut attributes = self.bucket.options.encrypted(attributes);
        attributes.insert(Metadata::CHANGE_ID, self.id());
        Headers::new(attributes)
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
