//! Writing a large object in parts.
//!
//! Parts that are never completed are invisible and are still paid for, so an upload is aborted when
//! it fails or is dropped. One that a dead process left is found by its key at the next attempt. A
//! listing of uploads does not say whose they are, so that also ends anyone else's to the same key.

use std::{ops::Range, sync::Arc};

use aws_sdk_s3::{
    Client,
    types::{CompletedMultipartUpload, CompletedPart},
};
use futures::{StreamExt, TryStreamExt, stream};
use mirage_retry::Retry;
use mirage_types::Errno;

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
    let upload = Upload { bucket, object, id };
    Ok((upload.clone(), AbortOnDrop(Some(upload))))
}

/// Aborts every upload to an object. It is a matter of cost alone, so a failure is only logged.
pub(super) async fn abort_all(bucket: &Arc<Bucket>, object: &str) {
    // The exact key sorts first, and MinIO lists by no other prefix.
    let request =
        |s3: Client| s3.list_multipart_uploads().bucket(&bucket.name).prefix(object).send();
    match bucket.persist(REPLY_TIMEOUT, request).await {
        Ok(listed) => {
            for found in listed.uploads.unwrap_or_default() {
                if let (true, Some(id)) = (found.key() == Some(object), found.upload_id) {
                    Upload { bucket: bucket.clone(), object: object.to_owned(), id }.abort().await;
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
}

impl Upload {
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
        let Self { bucket, object, id } = self;
        let tag = match parts {
            Parts::Bytes(content, headers) => {
                let body = Body::load(content, range).await?;
                let request = |s3: Client| {
                    let part = s3.upload_part().bucket(&bucket.name).key(object).upload_id(id);
                    // The upload named no checksum, so a part must have none. Its signature covers it.
                    part.part_number(number)
                        .set_content_md5(bucket.digest(&body.bytes, headers.has_lock()))
                        .body(body.bytes.clone().into())
                        .customize()
                        .config_override(
                            aws_sdk_s3::Config::builder().request_checksum_calculation(
                                aws_sdk_s3::config::RequestChecksumCalculation::WhenRequired,
                            ),
                        )
                        .send()
                };
                bucket.persist(body.timeout(), request).await.map_err(exhausted)?.e_tag
            }
            Parts::Copy { source, tag } => {
                let request = |s3: Client| {
                    let part = s3.upload_part_copy().bucket(&bucket.name).key(object).upload_id(id);
                    part.part_number(number)
                        .copy_source(source)
                        .copy_source_if_match(tag)
                        .copy_source_range(format!("bytes={}-{}", range.start, range.end - 1))
                        .send()
                };
                let copied = bucket.persist(copy_timeout(range.end - range.start), request).await;
                copied.map_err(exhausted)?.copy_part_result.and_then(|result| result.e_tag)
            }
        };
        Ok(CompletedPart::builder().part_number(number).e_tag(tag.ok_or_else(unconfirmed)?).build())
    }

    async fn abort(&self) {
        let Self { bucket, object, id } = self;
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
            runtime.spawn(crate::meter::carry(async move { upload.abort().await }));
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
