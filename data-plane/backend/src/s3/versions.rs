//! The old versions that a versioned bucket keeps.

use std::sync::Arc;

use async_trait::async_trait;
use aws_sdk_s3::Client;
use mirage_types::{Errno, Range, Result, Stat};

use super::{attributes, bucket::Bucket};
use crate::{
    ByteStream, Outgoing,
    remote::{self, REPLY_TIMEOUT, Reply, Server},
};

/// The id of an object that was written while versioning was off. The next write may destroy it.
const NO_VERSION: &str = "null";

pub(super) async fn outgoing(bucket: &Bucket, key: &str) -> Result<Option<Outgoing>> {
    let Some(head) = bucket.headers(key).await? else { return Ok(None) };
    Ok(Some(Outgoing {
        stat: bucket.file(key, head.content_length, head.last_modified, head.e_tag()),
        metadata: attributes::read(bucket, key, &head).await?,
        version_id: head.version_id.filter(|id| id != NO_VERSION && !id.is_empty()),
        ownership: None,
    }))
}

/// A bucket of which only the versions with one id are read.
struct Kept {
    bucket: Arc<Bucket>,
    id: String,
}

#[async_trait]
impl Server for Kept {
    async fn head(&self, key: &str) -> Result<Stat> {
        let Self { bucket, id } = self;
        let request = |s3: Client| {
            s3.head_object().bucket(&bucket.name).key(bucket.object(key)).version_id(id).send()
        };
        let head = bucket.persist(REPLY_TIMEOUT, request).await.map_err(|failure| failure.error)?;
        Ok(bucket.file(key, head.content_length, head.last_modified, head.e_tag()))
    }

    async fn get(
        &self,
        key: &str,
        range: Option<String>,
        version: Option<&str>,
    ) -> Result<Option<Reply>> {
        self.bucket.get_object(key, range, version, Some(&self.id)).await
    }
}

pub(super) async fn read(
    bucket: Arc<Bucket>,
    key: &str,
    range: Range,
    id: &str,
) -> Result<(Stat, ByteStream)> {
    let kept = Arc::new(Kept { bucket, id: id.to_owned() });
    remote::read(kept, key, range, None).await.map_err(|error| match error.errno() {
        Errno::NotFound => Errno::Stale.because("the bucket no longer has its old version"),
        Errno::AccessDenied => error.about("an old version takes s3:GetObjectVersion"),
        _ => error,
    })
}
