//! Sending requests to one bucket: in its region, within a time limit, and again if they may work.

use std::{
    sync::{Arc, PoisonError, RwLock},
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
use mirage_retry::Backoff;
use mirage_types::{Access, Errno, Error, Kind, Result, Stat, path};
use tracing::Instrument;

use super::{
    attributes::Lacks,
    connection::Connection,
    failure::{Attempt, Failure, Reason, Target},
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

pub(super) struct Bucket {
    pub(super) name: String,
    prefix: String,
    connection: Arc<Connection>,
    /// The client for the bucket's region, once that proves not to be the connection's.
    regional: RwLock<Option<Client>>,
    pub(super) lacks: Lacks,
    pub(super) loss: Loss,
}

impl Bucket {
    pub(super) fn new(name: &str, prefix: &str, settings: &Access) -> Result<Self> {
        Ok(Self {
            name: name.to_owned(),
            prefix: prefix.to_owned(),
            connection: Connection::shared(settings),
            regional: RwLock::default(),
            lacks: Lacks::default(),
            loss: Loss::of(settings)?,
        })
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

    pub(super) async fn client(&self) -> Client {
        let regional = self.regional.read().unwrap_or_else(PoisonError::into_inner).clone();
        match regional {
            Some(client) => client,
            None => self.connection.endpoint().await.client.clone(),
        }
    }

    /// Sends a request once, apart from following the bucket to its region.
    pub(super) async fn attempt<T, E, R>(
        &self,
        limit: Duration,
        request: impl Fn(Client) -> R,
    ) -> Attempt<T>
    where
        R: Request<T, E>,
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        let endpoint = &self.connection.endpoint().await.name;
        let mut followed = false;
        loop {
            let client = self.client().await;
            let region = client.config().region().map(Region::as_ref);
            let target = Target { endpoint, bucket: &self.name, region };
            let span = meter::request("s3", operation::<T>(), endpoint);
            // The SDK's futures take many kilobytes each.
            let sent = Box::pin(request(client.clone())).instrument(span);
            let failure = match tokio::time::timeout(limit, sent).await {
                Ok(Ok(output)) => return Ok(output),
                Ok(Err(error)) => target.explain(&error),
                Err(_) => target.silence(),
            };
            match failure.reason {
                Reason::Elsewhere(region) if !followed => {
                    let config = client.config().to_builder().region(Region::new(region)).build();
                    *self.regional.write().unwrap_or_else(PoisonError::into_inner) =
                        Some(Client::from_conf(config));
                    followed = true;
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

    /// The headers of a file's object, if there is one.
    pub(super) async fn headers(&self, key: &str) -> Result<Option<HeadObjectOutput>> {
        let request = |s3: Client| s3.head_object().bucket(&self.name).key(self.object(key)).send();
        match self.persist(REPLY_TIMEOUT, request).await {
            Ok(headers) => Ok(Some(headers)),
            Err(Failure { reason: Reason::Missing, .. }) => Ok(None),
            Err(Failure { reason: Reason::Unexplained, error }) => {
                Err(self.why_refused(key).await.unwrap_or(error))
            }
            Err(failure) => Err(failure.error),
        }
    }

    /// The refusal of a `HEAD` has no body to give its cause, and that of a `GET` has one.
    async fn why_refused(&self, key: &str) -> Option<Error> {
        let request = |s3: Client| {
            s3.get_object().bucket(&self.name).key(self.object(key)).range("bytes=0-0").send()
        };
        let failure = self.attempt(REPLY_TIMEOUT, request).await.err()?;
        (failure.reason == Reason::Permanent).then_some(failure.error)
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
        let request = |s3: Client| {
            let get = s3.get_object().bucket(&self.name).key(self.object(key));
            let get = get.set_version_id(id.map(str::to_owned));
            get.set_range(range.clone()).set_if_match(version.map(tag)).send()
        };
        let found = match self.persist(REPLY_TIMEOUT, request).await {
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
