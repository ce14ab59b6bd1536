//! Reading an object's attributes, and the headers that give them to a new one.
//!
//! `HEAD` tells all but the tags and the ACL, which cost a request each. It leaves out the number of
//! tags for a caller who may not read them, so its silence proves nothing and the tags are always
//! asked for. A store that says that it has no tags or no ACLs is not asked again.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use aws_sdk_s3::{
    Client, config::http::HttpRequest, operation::head_object::HeadObjectOutput,
    types::ObjectLockLegalHoldStatus,
};
use aws_smithy_runtime_api::http::HttpError;
use jiff::Timestamp;
use mirage_types::{Errno, Metadata, Result};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{
    acl,
    bucket::Bucket,
    failure::{Failure, Reason},
};
use crate::remote::REPLY_TIMEOUT;

/// The attributes that travel as they are, each with its header.
const HEADERS: [(&str, &str); 11] = [
    (Metadata::CONTENT_TYPE, "content-type"),
    (Metadata::CONTENT_ENCODING, "content-encoding"),
    (Metadata::CONTENT_DISPOSITION, "content-disposition"),
    (Metadata::CONTENT_LANGUAGE, "content-language"),
    (Metadata::CACHE_CONTROL, "cache-control"),
    (Metadata::EXPIRES, "expires"),
    (Metadata::WEBSITE_REDIRECT, "x-amz-website-redirect-location"),
    (Metadata::STORAGE_CLASS, "x-amz-storage-class"),
    (Metadata::ENCRYPTION, "x-amz-server-side-encryption"),
    (Metadata::KMS_KEY, "x-amz-server-side-encryption-aws-kms-key-id"),
    (Metadata::BUCKET_KEY, "x-amz-server-side-encryption-bucket-key-enabled"),
];
const TAGS_HEADER: &str = "x-amz-tagging";

/// What a store has turned out not to have.
#[derive(Default)]
pub(super) struct Lacks {
    tags: AtomicBool,
    acls: AtomicBool,
}

impl Lacks {
    pub(super) fn tags(&self) -> bool {
        self.tags.load(Relaxed)
    }
}

/// The id of the change that wrote an object, if Mirage did.
pub(super) fn change_id(head: &HeadObjectOutput) -> Option<&str> {
    let name = Metadata::CHANGE_ID.strip_prefix(Metadata::USER)?;
    head.metadata()?.get(name).map(String::as_str)
}

/// All the attributes of the object at `key`, if there is one.
pub(super) async fn find(bucket: &Bucket, key: &str) -> Result<Option<Metadata>> {
    crate::source::check_key(key)?;
    match bucket.headers(key).await? {
        Some(head) => read(bucket, key, &head).await.map(Some),
        None => Ok(None),
    }
}

/// All the attributes of an object whose headers are known.
pub(super) async fn read(bucket: &Bucket, key: &str, head: &HeadObjectOutput) -> Result<Metadata> {
    let (mut attributes, acl) =
        tokio::try_join!(read_without_acl(bucket, key, head), read_acl(bucket, key))?;
    if let Some(acl) = acl {
        attributes.insert(Metadata::ACL, acl);
    }
    Ok(attributes)
}

pub(super) async fn read_without_acl(
    bucket: &Bucket,
    key: &str,
    head: &HeadObjectOutput,
) -> Result<Metadata> {
    let mut attributes = from_headers(head);
    if head.tag_count == Some(0) || bucket.lacks.tags() {
        return Ok(attributes);
    }
    let request =
        |s3: Client| s3.get_object_tagging().bucket(&bucket.name).key(bucket.object(key)).send();
    match bucket.persist(REPLY_TIMEOUT, request).await {
        Ok(found) => {
            for tag in found.tag_set {
                attributes.insert(format!("{}{}", Metadata::TAG, tag.key), tag.value);
            }
        }
        Err(Failure { reason: Reason::Unsupported, .. }) => bucket.lacks.tags.store(true, Relaxed),
        // Some stores answer so for an object without tags.
        Err(Failure { reason: Reason::Missing, .. }) => {}
        Err(Failure { error, .. }) if error.errno() == Errno::AccessDenied => {
            return Err(error.about("the object's tags cannot be kept without s3:GetObjectTagging"));
        }
        Err(failure) => return Err(failure.error),
    }
    Ok(attributes)
}

/// `None` for an object that only its owner can reach.
async fn read_acl(bucket: &Bucket, key: &str) -> Result<Option<String>> {
    if bucket.lacks.acls.load(Relaxed) {
        return Ok(None);
    }
    let request =
        |s3: Client| s3.get_object_acl().bucket(&bucket.name).key(bucket.object(key)).send();
    match bucket.persist(REPLY_TIMEOUT, request).await {
        // MinIO makes up an ACL in which nobody has an id.
        Ok(found) if found.grants().iter().all(|grant| acl::grantee(grant).is_none()) => {
            let has_owner = found.owner().and_then(|it| it.id()).is_some_and(|id| !id.is_empty());
            bucket.lacks.acls.store(!has_owner, Relaxed);
        }
        Ok(found) => {
            return Ok(acl::describe(found.owner().and_then(|it| it.id()), found.grants()));
        }
        Err(Failure { reason: Reason::Unsupported, .. }) => bucket.lacks.acls.store(true, Relaxed),
        Err(Failure { reason: Reason::Missing, .. }) => {}
        // Few roles have this right, since new buckets have ACLs turned off. And an ACL only gives
        // access, so an object that is written without one is exposed to nobody.
        Err(Failure { error, .. }) if error.errno() == Errno::AccessDenied => {
            tracing::info!(key, %error, "cannot read an ACL, so the object counts as private");
        }
        Err(failure) => return Err(failure.error),
    }
    Ok(None)
}

fn from_headers(head: &HeadObjectOutput) -> Metadata {
    let encryption = match head.sse_customer_algorithm() {
        Some(_) => Some(Metadata::CUSTOMER_KEY),
        None => head.server_side_encryption().map(|kind| kind.as_str()),
    };
    let storage_class = head.storage_class().map(|class| class.as_str());
    let lock = lock(head);
    let mut attributes = Metadata::default();
    for (name, value) in [
        (Metadata::CONTENT_TYPE, head.content_type()),
        (Metadata::CONTENT_ENCODING, head.content_encoding()),
        (Metadata::CONTENT_DISPOSITION, head.content_disposition()),
        (Metadata::CONTENT_LANGUAGE, head.content_language()),
        (Metadata::CACHE_CONTROL, head.cache_control()),
        (Metadata::EXPIRES, head.expires_string()),
        (Metadata::WEBSITE_REDIRECT, head.website_redirect_location()),
        (Metadata::STORAGE_CLASS, storage_class.filter(|class| *class != "STANDARD")),
        (Metadata::ENCRYPTION, encryption),
        (Metadata::KMS_KEY, head.ssekms_key_id()),
        (Metadata::BUCKET_KEY, (head.bucket_key_enabled == Some(true)).then_some("true")),
        (Metadata::LOCK, lock.as_deref()),
    ] {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            attributes.insert(name, value);
        }
    }
    for (name, value) in head.metadata().into_iter().flatten() {
        attributes.insert(format!("{}{name}", Metadata::USER), value);
    }
    attributes.remove(Metadata::CHANGE_ID);
    // Some stores keep this word, which only told them how the upload was framed.
    if let Some(encoding) = attributes.remove(Metadata::CONTENT_ENCODING) {
        let codings: Vec<_> = encoding.split(',').filter(|it| it.trim() != "aws-chunked").collect();
        if !codings.is_empty() {
            attributes.insert(Metadata::CONTENT_ENCODING, codings.join(",").trim());
        }
    }
    attributes
}

/// What Object Lock holds an object under, as of now.
fn lock(head: &HeadObjectOutput) -> Option<String> {
    if head.object_lock_legal_hold_status == Some(ObjectLockLegalHoldStatus::On) {
        return Some("legal hold".to_owned());
    }
    if head.object_lock_event_hold().is_some_and(|hold| hold.as_str() == "ON") {
        return Some("event hold".to_owned());
    }
    let until = Timestamp::from_second(head.object_lock_retain_until_date?.secs()).ok()?;
    (until > Timestamp::now()).then(|| format!("retained until {until}"))
}

/// The headers that give a new object its attributes. They are the same for a put, a copy and the
/// start of an upload, whose builders in the SDK share no trait.
#[derive(Clone)]
pub(super) struct Headers(Vec<(String, String)>);

impl Headers {
    pub(super) fn new(attributes: &Metadata, change_id: String) -> Result<Self> {
        let mut attributes = attributes.clone();
        attributes.insert(Metadata::CHANGE_ID, change_id);
        // S3 takes a key only together with the kind of encryption that uses one.
        let has_kms =
            attributes.get(Metadata::ENCRYPTION).is_some_and(|it| it.starts_with("aws:kms"));
        if attributes.get(Metadata::KMS_KEY).is_some() && !has_kms {
            attributes.insert(Metadata::ENCRYPTION, "aws:kms");
        }
        let mut headers = Vec::new();
        for (name, header) in HEADERS {
            if let Some(value) = attributes.get(name) {
                headers.push((header.to_owned(), value.to_owned()));
            }
        }
        for (name, value) in attributes.with_prefix(Metadata::USER) {
            headers.push((format!("x-amz-meta-{name}"), value.to_owned()));
        }
        if let Some(acl) = attributes.get(Metadata::ACL) {
            headers.extend(acl::headers(acl)?);
        }
        let escape = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
        let tags: Vec<_> = attributes
            .with_prefix(Metadata::TAG)
            .map(|(name, value)| format!("{}={}", escape(name), escape(value)))
            .collect();
        if !tags.is_empty() {
            headers.push((TAGS_HEADER.to_owned(), tags.join("&")));
        }
        Ok(Self(headers))
    }

    /// The same without the tags, for a copy that takes those of its source.
    pub(super) fn without_tags(&self) -> Self {
        Self(self.0.iter().filter(|(name, _)| name != TAGS_HEADER).cloned().collect())
    }

    /// A function for the SDK's `map_request`, which adds them before the request is signed.
    pub(super) fn adder(&self) -> impl Fn(HttpRequest) -> Result<HttpRequest, HttpError> + use<> {
        let headers = self.0.clone();
        move |mut request| {
            for (name, value) in &headers {
                request.headers_mut().try_insert(name.clone(), value.clone())?;
            }
            Ok(request)
        }
    }
}
