//! Redis's keys as a backend.

use std::{collections::BTreeSet, sync::Arc};

use async_stream::try_stream;
use async_trait::async_trait;
use bytes::Bytes;
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use mirage_types::{Access, Errno, Kind, Range, Result, Stat, WalkItem, path};
use redis::cmd;

use super::{keys::Keys, publish, values};
use crate::{
    Backend, ByteStream, Capabilities, Found, ListOptions, Outcome, Publication,
    address::Address,
    key_tree::Tree,
    remote,
    sharing::shared,
    source::{changed, check_key},
};

struct Redis(Arc<Keys>);

pub(super) fn open(url: &str, access: &Access) -> Result<Arc<dyn Backend>> {
    shared(url, access, || Ok(Redis(Arc::new(Keys::new(&Address::parse(url)?, access)?))))
}

/// The directory whose marker has this path.
fn marked(path: &str) -> Option<&str> {
    if path.is_empty() { Some(path) } else { path.strip_suffix('/') }
}

/// Those that have a marker, of the directories whose entries a walk from `top` lists.
fn marked_directories(top: &str, paths: &BTreeSet<String>, depth: u32) -> Vec<String> {
    let listed = paths.iter().filter(|path| path.matches('/').count() < depth as usize);
    listed.filter_map(|path| marked(path)).map(|below| path::join(top, below)).collect()
}

impl Redis {
    /// A file's type and metadata.
    async fn describe(&self, key: &str) -> Result<Option<(String, Stat)>> {
        Ok(self.0.describe(&[key.to_owned()]).await?.pop().flatten())
    }

    async fn content(&self, key: &str) -> Result<Option<(Stat, Bytes)>> {
        let Some((kind, mut stat)) = self.describe(key).await? else { return Ok(None) };
        let name = self.0.of_file(key);
        if kind != "string" {
            return Ok(Some((stat, values::read(&self.0.server, &name, &kind).await?)));
        }
        let value: Option<Vec<u8>> = self.0.server.ask("read", cmd("GET").arg(name)).await?;
        let Some(value) = value else { return Ok(None) };
        // It may have changed since it was described.
        stat.size = Some(value.len() as u64);
        stat.version = Some(publish::version(&value));
        Ok(Some((stat, value.into())))
    }
}

#[async_trait]
impl Backend for Redis {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            write: true,
            list: true,
            remote: true,
            sequential: true,
            ..Capabilities::default()
        }
    }

    async fn check(&self) -> Result<()> {
        self.describe("-").await.map(drop)
    }

    async fn lookup(&self, key: &str) -> Result<Found> {
        check_key(key)?;
        let directory = Found::At(self.0.stat(key, Kind::Directory));
        if key.is_empty() {
            return Ok(directory);
        }
        if let Some((_, stat)) = self.describe(key).await? {
            return Ok(Found::At(stat));
        }
        let (below, _) = self.0.scan(key, true).await?;
        Ok(if below.is_empty() { Found::Nothing } else { directory })
    }

    fn walk(&self, key: &str, options: ListOptions) -> BoxStream<'static, Result<WalkItem>> {
        let keys = self.0.clone();
        let top = key.to_owned();
        Box::pin(try_stream! {
            check_key(&top)?;
            let (paths, has_binary_key) = keys.scan(&top, false).await?;
            if has_binary_key {
                let stat = Err(Errno::NotUtf8.because("a key here is not text, so no path names it"));
                yield WalkItem { path: String::new(), stat };
            }
            let mut tree = Tree::new(options.depth_limit());
            let mut items = Vec::new();
            let directory = |below: &str| keys.stat(&path::join(&top, below), Kind::Directory);
            let filled = keys.filled_markers(marked_directories(&top, &paths, options.depth_limit())).await?;
            for path in paths {
                tree.add(&path, Stat::of(Kind::File), directory, &mut items);
                if let Some(marked) = marked(&path).filter(|marked| filled.contains(&path::join(&top, marked))) {
                    let why = "a key that ends in the separator holds data here, and no path can name it";
                    items.push(WalkItem { path: marked.to_owned(), stat: Err(Errno::Invalid.because(why)) });
                }
            }
            let is_file = |item: &WalkItem| item.stat.as_ref().is_ok_and(Stat::is_file);
            for some in items.chunks(1000) {
                let files = some.iter().filter(|item| is_file(item));
                let files: Vec<_> = files.map(|item| path::join(&top, &item.path)).collect();
                let mut described = keys.describe(&files).await?.into_iter();
                for item in some {
                    if !is_file(item) {
                        yield item.clone();
                    } else if let Some((_, stat)) = described.next().flatten() {
                        yield WalkItem { path: item.path.clone(), stat: Ok(stat) };
                    }
                }
            }
        })
    }

    async fn read(
        &self,
        key: &str,
        range: Range,
        version: Option<&str>,
    ) -> Result<(Stat, ByteStream)> {
        check_key(key)?;
        match self.content(key).await? {
            Some((stat, bytes)) if version.is_none() || stat.version.as_deref() == version => {
                Ok((stat, remote::part(stream::iter([Ok(bytes)]).boxed(), range)))
            }
            _ if version.is_some() => Err(changed()),
            _ => Err(match self.lookup(key).await? {
                Found::At(stat) if stat.is_dir() => Errno::IsADirectory.into(),
                _ => Errno::NotFound.into(),
            }),
        }
    }

    fn publish(&self, batch: Vec<Publication>) -> BoxStream<'static, (usize, Outcome)> {
        publish::publish(self.0.clone(), batch)
    }
}
