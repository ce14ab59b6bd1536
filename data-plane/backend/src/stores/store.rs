//! Looking, listing and reading.

use async_stream::try_stream;
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use mirage_types::{Errno, Kind, Result, Stat, path};
use opendal::{Entry, Metadata, Operator, options::ReaderOptions};

use super::{failure::failure, transport::Transport, write::TEMPORARY};
use crate::{
    Expect, Found, Publication,
    address::Scheme,
    meter,
    plain::{Abilities, Files, Listing, Reply, Span, Upload},
    source::changed,
};

/// How a version begins that is only a time in seconds and a size.
const COARSE: &str = "time-";

/// The most that the buffers between here and a server hold back of a write.
const BUFFERED: u64 = 16 << 20;

#[derive(Clone)]
pub(super) struct Store {
    pub(super) operator: Operator,
    pub(super) scheme: Scheme,
    prefix: String,
}

impl Store {
    pub(super) fn new(operator: Operator, scheme: Scheme, prefix: &str) -> Self {
        Self { operator: Transport::new(scheme).carry(operator), scheme, prefix: prefix.to_owned() }
    }

    /// Whether it is a list of objects, whose directories are made up from their names.
    pub(super) fn is_flat(&self) -> bool {
        matches!(self.scheme, Scheme::Gcs | Scheme::Azure)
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
        if self.scheme == Scheme::Azure
            && (key.contains('\\') || key.split('/').any(|it| it.ends_with('.')))
        {
            return Err(Errno::Invalid.because("on Azure a name cannot hold '\\' or end in '.'"));
        }
        Ok(format!("/{}", path::join(&self.prefix, key)))
    }

    /// Over HTTP the transport counts requests. SFTP has none, so there each operation is one.
    pub(super) fn count(&self, operation: &str) {
        if self.scheme == Scheme::Sftp {
            meter::add(meter::Cost::Request("sftp", operation));
        }
    }

    pub(super) fn describe(&self, metadata: &Metadata) -> Stat {
        if !metadata.is_file() {
            return Stat::of(if metadata.is_dir() { Kind::Directory } else { Kind::Device });
        }
        let modified = metadata
            .last_modified()
            .and_then(|time| Timestamp::try_from(std::time::SystemTime::from(time)).ok());
        let size = metadata.content_length();
        // Apache calls an ETag weak in its file's first second, and the same one strong after.
        let tag = metadata.etag().map(|tag| tag.trim_start_matches("W/").trim_matches('"'));
        let tag = if self.scheme == Scheme::Gcs { metadata.version() } else { tag };
        let coarse = || format!("{COARSE}{}-{size}", modified.unwrap_or_default().as_second());
        let version = tag.filter(|tag| !tag.is_empty()).map_or_else(coarse, str::to_owned);
        Stat { size: Some(size), modified, version: Some(version), ..Stat::of(Kind::File) }
    }

    /// What is at a path of OpenDAL's.
    pub(super) async fn stat(&self, path: &str) -> Result<Option<Stat>> {
        self.count("stat");
        match self.operator.stat(path).await.map_err(failure) {
            Err(error) if error.is_absent() => Ok(None),
            found => found.map(|metadata| Some(self.describe(&metadata))),
        }
    }

    /// The name of an entry in a directory's listing, unless it stands for that directory itself.
    fn name(&self, directory: &str, entry: &Entry) -> Option<String> {
        let (directory, path) = (directory.trim_start_matches('/'), entry.path());
        let name = if self.scheme == Scheme::WebDav {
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
        self.count("list");
        let (store, directory) = (self.clone(), self.directory(key));
        let mut lister = self.operator.lister(&directory).await.map_err(failure)?.map_err(failure);
        let first = lister.try_next().await?;
        let entry = move |entry: Entry| {
            let named =
                store.name(&directory, &entry).map(|name| (name, store.describe(entry.metadata())));
            std::future::ready(Ok(named))
        };
        Ok(stream::iter(first.map(Ok)).chain(lister).try_filter_map(entry).boxed())
    }

    /// SFTP's `stat` follows links. A link to a directory must not pass for one, or `rm -r` would
    /// empty its target, and only its parent's listing tells.
    async fn is_link(&self, key: &str) -> Result<bool> {
        let (parent, name) = path::split(key);
        let is_it =
            |(other, stat): (String, Stat)| std::future::ready(other == name && !stat.is_dir());
        self.entries(parent).await?.try_any(is_it).await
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
            Some(stat)
                if stat.is_dir() && self.scheme == Scheme::Sftp && self.is_link(key).await? =>
            {
                Ok(Some(Stat::of(Kind::Device)))
            }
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
        Some(Abilities { ranges: true, writes: true, conditions: self.is_flat() })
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
        let mut entries = match self.entries(key).await {
            Err(error) if error.errno() == Errno::Io && !key.is_empty() => {
                let is_directory = matches!(self.lookup(key).await?, Found::At(it) if it.is_dir());
                return Err(if is_directory { error } else { Errno::NotFound.into() });
            }
            entries => entries?,
        };
        let (store, key) = (self.clone(), key.to_owned());
        Ok(Box::pin(try_stream! {
            while let Some((name, mut stat)) = entries.try_next().await? {
                // A link to a file is that file, as it is to a lookup.
                if stat.kind == Kind::Device && let Ok(path) = store.file(&path::join(&key, &name)) {
                    stat = store.stat(&path).await.ok().flatten().filter(Stat::is_file).unwrap_or(stat);
                }
                if store.is_flat() || !name.starts_with(TEMPORARY) {
                    yield (name, stat);
                }
            }
        }))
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
        self.count("read");
        let options = ReaderOptions {
            if_version_match: (self.scheme == Scheme::Gcs).then(|| version.clone()),
            if_match: (self.scheme == Scheme::Azure).then(|| format!("\"{version}\"")),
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

    async fn put(&self, upload: &Upload<'_>) -> Result<String> {
        self.count("write");
        if self.is_flat() {
            self.put_object(upload).await
        } else {
            self.put_by_rename(upload).await
        }
    }

    async fn delete(&self, key: &str, expect: &Expect) -> Result<()> {
        self.count("delete");
        self.delete_file(key, expect).await
    }

    async fn make_directory(&self, key: &str) -> Result<()> {
        self.count("mkdir");
        self.operator.create_dir(&self.directory(key)).await.map_err(failure)?;
        // OpenDAL takes a refusal to mean that the directory is there.
        match self.is_flat() || self.stat(&self.directory(key)).await?.is_some() {
            true => Ok(()),
            false => Err(Errno::AccessDenied.because("the server did not make the directory")),
        }
    }

    async fn remove_directory(&self, key: &str) -> Result<()> {
        // WebDAV would remove what is in it too, and a file of that name.
        if !self.is_flat() {
            let is_directory = matches!(self.lookup(key).await?, Found::At(it) if it.is_dir());
            if !is_directory || self.entries(key).await?.try_next().await?.is_some() {
                return Ok(());
            }
        }
        self.count("rmdir");
        self.operator.delete(&self.directory(key)).await.map_err(failure)
    }

    async fn tidy(&self, change: &Publication) {
        if !self.is_flat()
            && let Ok(path) = self.temporary(change)
        {
            let _ = self.operator.delete(&path).await;
        }
    }

    fn is_coarse(&self, version: &str) -> bool {
        version.starts_with(COARSE)
    }

    /// Long enough for a slow link that several uploads share: 64 KiB a second each.
    fn allowance(&self, size: u64) -> std::time::Duration {
        std::time::Duration::from_secs(size.min(BUFFERED) >> 16)
    }
}
