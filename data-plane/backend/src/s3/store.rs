//! The backend for a bucket.

use std::sync::Arc;

use async_trait::async_trait;
use aws_sdk_s3::presigning::PresigningConfig;
use futures::stream::BoxStream;
use mirage_types::{Access, Errno, Metadata, Range, Result, Stat, WalkItem};

use super::{
    attributes,
    bucket::{self, Bucket},
    conditions,
    connection::r2_endpoint,
    listing,
    lookup::Directories,
    publish, unsorted, versions,
};
use crate::{
    Backend, ByteStream, Capabilities, Found, ListOptions, Outcome, Outgoing, Presign, Publication,
    remote::{self, root_cause},
    source::{changed, check_key},
};

pub(crate) struct ObjectStore {
    bucket: Arc<Bucket>,
    directories: Directories,
}

impl ObjectStore {
    fn new(bucket: Bucket) -> Self {
        Self { bucket: Arc::new(bucket), directories: Directories::default() }
    }

    pub(crate) fn s3(bucket: &str, prefix: &str, settings: &Access) -> Result<Self> {
        Bucket::new(bucket, prefix, settings, false).map(Self::new)
    }

    /// R2 is S3 at the account's own host, with one region.
    pub(crate) fn r2(account: &str, bucket: &str, prefix: &str, settings: &Access) -> Result<Self> {
        let mut settings = settings.clone();
        settings.endpoint.get_or_insert(r2_endpoint(account));
        settings.region.get_or_insert("auto".to_owned());
        Bucket::new(bucket, prefix, &settings, true).map(Self::new)
    }
}

#[async_trait]
impl Backend for ObjectStore {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            write: true,
            list: true,
            remote: true,
            copy: true,
            metadata: true,
            ..Capabilities::default()
        }
    }

    async fn check(&self) -> Result<()> {
        // Unlike `HeadBucket`, a listing says why it failed, and needs rights only to the prefix. A role
        // that may not list it may still read or write.
        listing::has_entries(&self.bucket, "").await.map(drop)
    }

    async fn lookup(&self, key: &str) -> Result<Found> {
        self.directories.lookup(&self.bucket, key).await
    }

    fn walk(&self, key: &str, options: ListOptions) -> BoxStream<'static, Result<WalkItem>> {
        if !self.bucket.lists_in_order() {
            return unsorted::walk(self.bucket.clone(), key.to_owned(), options.max_depth);
        }
        listing::walk(self.bucket.clone(), key.to_owned(), options.depth_limit())
    }

    async fn read(
        &self,
        key: &str,
        range: Range,
        version: Option<&str>,
    ) -> Result<(Stat, ByteStream)> {
        remote::read(self.bucket.clone(), key, range, version).await
    }

    async fn metadata(&self, key: &str, version: Option<&str>) -> Result<Metadata> {
        check_key(key)?;
        if key.is_empty() {
            return Err(Errno::IsADirectory.into());
        }
        let head = self.bucket.headers(key).await?;
        let current = head.as_ref().and_then(|head| head.e_tag()).map(bucket::version);
        if version.is_some() && version != current.as_deref() {
            return Err(changed());
        }
        attributes::read(&self.bucket, key, &head.ok_or(Errno::NotFound)?).await
    }

    async fn outgoing(&self, key: &str) -> Result<Option<Outgoing>> {
        check_key(key)?;
        versions::outgoing(&self.bucket, key).await
    }

    async fn read_kept(&self, key: &str, range: Range, id: &str) -> Result<(Stat, ByteStream)> {
        versions::read(self.bucket.clone(), key, range, id).await
    }

    fn publish(&self, batch: Vec<Publication>) -> BoxStream<'static, (usize, Outcome)> {
        publish::publish(self.bucket.clone(), batch)
    }

    async fn ignored_conditions(&self, key: &str) -> Result<Vec<&'static str>> {
        check_key(key)?;
        conditions::ignored(&self.bucket, key).await
    }

    async fn presign(&self, key: &str, request: Presign) -> Result<String> {
        check_key(key)?;
        if key.is_empty() {
            return Err(Errno::IsADirectory.into());
        }
        self.bucket.options.allow_presigning(request.write)?;
        let config = PresigningConfig::expires_in(request.lifetime)
            .map_err(|_| Errno::Invalid.because("a presigned URL lasts a week at most"))?;
        // The signature names the region, which only a request can find out.
        self.check().await?;
        let s3 = self.bucket.presigner().await?;
        let bucket = &self.bucket.name;
        let object = self.bucket.object(key);
        let signed = if request.write {
            let put = s3.put_object().bucket(bucket).key(object);
            put.presigned(config).await.map_err(|error| root_cause(&error))
        } else {
            let get = s3.get_object().bucket(bucket).key(object);
            get.presigned(config).await.map_err(|error| root_cause(&error))
        };
        Ok(signed.map_err(|cause| Errno::Io.because(cause))?.uri().to_owned())
    }
}
