//! S3 in memory, behind the protocol and the signature checks of `s3s`.
//!
//! `s3s-fs` keeps objects as files, so it cannot hold both `a` and `a/b`. It also lists no ETags or
//! uploads, and ignores most conditions. Those are the very things that Mirage depends on.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hasher},
    sync::Arc,
    time::SystemTime,
};

use async_trait::async_trait;
use bytes::Bytes;
use futures::TryStreamExt;
use parking_lot::{Mutex, MutexGuard};
use s3s::{S3, S3Request, S3Response, S3Result, dto::*, s3_error};

use super::{BUCKET, listing};

type Answer<T> = S3Result<S3Response<T>>;

#[derive(Clone, Default)]
pub(super) struct Memory(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    objects: BTreeMap<String, Object>,
    uploads: BTreeMap<String, Upload>,
}

#[derive(Clone)]
pub(super) struct Object {
    pub(super) content: Bytes,
    pub(super) tag: ETag,
    pub(super) modified: SystemTime,
    headers: Headers,
}

#[derive(Clone, Default)]
struct Headers {
    content_type: Option<ContentType>,
    metadata: Option<Metadata>,
}

struct Upload {
    key: String,
    headers: Headers,
    parts: BTreeMap<i32, Object>,
}

impl Object {
    /// As on S3, equal content has an equal ETag.
    fn new(content: Bytes, headers: Headers) -> Self {
        let mut hasher = DefaultHasher::new();
        hasher.write(&content);
        let tag = ETag::Strong(format!("{:032x}", hasher.finish()));
        Self { content, tag, modified: SystemTime::now(), headers }
    }
}

impl Contents {
    fn find(&self, key: &str, if_match: Option<&ETagCondition>) -> S3Result<&Object> {
        let object = self.objects.get(key).ok_or_else(|| s3_error!(NoSuchKey))?;
        match if_match.and_then(ETagCondition::as_etag) {
            Some(tag) if *tag != object.tag => Err(s3_error!(PreconditionFailed)),
            _ => Ok(object),
        }
    }

    fn write(
        &mut self,
        key: String,
        object: Object,
        [if_match, if_none_match]: [Option<ETagCondition>; 2],
    ) -> S3Result<Option<ETag>> {
        if if_match.is_some() {
            self.find(&key, if_match.as_ref())?;
        }
        if if_none_match.is_some() && self.objects.contains_key(&key) {
            return Err(s3_error!(PreconditionFailed));
        }
        let tag = object.tag.clone();
        self.objects.insert(key, object);
        Ok(Some(tag))
    }

    fn upload(&mut self, id: &str) -> S3Result<&mut Upload> {
        self.uploads.get_mut(id).ok_or_else(|| s3_error!(NoSuchUpload))
    }
}

impl Memory {
    pub(super) fn insert(&self, key: String, content: Bytes) {
        let object = Object::new(content, Headers::default());
        self.0.lock().objects.insert(key, object);
    }

    fn bucket(&self, name: &str) -> S3Result<MutexGuard<'_, Contents>> {
        if name == BUCKET { Ok(self.0.lock()) } else { Err(s3_error!(NoSuchBucket)) }
    }
}

async fn receive(body: Option<StreamingBlob>, headers: Headers) -> S3Result<Object> {
    let chunks: Vec<Bytes> = match body {
        Some(body) => body.try_collect().await.map_err(|_| s3_error!(IncompleteBody))?,
        None => Vec::new(),
    };
    Ok(Object::new(chunks.concat().into(), headers))
}

#[async_trait]
impl S3 for Memory {
    async fn head_object(&self, request: S3Request<HeadObjectInput>) -> Answer<HeadObjectOutput> {
        let input = request.input;
        let object = self.bucket(&input.bucket)?.find(&input.key, input.if_match.as_ref())?.clone();
        Ok(S3Response::new(HeadObjectOutput {
            content_length: Some(object.content.len() as i64),
            content_type: object.headers.content_type,
            metadata: object.headers.metadata,
            e_tag: Some(object.tag),
            last_modified: Some(object.modified.into()),
            ..Default::default()
        }))
    }

    async fn get_object(&self, request: S3Request<GetObjectInput>) -> Answer<GetObjectOutput> {
        let input = request.input;
        let object = self.bucket(&input.bucket)?.find(&input.key, input.if_match.as_ref())?.clone();
        let size = object.content.len() as u64;
        let range = input.range.map(|range| range.check(size)).transpose()?;
        let range = range.filter(|range| !range.is_empty());
        let span = range.clone().unwrap_or(0..size);
        let content = object.content.slice(span.start as usize..span.end as usize);
        Ok(S3Response::new(GetObjectOutput {
            content_length: Some(content.len() as i64),
            content_range: range
                .map(|range| format!("bytes {}-{}/{size}", range.start, range.end - 1)),
            body: Some(s3s::Body::from(content).into()),
            e_tag: Some(object.tag),
            last_modified: Some(object.modified.into()),
            ..Default::default()
        }))
    }

    async fn list_objects_v2(
        &self,
        request: S3Request<ListObjectsV2Input>,
    ) -> Answer<ListObjectsV2Output> {
        let bucket = self.bucket(&request.input.bucket)?;
        Ok(S3Response::new(listing::list(&bucket.objects, request.input)))
    }

    async fn put_object(&self, request: S3Request<PutObjectInput>) -> Answer<PutObjectOutput> {
        let input = request.input;
        let headers = Headers { content_type: input.content_type, metadata: input.metadata };
        let object = receive(input.body, headers).await?;
        let conditions = [input.if_match, input.if_none_match];
        let e_tag = self.bucket(&input.bucket)?.write(input.key, object, conditions)?;
        Ok(S3Response::new(PutObjectOutput { e_tag, ..Default::default() }))
    }

    async fn copy_object(&self, request: S3Request<CopyObjectInput>) -> Answer<CopyObjectOutput> {
        let input = request.input;
        let CopySource::Bucket { key: from, .. } = input.copy_source else {
            return Err(s3_error!(NotImplemented));
        };
        let mut bucket = self.bucket(&input.bucket)?;
        let mut object = bucket.find(&from, input.copy_source_if_match.as_ref())?.clone();
        object.modified = SystemTime::now();
        if input.metadata_directive.is_some_and(|word| word.as_str() == MetadataDirective::REPLACE)
        {
            object.headers = Headers { content_type: input.content_type, metadata: input.metadata };
        }
        // `s3s` does not parse the conditions on a copy's destination, which R2 names its own way.
        let conditions = ["if-match", "if-none-match"].map(|name| {
            let for_r2 = request.headers.get(format!("cf-copy-destination-{name}"));
            request.headers.get(name).or(for_r2)?.to_str().ok()?.parse().ok()
        });
        let e_tag = bucket.write(input.key, object, conditions)?;
        let copy_object_result = Some(CopyObjectResult { e_tag, ..Default::default() });
        Ok(S3Response::new(CopyObjectOutput { copy_object_result, ..Default::default() }))
    }

    async fn delete_object(
        &self,
        request: S3Request<DeleteObjectInput>,
    ) -> Answer<DeleteObjectOutput> {
        let input = request.input;
        let mut bucket = self.bucket(&input.bucket)?;
        if input.if_match.is_some() {
            bucket.find(&input.key, input.if_match.as_ref())?;
        }
        bucket.objects.remove(&input.key);
        Ok(S3Response::new(DeleteObjectOutput::default()))
    }

    async fn create_multipart_upload(
        &self,
        request: S3Request<CreateMultipartUploadInput>,
    ) -> Answer<CreateMultipartUploadOutput> {
        let input = request.input;
        let id = fastrand::u64(..).to_string();
        let headers = Headers { content_type: input.content_type, metadata: input.metadata };
        let upload = Upload { key: input.key, headers, parts: BTreeMap::new() };
        self.bucket(&input.bucket)?.uploads.insert(id.clone(), upload);
        Ok(S3Response::new(CreateMultipartUploadOutput {
            upload_id: Some(id),
            ..Default::default()
        }))
    }

    async fn upload_part(&self, request: S3Request<UploadPartInput>) -> Answer<UploadPartOutput> {
        let input = request.input;
        let part = receive(input.body, Headers::default()).await?;
        let e_tag = Some(part.tag.clone());
        self.bucket(&input.bucket)?.upload(&input.upload_id)?.parts.insert(input.part_number, part);
        Ok(S3Response::new(UploadPartOutput { e_tag, ..Default::default() }))
    }

    async fn complete_multipart_upload(
        &self,
        request: S3Request<CompleteMultipartUploadInput>,
    ) -> Answer<CompleteMultipartUploadOutput> {
        let input = request.input;
        let mut bucket = self.bucket(&input.bucket)?;
        let upload = bucket.upload(&input.upload_id)?;
        let mut content = Vec::new();
        for named in input.multipart_upload.and_then(|list| list.parts).unwrap_or_default() {
            let part = named.part_number.and_then(|number| upload.parts.get(&number));
            let part = part.filter(|part| named.e_tag.as_ref() == Some(&part.tag));
            content.extend_from_slice(&part.ok_or_else(|| s3_error!(InvalidPart))?.content);
        }
        let object = Object::new(content.into(), upload.headers.clone());
        let e_tag = bucket.write(input.key, object, [input.if_match, input.if_none_match])?;
        bucket.uploads.remove(&input.upload_id);
        Ok(S3Response::new(CompleteMultipartUploadOutput { e_tag, ..Default::default() }))
    }

    async fn abort_multipart_upload(
        &self,
        request: S3Request<AbortMultipartUploadInput>,
    ) -> Answer<AbortMultipartUploadOutput> {
        let input = request.input;
        let removed = self.bucket(&input.bucket)?.uploads.remove(&input.upload_id);
        removed.ok_or_else(|| s3_error!(NoSuchUpload))?;
        Ok(S3Response::new(AbortMultipartUploadOutput::default()))
    }

    async fn list_multipart_uploads(
        &self,
        request: S3Request<ListMultipartUploadsInput>,
    ) -> Answer<ListMultipartUploadsOutput> {
        let bucket = self.bucket(&request.input.bucket)?;
        let prefix = request.input.prefix.unwrap_or_default();
        let uploads = bucket.uploads.iter().filter(|(_, upload)| upload.key.starts_with(&prefix));
        let uploads = uploads.map(|(id, upload)| MultipartUpload {
            key: Some(upload.key.clone()),
            upload_id: Some(id.clone()),
            ..Default::default()
        });
        let uploads = Some(uploads.collect());
        Ok(S3Response::new(ListMultipartUploadsOutput { uploads, ..Default::default() }))
    }
}
