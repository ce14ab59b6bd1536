//! Finding out which conditions a store enforces, by sending it some that cannot hold.

use aws_sdk_s3::{Client, types::MetadataDirective};
use mirage_types::Result;
use percent_encoding::utf8_percent_encode;

use super::{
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
    let put = |s3: Client| s3.put_object().bucket(name).key(&object);
    let delete = |s3: Client| s3.delete_object().bucket(name).key(&object);
    let copy = |s3: Client| {
        let copy = s3.copy_object().bucket(name).key(&object).copy_source(&source);
        copy.metadata_directive(MetadataDirective::Replace)
    };
    let mut ignored = Vec::new();
    macro_rules! send {
        ($what:literal, $request:expr) => {
            if went_through(bucket.persist(REPLY_TIMEOUT, $request).await)? {
                ignored.push($what);
            }
        };
    }
    send!("If-None-Match on a put", |s3| put(s3).if_none_match("*").send());
    send!("If-Match on a put", |s3| put(s3).if_match(WRONG_TAG).send());
    send!("If-Match on a copy", |s3| copy(s3).if_match(WRONG_TAG).send());
    send!("If-Match on a delete", |s3| delete(s3).if_match(WRONG_TAG).send());
    bucket.persist(REPLY_TIMEOUT, |s3| delete(s3).send()).await?;
    send!("If-Match on a put to a missing key", |s3| put(s3).if_match(WRONG_TAG).send());
    Ok(ignored)
}
