//! Finding out which conditions a store enforces, by sending it some that cannot hold.

use aws_sdk_s3::{Client, types::MetadataDirective};
use mirage_types::{Metadata, Result};
use percent_encoding::utf8_percent_encode;

use super::{
    attributes::Headers,
    bucket::Bucket,
    failure::{Attempt, Reason},
};
use crate::remote::{ESCAPED, REPLY_TIMEOUT};

const WRONG_TAG: &str = "\"00000000000000000000000000000000\"";

/// Whether a request went through in spite of its condition.
fn went_through<T>(attempt: Attempt<T>) -> Result<bool> {
    match attempt {
        Ok(_) => Ok(true),
        Err(failure) if matches!(failure.reason, Reason::Condition | Reason::Missing) => Ok(false),
        Err(failure) => Err(failure.error),
    }
}

/// See [`crate::Backend::ignored_conditions`].
pub(super) async fn ignored(bucket: &Bucket, key: &str) -> Result<Vec<&'static str>> {
    let name = &bucket.name;
    let object = bucket.object(key);
    let source = format!("{name}/{}", utf8_percent_encode(&object, ESCAPED));
    let encryption = Headers::new(bucket.options.encrypted(&Metadata::default()))?;
    let mut on_wrong_tag = encryption.clone();
    on_wrong_tag.add_copy_condition("if-match", Some(WRONG_TAG.to_owned()), bucket.is_r2().await?);
    let put = |s3: Client, if_match: Option<&str>| {
        s3.put_object()
            .bucket(name)
            .key(&object)
            .set_if_match(if_match.map(str::to_owned))
            .set_if_none_match(if_match.is_none().then(|| "*".to_owned()))
            .set_content_md5(bucket.digest(b"", false))
            .customize()
            .map_request(encryption.adder())
            .send()
    };
    let delete = |s3: Client| s3.delete_object().bucket(name).key(&object);
    let copy = |s3: Client| {
        let copy = s3.copy_object().bucket(name).key(&object).copy_source(&source);
        let copy = copy.metadata_directive(MetadataDirective::Replace);
        copy.customize().map_request(on_wrong_tag.adder()).send()
    };
    let mut ignored = Vec::new();
    macro_rules! send {
        ($what:literal, $request:expr) => {
            if went_through(bucket.persist(REPLY_TIMEOUT, $request).await)? {
                ignored.push($what);
            }
        };
    }
    send!("If-None-Match on a put", |s3| put(s3, None));
    send!("If-Match on a put", |s3| put(s3, Some(WRONG_TAG)));
    send!("If-Match on a copy", copy);
    send!("If-Match on a delete", |s3| delete(s3).if_match(WRONG_TAG).send());
    bucket.persist(REPLY_TIMEOUT, |s3| delete(s3).send()).await?;
    send!("If-Match on a put to a missing key", |s3| put(s3, Some(WRONG_TAG)));
    Ok(ignored)
}
