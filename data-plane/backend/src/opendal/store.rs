//! Looking, listing and reading.

use std::future::ready;

use async_stream::try_stream;
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use mirage_types::{Errno, Kind, Result, Stat, path};
use opendal::{Entry, Metadata, Operator, options::ReaderOptions};

use super::{
    azure::SharedKey,
    failure::failure,
    objects,
    protocol::Protocol,
    transport::{Purpose, Transport},
    webdav,
};
use crate::{
    Expect, Found, Publication,
    adapter::{Abilities, Description, Files, Listing, Reply, Span, Upload, coarse, staging},
    metadata::Loss,
    source::changed,
};

/// The most that the buffers between here and a server hold back of a write.
const BUFFERED: u64 = 16 << 20;

#[derive(Clone)]
pub(super) struct Store {
    pub(super) operator: Operator,
    pub(super) protocol: Protocol,
    prefix: String,
    key: Option<SharedKey>,
    pub(super) loss: Loss,
}

impl Store {
    pub(super) fn new(
        operator: Operator,
        protocol: Protocol,
        prefix: &str,
        key: Option<SharedKey>,
        loss: Loss,
    ) -> Self {
        let operator = Transport { protocol, key: None, purpose: Purpose::General }.carry(operator);
        Self { operator, protocol, prefix: prefix.to_owned(), key, loss }
    }

    /// An operator for one operation, whose requests get what OpenDAL lacks for it.
    pub(super) fn operator_for(&self, purpose: Purpose) -> Operator {
        Transport { protocol: self.protocol, key: self.key.clone(), purpose }
            .carry(self.operator.clone())
    }

    /// Whether it is a list of objects, whose directories are made up from their names.
    pub(super) fn is_flat(&self) -> bool {
        matches!(self.protocol, Protocol::Gcs | Protocol::Azure)
    }

    /// A directory's path for OpenDAL. The slashes keep it from trimming spaces off the ends.
    pub(super) fn directory(&self, key: &str) -> String {
        match path::join(&self.prefix, key).as_str() {
            "" => "/".to_owned(),
            path => format!("/{path}/"),
        }
    }

    /// A file's path for OpenDAL, unless that would reach another file than the one that is named.
    pub(super) fn file(&self, key: &str) -> Result<String> {
        if key.ends_with(char::is_whitespace) {
            return Err(
                Errno::Invalid.because("on this source a file's name cannot end in a space")
            );
        }
        if self.protocol == Protocol::Azure
            && (key.contains('\\') || key.split('/').any(|it| it.ends_with('.')))
        {
            return Err(Errno::Invalid.because("on Azure a name cannot hold '\\' or end in '.'"));
        }
        Ok(format!("/{}", path::join(&self.prefix, key)))
    }

    pub(super) fn to_stat(&self, metadata: &Metadata) -> Stat {
        if !metadata.is_file() {
            return Stat::of(if metadata.is_dir() { Kind::Directory } else { Kind::Device });
        }
        let modified = metadata
            .last_modified()
            .and_then(|time| Timestamp::try_from(std::time::SystemTime::from(time)).ok());
        let size = metadata.content_length();
        // Apache calls an ETag weak in its file's first second, and the same one strong after.
        let tag = metadata.etag().map(|tag| tag.trim_start_matches("W/").trim_matches('"'));
        let tag = if self.protocol == Protocol::Gcs { metadata.version() } else { tag };
        let version = match tag {
            Some(tag) if !tag.is_empty() => tag.to_owned(),
            _ => coarse::version(modified, size),
        };
        Stat { size: Some(size), modified, version: Some(version), ..Stat::of(Kind::File) }
    }

    /// What is at a path of OpenDAL's.
    pub(super) async fn stat(&self, path: &str) -> Result<Option<Stat>> {
        match self.operator.stat(path).await.map_err(failure) {
            Err(error) if error.is_absent() => Ok(None),
            found => found.map(|metadata| Some(self.to_stat(&metadata))),
        }
    }

    /// The name of an entry in a directory's listing, unless it stands for that directory itself.
    fn name(&self, directory: &str, entry: &Entry) -> Option<String> {
        let directory = directory.trim_start_matches('/');
        let path = entry.path();
        let name = if self.protocol == Protocol::WebDav {
            // A server may give a whole URL, and may spell the directory its own way.
            let url = path.strip_prefix("https://").or(path.strip_prefix("http://"));
            let path = url.and_then(|url| url.split_once('/')).map_or(path, |(_, path)| path);
            path.splitn(directory.matches('/').count() + 1, '/')
                .nth(directory.matches('/').count())?
        } else {
            path.strip_prefix(directory)?
        };
        (!name.is_empty() && path != "/").then(|| name.strip_suffix('/').unwrap_or(name).to_owned())
    }

    /// A directory's entries as the store has them.
    pub(super) async fn entries(&self, key: &str) -> Result<Listing> {
        let store = self.clone();
        let directory = self.directory(key);
        let mut lister = self.operator.lister(&directory).await.map_err(failure)?.map_err(failure);
        let first = lister.try_next().await?;
        let entry = move |entry: Entry| {
            let named =
                store.name(&directory, &entry).map(|name| (name, store.to_stat(entry.metadata())));
            ready(Ok(named))
        };
        Ok(stream::iter(first.map(Ok)).chain(lister).try_filter_map(entry).boxed())
    }

    async fn find(&self, key: &str) -> Result<Option<Stat>> {
        let file = self.file(key);
        let found = match &file {
            Ok(path) => self.stat(path).await?,
            Err(_) => None,
        };
        match found {
            None if self.is_flat() || file.is_err() => match self.stat(&self.directory(key)).await?
            {
                None => file.map(|_| None),
                directory => Ok(directory),
            },
            found => Ok(found),
        }
    }

    /// Servers of directories answer in many ways for a path that passes through a file.
    async fn is_blocked(&self, key: &str) -> bool {
        for (slash, _) in key.rmatch_indices('/') {
            if let Ok(found) = self.find(key.get(..slash).unwrap_or_default()).await {
                return !found.is_some_and(|stat| stat.is_dir());
            }
        }
        false
    }
}

#[async_trait]
impl Files for Store {
    fn known_abilities(&self) -> Option<Abilities> {
        Some(Abilities {
            ranges: true,
            writes: true,
            conditions: self.is_flat(),
            metadata: self.is_flat(),
        })
    }

    async fn abilities(&self) -> Result<Abilities> {
        self.known_abilities().ok_or(Errno::Io.into())
    }

    async fn check(&self) -> Result<()> {
        if self.is_flat() || self.prefix.is_empty() {
            return self.entries("").await.map(drop);
        }
        self.stat(&self.directory("")).await?.map(drop).ok_or(Errno::NotFound.into())
    }

    async fn lookup(&self, key: &str) -> Result<Found> {
        match self.find(key).await {
            Err(error) if error.errno() == Errno::Io && self.is_blocked(key).await => {
                Ok(Found::Nothing)
            }
            found => Ok(found?.map_or(Found::Nothing, Found::At)),
        }
    }

    async fn list(&self, key: &str) -> Result<Listing> {
        let entries = match self.entries(key).await {
            Err(error) if error.errno() == Errno::Io && !key.is_empty() => {
                let is_directory = matches!(self.lookup(key).await?, Found::At(it) if it.is_dir());
                return Err(if is_directory { error } else { Errno::NotFound.into() });
            }
            entries => entries?,
        };
        let is_flat = self.is_flat();
        Ok(entries.try_filter(move |(name, _)| ready(is_flat || !staging::is_upload(name))).boxed())
    }

    async fn read(&self, key: &str, span: Span) -> Result<Reply> {
        let path = self.file(key)?;
        let stat = match self.stat(&path).await {
            Err(error) if error.errno() == Errno::Io && self.is_blocked(key).await => None,
            found => found?,
        };
        let stat = stat.filter(|stat| !stat.is_dir()).ok_or(Errno::NotFound)?;
        let Some(version) = stat.version.clone() else {
            return Err(Errno::Unsupported.because("it is not a regular file"));
        };
        let range = span.within(stat.size);
        if range.is_empty() {
            return Ok((stat, stream::empty().boxed()));
        }
        coarse::wait_until_settled(&stat).await;
        let options = ReaderOptions {
            if_version_match: (self.protocol == Protocol::Gcs).then(|| version.clone()),
            if_match: (self.protocol == Protocol::Azure).then(|| format!("\"{version}\"")),
            ..ReaderOptions::default()
        };
        let reader = self.operator.reader_options(&path, options).await.map_err(failure)?;
        let mut chunks = reader.into_stream(range).await.map_err(failure)?.map_err(failure);
        // So that a request which fails for the moment is made again.
        let mut next = match chunks.try_next().await {
            Err(error) if matches!(error.errno(), Errno::Again | Errno::Unreachable) => {
                return Err(error);
            }
            first => first,
        };
        let store = self.clone();
        let body = try_stream! {
            while let Ok(Some(buffer)) = &next {
                yield buffer.to_bytes();
                next = chunks.try_next().await;
            }
            // Where a read takes no condition, only a look after it shows that it had one version.
            let must_look = !store.is_flat() || next.is_err();
            if must_look && store.stat(&path).await?.and_then(|now| now.version) != Some(version) {
                Err(changed())?;
            }
            next?;
        };
        Ok((stat, Box::pin(body)))
    }

    async fn describe(&self, key: &str) -> Result<Option<Description>> {
        if self.is_flat() { objects::describe(self, key).await } else { Ok(None) }
    }

    async fn has_written(&self, upload: &Upload<'_>, current: &Stat) -> Result<bool> {
        if !self.is_flat() {
            return upload.is_at_source(current).await;
        }
        let change = upload.change;
        let Some(file) = upload.ask(|| objects::describe(self, &change.key)).await? else {
            return Ok(false);
        };
        Ok(file.version == current.version && file.change_id.as_ref() == Some(&change.id))
    }

    async fn put(&self, upload: &Upload<'_>) -> Result<String> {
        if self.is_flat() {
            objects::put(self, upload).await
        } else {
            webdav::put(self, upload).await
        }
    }

    async fn delete(&self, key: &str, expect: &Expect) -> Result<()> {
        objects::delete(self, key, expect).await
    }

    async fn make_directory(&self, key: &str) -> Result<()> {
        self.operator.create_dir(&self.directory(key)).await.map_err(failure)?;
        // OpenDAL takes a refusal to mean that the directory is there.
        match self.is_flat() || self.stat(&self.directory(key)).await?.is_some() {
            true => Ok(()),
            false => Err(Errno::AccessDenied.because("the server did not make the directory")),
        }
    }

    async fn remove_directory(&self, key: &str) -> Result<()> {
        if !self.is_flat() {
            return webdav::remove_directory(self, key).await;
        }
        self.operator.delete(&self.directory(key)).await.map_err(failure)
    }

    async fn tidy(&self, change: &Publication) -> Result<bool> {
        if self.is_flat() { Ok(false) } else { webdav::tidy(self, change).await }
    }

    async fn abandon(&self, change: &Publication) -> Result<bool> {
        if self.is_flat() { Ok(false) } else { webdav::abandon(self, change).await }
    }

    fn is_coarse(&self, version: &str) -> bool {
        coarse::is_coarse(version)
    }

    /// Long enough for a slow link that several uploads share: 64 KiB a second each.
    fn allowance(&self, size: u64) -> std::time::Duration {
        std::time::Duration::from_secs(size.min(BUFFERED) >> 16)
    }
}
