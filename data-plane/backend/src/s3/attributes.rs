//! Reading an object's attributes, and the headers that give them to a new one.
//!
//! `HEAD` tells all but the tags and the ACL, which cost a request each. It leaves out the number of
//! tags for a caller who may not read them, so its silence proves nothing and the tags are always
//! asked for. A store that says that it has no tags or no ACLs is not asked again, unless
//! `HEAD` counts some.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use aws_sdk_s3::{
    Client,
    config::http::HttpRequest,
    operation::head_object::HeadObjectOutput,
    types::{ObjectLockLegalHoldStatus, Tag},
};
use aws_smithy_runtime_api::http::HttpError;
use jiff::Timestamp;
use mirage_types::{Errno, Error, Metadata, Result};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{
    acl,
    bucket::Bucket,
    failure::{Failure, Reason},
};
use crate::{metadata::Lock, remote::REPLY_TIMEOUT, source::changed};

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
const LOCK_HEADERS: &str = "x-amz-object-lock-";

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
    let (tags, acl) = tokio::try_join!(read_tags(bucket, key, head), read_acl(bucket, key))?;
    let mut attributes = from_headers(head);
    for tag in tags {
        attributes.insert(format!("{}{}", Metadata::TAG, tag.key), tag.value);
    }
    if let Some(acl) = acl {
        attributes.insert(Metadata::ACL, acl);
    }
    Ok(attributes)
}

async fn read_tags(bucket: &Bucket, key: &str, head: &HeadObjectOutput) -> Result<Vec<Tag>> {
    let has_tags = head.tag_count.is_some_and(|count| count > 0);
    if !has_tags && (head.tag_count.is_some() || bucket.lacks.tags()) {
        return Ok(Vec::new());
    }
    let request =
        |s3: Client| s3.get_object_tagging().bucket(&bucket.name).key(bucket.object(key)).send();
    let Failure { error, reason } = match bucket.persist(REPLY_TIMEOUT, request).await {
        Ok(found) => {
            bucket.lacks.tags.store(false, Relaxed);
            return Ok(found.tag_set);
        }
        Err(failure) => failure,
    };
    match reason {
        Reason::Unsupported if !has_tags => bucket.lacks.tags.store(true, Relaxed),
        Reason::Missing if has_tags => return Err(changed()),
        // Some stores answer so for an object without tags.
        Reason::Missing => {}
        Reason::Denied => {
            let cause = error.about("the object's tags cannot be kept without s3:GetObjectTagging");
            bucket.loss.permit(cause)?;
        }
        _ => go_without(bucket, "tags", &error)?,
    }
    Ok(Vec::new())
}

/// Fails, unless the store will not tell an attribute and the mount accepts its loss.
fn go_without(bucket: &Bucket, attribute: &str, error: &Error) -> Result<()> {
    let error = error.about(format_args!("cannot read the object's {attribute}"));
    if error.errno() == Errno::Unsupported { bucket.loss.permit(error) } else { Err(error) }
}

/// Adds to the denial of a write the rights that its attributes call for, since S3 does not say
/// which is missing.
pub(super) fn explain_denial(failure: Failure, attributes: &Metadata) -> Failure {
    let lock = Lock::of(attributes);
    let has_key = attributes.get(Metadata::KMS_KEY).is_some();
    let needs = [
        (
            attributes.with_prefix(Metadata::TAG).next().is_some(),
            "s3:PutObjectTagging for its tags",
        ),
        (attributes.get(Metadata::ACL).is_some(), "s3:PutObjectAcl for its ACL"),
        (has_key, "kms:GenerateDataKey and kms:Decrypt for its key"),
        (lock.legal_hold, "s3:PutObjectLegalHold for its legal hold"),
        (lock.event_hold || lock.retention.is_some(), "s3:PutObjectRetention for its retention"),
    ];
    let needs: Vec<_> = needs.iter().filter(|(is_so, _)| *is_so).map(|(_, it)| *it).collect();
    if failure.reason != Reason::Denied || needs.is_empty() {
        return failure;
    }
    let subject = format!("to write this object takes s3:PutObject, and {}", needs.join(", and "));
    Failure { error: failure.error.about(subject), ..failure }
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
        Err(Failure { error, reason: Reason::Denied }) => {
            tracing::info!(key, %error, "cannot read an ACL, so the object counts as private");
        }
        Err(failure) => go_without(bucket, "ACL", &failure.error)?,
    }
    Ok(None)
}

/// All the attributes but the tags and the ACL.
pub(super) fn from_headers(head: &HeadObjectOutput) -> Metadata {
    let encryption = match head.sse_customer_algorithm() {
        Some(_) => Some(Metadata::CUSTOMER_KEY),
        None => head.server_side_encryption().map(|kind| kind.as_str()),
    };
    let storage_class = head.storage_class().map(|class| class.as_str());
    let mut attributes = Metadata::default();
    lock(head).add_to(&mut attributes);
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

/// What Object Lock holds an object under.
fn lock(head: &HeadObjectOutput) -> Lock {
    let days = head.object_lock_event_hold_duration_days.map(|days| format!("{days} days"));
    let years = head.object_lock_event_hold_duration_years.map(|years| format!("{years} years"));
    let mode = head.object_lock_mode().map(|mode| mode.as_str().to_owned());
    let end = head.object_lock_retain_until_date;
    let end = end.and_then(|end| Timestamp::from_nanosecond(end.as_nanos()).ok());
    Lock {
        legal_hold: head.object_lock_legal_hold_status == Some(ObjectLockLegalHoldStatus::On),
        event_hold: head.object_lock_event_hold().is_some_and(|hold| hold.as_str() == "ON"),
        after_event: days.or(years),
        retention: mode.zip(end),
    }
}

fn lock_headers(lock: &Lock) -> Vec<(String, String)> {
    let mut headers = Vec::new();
    let mut add = |name: &str, value: &str| {
        headers.push((format!("{LOCK_HEADERS}{name}"), value.to_owned()));
    };
    if lock.legal_hold {
        add("legal-hold", "ON");
    }
    if lock.event_hold {
        add("event-hold", "ON");
    }
    if let Some((count, unit)) = lock.after_event.as_ref().and_then(|it| it.split_once(' ')) {
        add(&format!("event-hold-duration-{unit}"), count);
    }
    if let Some((mode, end)) = &lock.retention {
        add("mode", mode);
        add("retain-until-date", &end.to_string());
    }
    headers
}

/// The headers that give a new object its attributes. They are the same for a put, a copy and the
/// start of an upload, whose builders in the SDK share no trait.
#[derive(Clone, Default)]
pub(super) struct Headers(Vec<(String, String)>);

impl Headers {
    pub(super) fn new(mut attributes: Metadata) -> Result<Self> {
        // S3 takes a key only together with the kind of encryption that uses one.
        let has_kms =
            attributes.get(Metadata::ENCRYPTION).is_some_and(|it| it.starts_with("aws:kms"));
        if attributes.get(Metadata::KMS_KEY).is_some() && !has_kms {
            attributes.insert(Metadata::ENCRYPTION, "aws:kms");
        }
        let mut headers = lock_headers(&Lock::of(&attributes));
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

    /// Whether the object is to be locked. S3 takes no such body without a checksum.
    pub(super) fn has_lock(&self) -> bool {
        self.0.iter().any(|(name, _)| name.starts_with(LOCK_HEADERS))
    }

    /// Adds the condition on a copy's destination, for which R2 has headers of its own.
    pub(super) fn add_copy_condition(&mut self, name: &str, value: Option<String>, is_r2: bool) {
        let prefix = if is_r2 { "cf-copy-destination-" } else { "" };
        self.0.extend(value.map(|value| (format!("{prefix}{name}"), value)));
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
