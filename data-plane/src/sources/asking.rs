//! Asking the sources on behalf of one call, which is charged for it.

use std::{ops, sync::Arc};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use mirage_backend::{
    ByteStream, Found, ListOptions, Outcome, Outgoing, Presign, Publication, Sieve,
    meter::{self, Meter},
};
use mirage_loan::Ticket;
use mirage_types::{Consistency, Errno, Error, Metadata, Range, Result, Stat, WalkItem, path};

use super::{Cache, Mount, MountTable, pins};
use crate::store::{Blob, SourceFile, Store, WorkspaceId};

pub(crate) type Walk = BoxStream<'static, Result<WalkItem>>;

#[derive(Clone)]
pub(crate) struct Sources {
    pub(crate) store: Store,
    pub(crate) cache: Arc<Cache>,
    pub(crate) workspace: WorkspaceId,
    pub(crate) mounts: Arc<MountTable>,
    /// Where the costs go.
    pub(crate) meter: Arc<dyn Meter>,
}

impl Sources {
    pub(crate) async fn metered<T>(&self, request: impl Future<Output = T>) -> T {
        meter::scope(self.meter.clone(), request).await
    }

    fn metered_stream<T: 'static>(
        &self,
        open: impl FnOnce() -> BoxStream<'static, T>,
    ) -> BoxStream<'static, T> {
        meter::scope_stream(self.meter.clone(), open)
    }

    /// What a source has at a path now, whatever is pinned.
    pub(crate) async fn lookup_live(&self, mount: &Mount, path: &str) -> Result<Found> {
        self.metered(mount.backend.lookup(mount.key(path))).await
    }

    /// The same, for a path that may lie in no mount.
    pub(crate) async fn stat_live(&self, path: &str) -> Result<Option<Stat>> {
        let Some(mount) = self.mounts.find(path) else { return Ok(None) };
        match self.lookup_live(mount, path).await? {
            Found::At(stat) => Ok(Some(stat)),
            Found::Blocked { .. } | Found::Nothing | Found::Unseen(_) => Ok(None),
        }
    }

    pub(crate) async fn version_live(&self, path: &str) -> Result<Option<String>> {
        Ok(self.stat_live(path).await?.and_then(|stat| stat.version))
    }

    /// What a source has at a path, as far as its mount's consistency calls for asking.
    pub(crate) async fn lookup(&self, path: &str) -> Result<Found> {
        let mount = self.mounts.of(path)?;
        match pins::scope(mount) {
            Some(scope) => pins::lookup(self, mount, scope, path).await,
            None => self.lookup_live(mount, path).await,
        }
    }

    /// What a directory has at those of some paths that it can tell of in one go.
    pub(crate) async fn lookup_many(&self, mount: &Mount, paths: &[&str]) -> Vec<Option<Found>> {
        let keys = paths.iter().map(|path| mount.key(path).to_owned()).collect();
        self.metered(mount.backend.lookup_many(keys)).await
    }

    pub(crate) fn walk_live(&self, mount: &Mount, path: &str, max_depth: Option<u32>) -> Walk {
        let options = ListOptions::to_depth(max_depth);
        self.metered_stream(|| mount.backend.walk(mount.key(path), options))
    }

    /// What a source has below a path, likewise. With `kinds_only`, a file may come with only its kind.
    pub(crate) async fn walk(
        &self,
        path: &str,
        max_depth: Option<u32>,
        kinds_only: bool,
    ) -> Result<Walk> {
        let mount = self.mounts.of(path)?;
        if kinds_only && !mount.can.remote {
            let options = ListOptions { max_depth, kinds_only };
            return Ok(self.metered_stream(|| mount.backend.walk(mount.key(path), options)));
        }
        match pins::scope(mount) {
            Some(scope) => pins::walk(self, mount, scope, path, max_depth).await,
            None => Ok(self.walk_live(mount, path, max_depth)),
        }
    }

    /// Reads a range of a source's file, past the cache.
    pub(crate) async fn read_live(
        &self,
        mount: &Mount,
        key: &str,
        range: Range,
        version: Option<&str>,
    ) -> Result<(Stat, ByteStream)> {
        let (stat, bytes) = self.metered(mount.backend.read(key, range, version)).await?;
        Ok((stat, self.metered_stream(|| bytes)))
    }

    /// Reads a range of a directory's file as it is now, which may be lent to the holder of `ticket`.
    pub(crate) async fn read_lending(
        &self,
        mount: &Mount,
        key: &str,
        range: Range,
        ticket: Ticket,
    ) -> Result<(Stat, ByteStream)> {
        let (stat, bytes) = self.metered(mount.backend.read_lending(key, range, ticket)).await?;
        Ok((stat, self.metered_stream(|| bytes)))
    }

    /// Reads part of a database's table.
    pub(crate) async fn select(
        &self,
        mount: &Mount,
        key: &str,
        selection: mirage_types::Selection,
    ) -> Result<ByteStream> {
        let bytes = self.metered(mount.backend.select(key, selection)).await?;
        Ok(self.metered_stream(|| bytes))
    }

    /// Reads the lines of a source's file that may hold a needle, if the source can tell which those are.
    pub(crate) async fn search(
        &self,
        mount: &Mount,
        key: &str,
        needles: &[Bytes],
    ) -> Result<Option<ByteStream>> {
        let bytes = self.metered(mount.backend.search(key, needles)).await?;
        Ok(bytes.map(|bytes| self.metered_stream(|| bytes)))
    }

    /// Tells a source of files that are about to be read.
    pub(crate) async fn expect_reads(&self, mount: &Mount, keys: Vec<String>) {
        self.metered(mount.backend.expect_reads(keys)).await;
    }

    /// Reads a range of a source's file, of this size if that is known. With no version, it reads the
    /// current one. The metadata comes back only if the source was asked for it.
    pub(crate) async fn read(
        &self,
        mount: &Mount,
        file: &SourceFile,
        size: Option<u64>,
        range: Range,
    ) -> Result<(Option<Stat>, ByteStream)> {
        if let Some(id) = &file.version_id {
            let (stat, bytes) = self.metered(mount.backend.read_kept(&file.key, range, id)).await?;
            return Ok((Some(stat), self.metered_stream(|| bytes)));
        }
        let version = Some(file.version.as_str()).filter(|version| !version.is_empty());
        let is_cached = mount.can.remote
            && mount.consistency != Consistency::Always
            && version
                .is_some_and(|version| mount.backend.caches(version, size.unwrap_or(u64::MAX)));
        if !is_cached || (size.is_none() && range != Range::ALL) {
            let (stat, bytes) = self.read_live(mount, &file.key, range, version).await?;
            return Ok((Some(stat), bytes));
        }
        let span = range.within(size.unwrap_or(u64::MAX));
        let bytes = self.metered_stream(|| match size {
            Some(size) if !mount.can.sequential => {
                self.cache.read(&mount.backend, file.clone(), size, span)
            }
            _ => self.cache.read_in_order(&mount.backend, file.clone(), size, span),
        });
        let sources = self.clone();
        let consistency = mount.consistency;
        let path = path::join(&mount.prefix, &file.key);
        Ok((None, bytes.map_err(move |error| sources.explain(error, consistency, &path)).boxed()))
    }

    /// What to make of a failed read from the cache.
    fn explain(&self, error: Error, consistency: Consistency, path: &str) -> Error {
        match (error.errno(), consistency) {
            (Errno::Stale, Consistency::Cached) => Errno::Stale
                .because("the version that this workspace has pinned is gone: refresh it"),
            // The version cannot be served for the rest of its time, so the next open checks.
            (Errno::Stale, Consistency::Ttl) => {
                let unpinned = self.store.write(&self.workspace, |tx| {
                    pins::unpin(tx, &self.mounts, path);
                    Ok(())
                });
                unpinned.err().unwrap_or(error)
            }
            _ => error,
        }
    }

    /// Reads those of some files of a directory that are small, in one go.
    pub(crate) async fn read_small(
        &self,
        mount: &Mount,
        keys: Vec<String>,
        sieve: Sieve,
    ) -> Vec<Option<(Stat, Bytes)>> {
        self.metered(mount.backend.read_small(keys, sieve)).await
    }

    /// Reads a range of a blob, through the cache if blobs are in a bucket.
    pub(crate) fn read_blob(&self, blob: &Blob, range: ops::Range<u64>) -> Result<ByteStream> {
        self.store.blobs.read(blob, range, |bucket, range| {
            // A blob never changes, so it needs no version.
            let file = SourceFile {
                scope: "mirage-store".into(),
                key: blob.name.clone(),
                version: String::new(),
                version_id: None,
            };
            self.metered_stream(|| self.cache.read(bucket, file, blob.size, range))
        })
    }

    /// The attributes of a source's file, if there is one.
    pub(crate) async fn metadata(&self, path: &str) -> Result<Option<Metadata>> {
        let mount = self.mounts.of(path)?;
        match self.metered(mount.backend.metadata(mount.key(path), None)).await {
            Err(error) if error.is_absent() => Ok(None),
            found => found.map(Some),
        }
    }

    /// What it takes to bring back the file at a path, which is about to be changed.
    pub(crate) async fn outgoing(&self, mount: &Mount, path: &str) -> Result<Option<Outgoing>> {
        self.metered(mount.backend.outgoing(mount.key(path))).await
    }

    pub(crate) fn publish(
        &self,
        mount: &Mount,
        batch: Vec<Publication>,
    ) -> BoxStream<'static, (usize, Outcome)> {
        self.metered_stream(|| mount.backend.publish(batch))
    }

    pub(crate) async fn presign(
        &self,
        mount: &Mount,
        path: &str,
        request: Presign,
    ) -> Result<String> {
        self.metered(mount.backend.presign(mount.key(path), request)).await
    }
}
