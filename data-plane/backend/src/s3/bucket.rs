//! Sending requests to one bucket: in its region, within a time limit, and again if they may work.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use async_trait::async_trait;
use aws_sdk_s3::{
    Client,
    config::{Region, http::HttpResponse},
    error::{ProvideErrorMetadata, SdkError},
    operation::head_object::HeadObjectOutput,
    primitives::DateTime,
};
use futures::stream;
use jiff::Timestamp;
use md5::{Digest, Md5};
use mirage_retry::Backoff;
use mirage_types::{Access, Errno, Kind, Result, Stat, path};
use parking_lot::Mutex;
use tracing::Instrument;

use super::{
    attributes::Lacks,
    connection::{Connection, Endpoint},
    failure::{Attempt, Failure, Reason, Target},
    interceptors::{AcceptGzip, SignedHeaders},
    options::Options,
};
use crate::{
    metadata::Loss,
    meter,
    remote::{self, REPLY_TIMEOUT, Reply, Server, root_cause},
    source::changed,
};

/// A request on its way, as the SDK's `send` returns it.
pub(super) trait Request<T, E>:
    Future<Output = Result<T, SdkError<E, HttpResponse>>>
{
}
impl<T, E, F: Future<Output = Result<T, SdkError<E, HttpResponse>>>> Request<T, E> for F {}

/// What the name of an S3 Express directory bucket ends in.
const DIRECTORY_BUCKET: &str = "--x-s3";

pub(super) struct Bucket {
    pub(super) name: String,
    prefix: String,
    connection: Arc<Connection>,
    route: Mutex<Route>,
    is_mounted_as_r2: bool,
    /// Whether it has refused a body without a checksum, as one with a default lock does.
    wants_checksums: AtomicBool,
    pub(super) options: Options,
    pub(super) lacks: Lacks,
    pub(super) loss: Loss,
    /// The tasks that abort uploads in parts whose sync was cancelled.
    pub(super) dropped_uploads: tokio_util::task::TaskTracker,
}

/// How requests reach the bucket.
#[derive(Default)]
struct Route {
    /// Set once it proves not to be the connection's.
    region: Option<Region>,
    /// The client with that region and the mount's headers, and the endpoint that it was made from.
    client: Option<(Arc<Endpoint>, Client)>,
}

impl Bucket {
    pub(super) fn new(name: &str, prefix: &str, settings: &Access, is_r2: bool) -> Result<Self> {
        Ok(Self {
            name: name.to_owned(),
            prefix: prefix.to_owned(),
            connection: Connection::shared(settings),
            route: Mutex::default(),
            is_mounted_as_r2: is_r2,
            wants_checksums: AtomicBool::new(false),
            options: Options::new(settings)?,
            lacks: Lacks::default(),
            loss: Loss::of(settings)?,
            dropped_uploads: super::multipart::task_set(),
        })
    }

    pub(super) async fn is_r2(&self) -> Result<bool> {
        Ok(self.is_mounted_as_r2 || self.connection.endpoint().await?.is_r2())
    }

    /// Whether it lists in order, from any key and by any prefix. A directory bucket does none of these.
    pub(super) fn lists_in_order(&self) -> bool {
        !self.name.ends_with(DIRECTORY_BUCKET)
    }

    /// The `Content-MD5` of a body, if the bucket or the object's lock calls for one.
    pub(super) fn digest(&self, body: &[u8], is_locked: bool) -> Option<String> {
        let is_needed = is_locked || self.wants_checksums.load(Relaxed);
        is_needed.then(|| data_encoding::BASE64.encode(&Md5::digest(body)))
    }

    /// The bucket's name for a file.
    pub(super) fn object(&self, key: &str) -> String {
        path::join(&self.prefix, key)
    }

    /// What the names of everything below a directory start with.
    pub(super) fn below(&self, key: &str) -> String {
        let object = self.object(key);
        if object.is_empty() { object } else { object + "/" }
    }

    fn client(&self, endpoint: &Arc<Endpoint>) -> Client {
        let mut route = self.route.lock();
        if let Some((made_from, client)) = &route.client
            && Arc::ptr_eq(made_from, endpoint)
        {
            return client.clone();
        }
        let client = derive(&endpoint.client, route.region.clone(), &self.options.headers);
        route.client = Some((endpoint.clone(), client.clone()));
        client
    }

    /// A client without the mount's headers, which would become part of a URL's signature.
    pub(super) async fn presigner(&self) -> Result<Client> {
        let endpoint = self.connection.endpoint().await?;
        Ok(derive(&endpoint.client, self.route.lock().region.clone(), &[]))
    }

    /// Sends a request once, unless a refusal says how to send it instead.
    pub(super) async fn attempt<T, E, R>(
        &self,
        limit: Duration,
        request: impl Fn(Client) -> R,
    ) -> Attempt<T>
    where
        R: Request<T, E>,
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        let mut is_redirected = false;
        let mut has_added_checksum = false;
        let mut is_renewed = false;
        loop {
            let endpoint = self.connection.endpoint().await?;
            let client = self.client(&endpoint);
            let target = Target {
                endpoint: &endpoint.name,
                bucket: &self.name,
                region: client.config().region().map(Region::as_ref),
                operation: operation::<T>(),
            };
            let span = meter::request("s3", target.operation, target.endpoint);
            // The SDK's futures take many kilobytes each.
            let sent = Box::pin(request(client.clone())).instrument(span);
            let failure = match tokio::time::timeout(limit, sent).await {
                Ok(Ok(output)) => return Ok(output),
                Ok(Err(error)) => target.explain(&error),
                Err(_) => target.silence(),
            };
            match failure.reason {
                Reason::Elsewhere(region) if !is_redirected => {
                    *self.route.lock() = Route { region: Some(Region::new(region)), client: None };
                    is_redirected = true;
                }
                Reason::NeedsChecksum if !has_added_checksum => {
                    tracing::info!(bucket = self.name, "sending checksums, as the bucket asks");
                    self.wants_checksums.store(true, Relaxed);
                    has_added_checksum = true;
                }
                Reason::Expired if !is_renewed => {
                    tracing::info!(
                        bucket = self.name,
                        "loading credentials again, as they have expired"
                    );
                    self.connection.expire(&endpoint).await;
                    is_renewed = true;
                }
                _ => return Err(failure),
            }
        }
    }

    /// Sends a request that is safe to repeat, until it is answered or not worth another attempt.
    pub(super) async fn persist<T, E, R>(
        &self,
        limit: Duration,
        request: impl Fn(Client) -> R,
    ) -> Attempt<T>
    where
        R: Request<T, E>,
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        let mut backoff = Backoff::default();
        loop {
            let failure = match self.attempt(limit, &request).await {
                Ok(output) => return Ok(output),
                Err(failure) => failure,
            };
            match failure.reason {
                Reason::Retryable(retry) if backoff.wait(retry).await => {}
                _ => return Err(failure),
            }
        }
    }

    /// Sends a `GET` or a `HEAD` for an object's bytes as they are stored. R2 decompresses a gzip-encoded
    /// object unless the request accepts gzip, and may compress another if it does.
    async fn as_stored<T, E, R>(
        &self,
        request: impl Fn(Client, AcceptGzip) -> R,
        is_recoded: fn(&T) -> bool,
    ) -> Attempt<T>
    where
        R: Request<T, E>,
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        if self.is_r2().await? {
            let reply = self.persist(REPLY_TIMEOUT, |s3| request(s3, AcceptGzip(true))).await?;
            if !is_recoded(&reply) {
                return Ok(reply);
            }
        }
        self.persist(REPLY_TIMEOUT, |s3| request(s3, AcceptGzip(false))).await
    }

    async fn head_object(&self, key: &str) -> Attempt<HeadObjectOutput> {
        let request = |s3: Client, encoding: AcceptGzip| {
            let head = s3.head_object().bucket(&self.name).key(self.object(key));
            head.customize().interceptor(encoding).send()
        };
        self.as_stored(request, |head| is_recoded(head.e_tag(), head.content_length)).await
    }

    /// The headers of a file's object, if there is one.
    pub(super) async fn headers(&self, key: &str) -> Result<Option<HeadObjectOutput>> {
        let mut head = self.head_object(key).await;
        if matches!(head, Err(Failure { reason: Reason::Unexplained, .. })) {
            self.find_cause(key).await?;
            // That may have renewed the credentials.
            head = self.head_object(key).await;
        }
        match head {
            Ok(headers) => Ok(Some(headers)),
            Err(Failure { reason: Reason::Missing, .. }) => Ok(None),
            Err(failure) => Err(failure.error),
        }
    }

    /// The refusal of a `HEAD` has no body to give its cause, and that of a `GET` has one.
    async fn find_cause(&self, key: &str) -> Result<()> {
        let request = |s3: Client| {
            s3.get_object().bucket(&self.name).key(self.object(key)).range("bytes=0-0").send()
        };
        match self.attempt(REPLY_TIMEOUT, request).await {
            Err(Failure { reason: Reason::Permanent | Reason::Expired, error }) => Err(error),
            _ => Ok(()),
        }
    }

    pub(super) fn file(
        &self,
        key: &str,
        size: Option<i64>,
        modified: Option<DateTime>,
        tag: Option<&str>,
    ) -> Stat {
        Stat {
            size: size.and_then(|size| size.try_into().ok()),
            // A listing has milliseconds and a header does not, and the two must agree.
            modified: modified.and_then(|time| Timestamp::from_second(time.secs()).ok()),
            version: tag.map(version),
            ..self.stat(key, Kind::File)
        }
    }

    pub(super) fn stat(&self, key: &str, kind: Kind) -> Stat {
        Stat { id: remote::identity(&self.name, &self.object(key)), ..Stat::of(kind) }
    }
}

/// A client like another, for a region and with more headers.
fn derive(client: &Client, region: Option<Region>, headers: &[(String, String)]) -> Client {
    if region.is_none() && headers.is_empty() {
        return client.clone();
    }
    let mut config = client.config().to_builder().interceptor(SignedHeaders(headers.to_vec()));
    if let Some(region) = region {
        config = config.region(region);
    }
    Client::from_conf(config.build())
}

/// Whether a reply was compressed or decompressed on its way, which weakens its ETag and hides its length.
fn is_recoded(tag: Option<&str>, length: Option<i64>) -> bool {
    length.is_none() || tag.is_some_and(|tag| tag.starts_with("W/"))
}

/// The name of the operation that answers with a `T`: the SDK calls that `GetObjectOutput`, say.
fn operation<T>() -> &'static str {
    std::any::type_name::<T>().rsplit(':').next().unwrap_or_default().trim_end_matches("Output")
}

/// The version that an ETag stands for.
pub(super) fn version(tag: &str) -> String {
    tag.trim_matches('"').to_owned()
}

/// The ETag that a version stands for.
pub(super) fn tag(version: &str) -> String {
    format!("\"{version}\"")
}

#[async_trait]
impl Server for Bucket {
    async fn head(&self, key: &str) -> Result<Stat> {
        let found = self.headers(key).await?.ok_or(Errno::NotFound)?;
        Ok(self.file(key, found.content_length, found.last_modified, found.e_tag()))
    }

    async fn get(
        &self,
        key: &str,
        range: Option<String>,
        version: Option<&str>,
    ) -> Result<Option<Reply>> {
        self.get_object(key, range, version, None).await
    }
}

impl Bucket {
    /// As [`Server::get`]. With an `id`, it is for that version of the object.
    pub(super) async fn get_object(
        &self,
        key: &str,
        range: Option<String>,
        version: Option<&str>,
        id: Option<&str>,
    ) -> Result<Option<Reply>> {
        let request = |s3: Client, encoding: AcceptGzip| {
            let get = s3.get_object().bucket(&self.name).key(self.object(key));
            let get = get.set_version_id(id.map(str::to_owned));
            let get = get.set_range(range.clone()).set_if_match(version.map(tag));
            get.customize().interceptor(encoding).send()
        };
        let found = self.as_stored(request, |it| is_recoded(it.e_tag(), it.content_length)).await;
        let found = match found {
            Ok(found) => found,
            Err(Failure { reason: Reason::PastEnd, .. }) => return Ok(None),
            Err(Failure { reason: Reason::Condition, .. }) => return Err(changed()),
            Err(failure) => return Err(failure.error),
        };
        let stat = self.file(key, found.content_length, found.last_modified, found.e_tag());
        let body = stream::unfold(found.body, async |mut body| {
            let chunk = body.next().await?;
            Some((chunk.map_err(|error| Errno::Io.because(root_cause(&error))), body))
        });
        // For the end of an empty object, stores send ranges such as `bytes 0--1/0`.
        let content_range = found.content_range.filter(|_| stat.size != Some(0));
        Reply::new(stat, content_range.as_deref(), Box::pin(body)).map(Some)
    }
}
