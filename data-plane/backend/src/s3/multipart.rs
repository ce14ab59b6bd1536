//! Writing a large object in parts.
//!
//! Parts that are never completed are invisible and are still paid for, so an upload is aborted when
//! it fails or is dropped. One that a dead process left is found by its key at the next attempt. A
//! listing of uploads does not say whose they are, so that also ends anyone else's to the same key.
//!
//! A part that is stored while its upload is aborted can outlive the abort: S3 documents that, and MinIO
//! then keeps the upload for good. So an abort first lets the parts that are on their way arrive.

use std::{ops::Range, sync::Arc, time::Duration};

use aws_sdk_s3::{
    Client,
    config::RequestChecksumCalculation,
    types::{CompletedMultipartUpload, CompletedPart},
};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use mirage_retry::Retry;
use mirage_types::Errno;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    attributes::Headers,
    bucket::{Bucket, tag},
    failure::{Attempt, Failure, Reason},
    write::{Body, Write, copy_timeout},
};
use crate::{Content, Outcome, remote::REPLY_TIMEOUT};

/// The size of a part, and the most that is sent in a single put.
pub(super) const PART: u64 = 8 << 20;

/// A copied part costs us no memory.
const COPIED_PART: u64 = 512 << 20;

const MAX_PARTS: u64 = 10_000;
const PARTS_IN_FLIGHT: usize = 6;

/// How long an abort waits for the parts that are on their way, before it cuts them off.
const PART_GRACE: Duration = Duration::from_secs(5);

/// Where the parts come from.
#[derive(Clone, Copy)]
pub(super) enum Parts<'a> {
    Bytes(&'a dyn Content, &'a Headers),
    Copy { source: &'a str, tag: &'a str },
}

/// A reply that does not say whether the write was made.
pub(super) fn unconfirmed() -> Failure {
    let error = Errno::Io.because("the store did not confirm the write");
    Failure { error, reason: Reason::Retryable(Retry::Transient) }
}

/// Makes one attempt at the whole object, and gives its ETag.
pub(super) async fn upload(
    write: &Write<'_>,
    headers: &Headers,
    size: u64,
    parts: Parts<'_>,
) -> Attempt<Option<String>> {
    // A task of its own: if this is dropped meanwhile, that still learns the id, and aborts.
    let starting = start(write.bucket.clone(), write.object(), headers.clone());
    let started = tokio::spawn(crate::meter::carry(starting)).await;
    let (upload, mut guard) = started.map_err(|error| Errno::Io.because(error))??;
    let sent = upload.send(write, size, parts).await;
    if sent.is_err() {
        upload.abort().await;
    }
    guard.0 = None;
    sent.map(Some)
}

async fn start(
    bucket: Arc<Bucket>,
    object: String,
    headers: Headers,
) -> Attempt<(Upload, AbortOnDrop)> {
    let request = |s3: Client| {
        let create = s3.create_multipart_upload().bucket(&bucket.name).key(&object);
        create.customize().map_request(headers.adder()).send()
    };
    let id = match bucket.attempt(REPLY_TIMEOUT, request).await {
        Ok(created) => created.upload_id.ok_or_else(unconfirmed)?,
        Err(failure) => {
            if matches!(failure.reason, Reason::Retryable(Retry::Transient | Retry::TimedOut)) {
                // It may have been started, under an id that we never heard.
                abort_all(&bucket, &object).await;
            }
            return Err(failure);
        }
    };
    let upload = Upload::new(bucket, object, id);
    Ok((upload.clone(), AbortOnDrop(Some(upload))))
}

/// Aborts every upload to an object. It is a matter of cost alone, so a failure is only logged.
pub(super) async fn abort_all(bucket: &Arc<Bucket>, object: &str) {
    // An upload that was just dropped is still waiting for its parts, and aborts itself.
    let _ = tokio::time::timeout(2 * PART_GRACE, bucket.dropped_uploads.wait()).await;
    // The exact key sorts first, and MinIO lists by no other prefix.
    let request =
        |s3: Client| s3.list_multipart_uploads().bucket(&bucket.name).prefix(object).send();
    match bucket.persist(REPLY_TIMEOUT, request).await {
        Ok(listed) => {
            for found in listed.uploads.unwrap_or_default() {
                if let (true, Some(id)) = (found.key() == Some(object), found.upload_id) {
                    Upload::new(bucket.clone(), object.to_owned(), id).abort().await;
                }
            }
        }
        Err(Failure { error, .. }) => tracing::warn!(object, %error, "cannot list old uploads"),
    }
}

/// Equal parts, as R2 requires, of at least `smallest` bytes.
fn split(size: u64, smallest: u64) -> impl Iterator<Item = (i32, Range<u64>)> {
    let part = smallest.max(size.div_ceil(MAX_PARTS));
    let count = size.div_ceil(part);
    let ranges = (0..count).map(move |index| index * part..size.min((index + 1) * part));
    // S3 numbers parts from 1.
    (1..).zip(ranges)
}

#[derive(Clone)]
struct Upload {
    bucket: Arc<Bucket>,
    object: String,
    id: String,
    /// The requests that store a part. They go on when the upload is dropped.
    part_requests: TaskTracker,
    /// Ends those requests.
    cut_off: CancellationToken,
}

/// A set of tasks whose `wait` returns whenever it is empty.
pub(super) fn task_set() -> TaskTracker {
    let tasks = TaskTracker::new();
    tasks.close();
    tasks
}

impl Upload {
    fn new(bucket: Arc<Bucket>, object: String, id: String) -> Self {
        Self { bucket, object, id, part_requests: task_set(), cut_off: CancellationToken::new() }
    }

    async fn send(&self, write: &Write<'_>, size: u64, parts: Parts<'_>) -> Attempt<String> {
        let smallest = if matches!(parts, Parts::Bytes(..)) { PART } else { COPIED_PART };
        let mut sent: Vec<_> = stream::iter(split(size, smallest))
            .map(|(number, range)| self.part(number, range, parts))
            .buffer_unordered(PARTS_IN_FLIGHT)
            .boxed()
            .try_collect()
            .await?;
        sent.sort_by_key(|part| part.part_number);
        // The first look is by now too old to stand in for a condition that the store ignores.
        let current = write.look(false).await?;
        match write.verdict(current.as_ref()) {
            None => {}
            Some(Outcome::Done(Some(version))) => {
                self.abort().await;
                return Ok(tag(&version));
            }
            Some(_) => {
                return Err(Failure { error: Errno::Stale.into(), reason: Reason::Condition });
            }
        }
        let list = CompletedMultipartUpload::builder().set_parts(Some(sent)).build();
        let request = |s3: Client| {
            s3.complete_multipart_upload()
                .bucket(&self.bucket.name)
                .key(&self.object)
                .upload_id(&self.id)
                .multipart_upload(list.clone())
                .set_if_match(write.if_match())
                .set_if_none_match(write.if_none_match())
                .send()
        };
        // Safe to repeat: once completed, the upload is gone, and the caller then finds our id.
        self.bucket.persist(copy_timeout(size), request).await?.e_tag.ok_or_else(unconfirmed)
    }

    async fn part(
        &self,
        number: i32,
        range: Range<u64>,
        parts: Parts<'_>,
    ) -> Attempt<CompletedPart> {
        let upload = self.clone();
        let request = match parts {
            Parts::Bytes(content, headers) => {
                let body = Body::load(content, range).await?;
                upload.put_part(number, body, headers.has_lock()).boxed()
            }
            Parts::Copy { source, tag } => {
                upload.copy_part(number, range, source.to_owned(), tag.to_owned()).boxed()
            }
        };
        let request = self.cut_off.clone().run_until_cancelled_owned(request);
        let Ok(Some(stored)) = self.part_requests.spawn(crate::meter::carry(request)).await else {
            return Err(unconfirmed());
        };
        let tag = stored.map_err(exhausted)?.ok_or_else(unconfirmed)?;
        Ok(CompletedPart::builder().part_number(number).e_tag(tag).build())
    }

    /// Sends one part, and gives its ETag.
    async fn put_part(self, number: i32, body: Body, has_lock: bool) -> Attempt<Option<String>> {
        let Self { bucket, object, id, .. } = &self;
        let request = |s3: Client| {
            let part = s3.upload_part().bucket(&bucket.name).key(object).upload_id(id);
            // The upload named no checksum, so a part must have none. Its signature covers it.
            let no_checksum = aws_sdk_s3::Config::builder()
                .request_checksum_calculation(RequestChecksumCalculation::WhenRequired);
            part.part_number(number)
                .set_content_md5(bucket.digest(&body.bytes, has_lock))
                .body(body.bytes.clone().into())
                .customize()
                .config_override(no_checksum)
                .send()
        };
        Ok(bucket.persist(body.timeout(), request).await?.e_tag)
    }

    /// Has the store copy one part from the object `source`, and gives the part's ETag.
    async fn copy_part(
        self,
        number: i32,
        range: Range<u64>,
        source: String,
        source_tag: String,
    ) -> Attempt<Option<String>> {
        let Self { bucket, object, id, .. } = &self;
        let request = |s3: Client| {
            let part = s3.upload_part_copy().bucket(&bucket.name).key(object).upload_id(id);
            part.part_number(number)
                .copy_source(&source)
                .copy_source_if_match(&source_tag)
                .copy_source_range(format!("bytes={}-{}", range.start, range.end - 1))
                .send()
        };
        let copied = bucket.persist(copy_timeout(range.end - range.start), request).await?;
        Ok(copied.copy_part_result.and_then(|result| result.e_tag))
    }

    async fn abort(&self) {
        let Self { bucket, object, id, .. } = self;
        let _ = tokio::time::timeout(PART_GRACE, self.part_requests.wait()).await;
        self.cut_off.cancel();
        let request = |s3: Client| {
            s3.abort_multipart_upload().bucket(&bucket.name).key(object).upload_id(id).send()
        };
        if let Err(Failure { error, reason }) = bucket.persist(REPLY_TIMEOUT, request).await
            && reason != Reason::Missing
        {
            tracing::warn!(object, %error, "cannot abort an upload");
        }
    }
}

/// A part that has used up its attempts does not earn the whole upload a new set.
fn exhausted(failure: Failure) -> Failure {
    match failure.reason {
        Reason::Retryable(_) => failure.error.into(),
        _ => failure,
    }
}

struct AbortOnDrop(Option<Upload>);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        if let (Some(upload), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current())
        {
            let dropped_uploads = upload.bucket.dropped_uploads.clone();
            let aborting = crate::meter::carry(async move { upload.abort().await });
            dropped_uploads.spawn_on(aborting, &runtime);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_cover_the_object_within_the_limit() {
        for size in [PART + 1, 3 * PART, 5 << 40] {
            let parts: Vec<_> = split(size, PART).map(|(_, range)| range).collect();
            assert!(parts.len() as u64 <= MAX_PARTS);
            assert!(parts.windows(2).all(|pair| pair[0].end == pair[1].start));
            assert_eq!((parts[0].start, parts[parts.len() - 1].end), (0, size));
        }
    }
}
