//! The backend over a source that implements [`Files`].

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::stream::BoxStream;
use mirage_types::{Access, Errno, Kind, Metadata, Range, Result, Stat, WalkItem};
use quick_cache::sync::Cache;

use super::{Abilities, Files, attempts::with_retries, publish, read, walk};
use crate::{
    Backend, ByteStream, Capabilities, Found, ListOptions, Outcome, Publication,
    meter::Counted,
    remote::{REPLY_TIMEOUT, identity},
    source::{changed, check_key},
};

/// The cache asks for this much at a time. Without ranges, each such request would read the file
/// from its start.
const CACHE_BLOCK: u64 = 1 << 20;

/// Far more than the uploads that one sync has under way when it is cut off.
const MAX_REFUTED: usize = 1024;

#[derive(Clone)]
pub(crate) struct Adapter {
    pub(super) files: Arc<dyn Files>,
    /// The source's URL.
    pub(super) url: Arc<str>,
    /// How long the source may be silent.
    pub(super) timeout: Duration,
    /// The ids of changes whose last attempt is known not to have arrived. A sync asks about an
    /// attempt and then repeats it, and the question clears away the upload that was the proof.
    pub(super) refuted: Arc<Cache<String, ()>>,
}

/// Makes a backend of `files`, with the time limit of the mount's option `timeout`.
pub(crate) fn open(
    files: impl Files + 'static,
    url: &str,
    access: &Access,
) -> Result<Arc<dyn Backend>> {
    let adapter = Adapter {
        files: Arc::new(files),
        url: url.into(),
        timeout: timeout_of(access)?,
        refuted: Arc::new(Cache::new(MAX_REFUTED)),
    };
    Ok(Arc::new(Counted(adapter)))
}

fn timeout_of(access: &Access) -> Result<Duration> {
    let Some(text) = access.options.get("timeout") else { return Ok(REPLY_TIMEOUT) };
    match text.parse::<f64>() {
        Ok(seconds) if (0.001..=3600.0).contains(&seconds) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err(Errno::Invalid.because("the option 'timeout' is in seconds, up to 3600")),
    }
}

impl Adapter {
    pub(super) async fn abilities(&self) -> Result<Abilities> {
        with_retries(self.timeout, || self.files.abilities()).await
    }

    /// The attributes that a file passes on when it is moved, if there is such a file.
    pub(super) async fn attributes(&self, key: &str) -> Result<Option<Metadata>> {
        check_key(key)?;
        let described = with_retries(self.timeout, || self.files.describe(key)).await?;
        Ok(described.map(|file| file.metadata))
    }

    /// Gives a file its inode number.
    pub(super) fn numbered(&self, key: &str, stat: Stat) -> Stat {
        Stat { id: identity(&self.url, key), links: 1, ..stat }
    }
}

#[async_trait]
impl Backend for Adapter {
    fn capabilities(&self) -> Capabilities {
        let write = self.files.known_abilities().is_none_or(|can| can.writes);
        let metadata = self.files.known_abilities().is_some_and(|can| can.metadata);
        Capabilities { write, metadata, list: true, remote: true, ..Capabilities::default() }
    }

    fn caches(&self, version: &str, size: u64) -> bool {
        let has_ranges = self.files.known_abilities().is_some_and(|can| can.ranges);
        (has_ranges || size <= CACHE_BLOCK) && !self.files.is_coarse(version)
    }

    async fn check(&self) -> Result<()> {
        let checked = with_retries(self.timeout, || self.files.check()).await;
        checked.map_err(|error| error.about(&self.url))
    }

    async fn lookup(&self, key: &str) -> Result<Found> {
        check_key(key)?;
        if key.is_empty() {
            return Ok(Found::At(self.numbered(key, Stat::of(Kind::Directory))));
        }
        Ok(match with_retries(self.timeout, || self.files.lookup(key)).await? {
            Found::At(stat) => Found::At(self.numbered(key, stat)),
            Found::Blocked { length, stat } => {
                let stat = self.numbered(key.get(..length).unwrap_or(key), stat);
                Found::Blocked { length, stat }
            }
            Found::Nothing | Found::Unseen(_) => Found::Nothing,
        })
    }

    fn walk(&self, key: &str, options: ListOptions) -> BoxStream<'static, Result<WalkItem>> {
        walk::walk(self.clone(), key.to_owned(), options.depth_limit())
    }

    async fn read(
        &self,
        key: &str,
        range: Range,
        version: Option<&str>,
    ) -> Result<(Stat, ByteStream)> {
        read::read(self, key, range, version).await
    }

    async fn metadata(&self, key: &str, version: Option<&str>) -> Result<Metadata> {
        check_key(key)?;
        if !self.capabilities().metadata {
            return Ok(Metadata::default());
        }
        if key.is_empty() {
            return Err(Errno::IsADirectory.into());
        }
        let described = with_retries(self.timeout, || self.files.describe(key)).await?;
        let current = described.as_ref().and_then(|file| file.version.as_deref());
        if version.is_some() && version != current {
            return Err(changed());
        }
        Ok(described.ok_or(Errno::NotFound)?.metadata)
    }

    fn publish(&self, batch: Vec<Publication>) -> BoxStream<'static, (usize, Outcome)> {
        publish::publish(self.clone(), batch)
    }

    async fn ignored_conditions(&self, key: &str) -> Result<Vec<&'static str>> {
        check_key(key)?;
        publish::ignored_conditions(self, key).await
    }
}
