//! The backend for a directory.

use std::path::Path;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use mirage_loan::Ticket;
use mirage_types::{Range, Result, Stat, WalkItem};

use super::{
    attributes::Attributes,
    publish, read,
    root::{Root, SEARCH, open_file, unblock},
    walk,
};
use crate::{
    Backend, ByteStream, Capabilities, Found, ListOptions, Outcome, Outgoing, Publication,
};

pub(crate) struct Directory(Root);

impl Directory {
    pub(crate) fn new(root: &Path) -> Self {
        Self(Root::new(root))
    }
}

#[async_trait]
impl Backend for Directory {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            write: true,
            list: true,
            symlinks: true,
            attributes: true,
            in_place: true,
            ..Capabilities::default()
        }
    }

    async fn outgoing(&self, key: &str) -> Result<Option<Outgoing>> {
        let Found::At(stat) = self.lookup(key).await? else { return Ok(None) };
        let mut ownership = None;
        if stat.is_file() || stat.is_dir() {
            let root = self.0.clone();
            let key = key.to_owned();
            let read = move || {
                let (directory, name) = key.rsplit_once('/').unwrap_or(("", &key));
                Attributes::of(&open_file(&root.open(directory, SEARCH)?, name)?)
            };
            // What cannot be opened can still be renamed, which keeps all of that.
            ownership = unblock(read).await.ok().map(Attributes::into_ownership);
        }
        Ok(Some(Outgoing { stat, metadata: Default::default(), version_id: None, ownership }))
    }

    async fn check(&self) -> Result<()> {
        let root = self.0.clone();
        let opened = unblock(move || root.open("", SEARCH)).await;
        opened.map(drop).map_err(|error| error.about(self.0.path().display()))
    }

    async fn lookup(&self, key: &str) -> Result<Found> {
        let root = self.0.clone();
        let key = key.to_owned();
        unblock(move || root.lookup(&key)).await
    }

    async fn lookup_many(&self, keys: Vec<String>) -> Vec<Option<Found>> {
        let root = self.0.clone();
        unblock(move || Ok(root.lookup_many(&keys))).await.unwrap_or_default()
    }

    fn walk(&self, key: &str, options: ListOptions) -> BoxStream<'static, Result<WalkItem>> {
        walk::walk(self.0.clone(), key.to_owned(), options.depth_limit(), options.kinds_only)
    }

    async fn read(
        &self,
        key: &str,
        range: Range,
        version: Option<&str>,
    ) -> Result<(Stat, ByteStream)> {
        read::read(self.0.clone(), key.to_owned(), range, version.map(str::to_owned), None).await
    }

    async fn read_lending(
        &self,
        key: &str,
        range: Range,
        ticket: Ticket,
    ) -> Result<(Stat, ByteStream)> {
        read::read(self.0.clone(), key.to_owned(), range, None, Some(ticket)).await
    }

    async fn read_small(
        &self,
        keys: Vec<String>,
        sieve: crate::Sieve,
    ) -> Vec<Option<(Stat, Bytes)>> {
        let root = self.0.clone();
        unblock(move || Ok(read::small_files(&root, &keys, &sieve))).await.unwrap_or_default()
    }

    fn publish(&self, batch: Vec<Publication>) -> BoxStream<'static, (usize, Outcome)> {
        publish::publish(self.0.clone(), batch)
    }
}
