//! Staged bytes: small runs go in their row, and others in blobs that never change.

use std::{
    io::{self, Write},
    ops::Range,
    sync::Arc,
};

use bytes::{Bytes, BytesMut};
use futures::{Stream, TryStreamExt};
use mirage_backend::ByteStream;
use mirage_types::{Errno, Result};
use tokio::task::block_in_place;

use super::{Sql, Store, leases::Lease, now, params};
use crate::cache::Cache;

/// The most bytes that sit in a row. Up to here a row is cheaper than a file with its two syncs.
pub(crate) const INLINE: usize = 256 << 10;

/// Content stops this far short of a full disk. Every call writes a row, so without room for those
/// nothing could be read, published or discarded.
const HEADROOM: u64 = 32 << 20;

/// Bytes that are ready to become an extent.
pub(crate) enum Body {
    Inline(Bytes),
    Blob { lease: Lease, size: u64 },
}

impl Body {
    pub(crate) fn size(&self) -> u64 {
        match self {
            Self::Inline(bytes) => bytes.len() as u64,
            Self::Blob { size, .. } => *size,
        }
    }

    /// Its blob, for an extent that this transaction writes.
    pub(super) fn blob(&self, sql: &dyn Sql) -> Result<Option<&str>> {
        let Self::Blob { lease, .. } = self else { return Ok(None) };
        lease.pin(sql).map(|()| Some(lease.id.as_str()))
    }

    pub(super) fn inline(&self) -> Option<&[u8]> {
        if let Self::Inline(bytes) = self { Some(bytes) } else { None }
    }
}

impl Store {
    /// Fails unless `bytes` more would leave the database its headroom.
    fn require_room(&self, bytes: usize) -> Result<()> {
        // The kernel has these counts in memory.
        let disk = rustix::fs::statvfs(&self.shelf.directory).map_err(io::Error::from)?;
        let [free, total] =
            [disk.f_bavail, disk.f_blocks].map(|blocks| blocks.saturating_mul(disk.f_frsize));
        // A filesystem that has no fixed size reports none.
        if total > 0 && free < bytes as u64 + HEADROOM.min(total / 4) {
            Err(Errno::NoSpace.into())
        } else {
            Ok(())
        }
    }

    /// Takes in a stream of at most `limit` bytes for a workspace.
    pub(crate) async fn receive(
        &self,
        workspace: &str,
        chunks: impl Stream<Item = Result<Bytes>>,
        limit: u64,
    ) -> Result<Body> {
        let mut chunks = std::pin::pin!(chunks);
        let mut start = BytesMut::new();
        while start.len() <= INLINE {
            match chunks.try_next().await? {
                Some(chunk) => start.extend_from_slice(&chunk),
                None => {
                    return self.require_room(start.len()).map(|()| Body::Inline(start.freeze()));
                }
            }
        }
        self.write_blob(workspace, start.freeze(), chunks, limit).await
    }

    /// The same bytes in a blob, so that they take no memory.
    pub(crate) async fn spill(&self, workspace: &str, body: Body) -> Result<Body> {
        match body {
            Body::Inline(bytes) => {
                self.write_blob(workspace, bytes, futures::stream::empty(), u64::MAX).await
            }
            blob => Ok(blob),
        }
    }

    async fn write_blob(
        &self,
        workspace: &str,
        start: Bytes,
        mut chunks: impl Stream<Item = Result<Bytes>> + Unpin,
        limit: u64,
    ) -> Result<Body> {
        let lease = self.lease(workspace, None)?;
        let mut file = self.shelf.create(&lease.id)?;
        let (mut size, mut next) = (0, Some(start));
        while let Some(chunk) = next {
            size += chunk.len() as u64;
            if size > limit {
                return Err(Errno::Quota.into());
            }
            self.require_room(chunk.len())?;
            block_in_place(|| file.write_all(&chunk))?;
            next = chunks.try_next().await?;
        }
        // A row may reach the disk at any time after its commit, and its blob must be there first.
        self.shelf.keep(&lease.id, file, size).await?;
        Ok(Body::Blob { lease, size })
    }

    /// Opens a range of a blob that is `size` bytes long.
    pub(crate) fn read_blob(
        &self,
        cache: &Arc<Cache>,
        id: &str,
        size: u64,
        range: Range<u64>,
    ) -> Result<ByteStream> {
        self.shelf.read(cache, id, size, range)
    }

    /// Whether a blob that has been opened is safe from collection with no lease.
    pub(crate) fn keeps_open_blobs(&self) -> bool {
        !self.shelf.is_remote()
    }

    /// Removes the blobs that no extent and no lease has.
    pub(crate) async fn sweep_blobs(&self) -> Result<()> {
        // The listing comes first: a blob in it has had its lease since before it was made.
        for ids in self.shelf.list().await?.chunks(1000) {
            self.remove_loose(ids).await?;
        }
        Ok(())
    }

    /// Removes blobs that a transaction has let go of. What this fails to remove is left to collection.
    pub(crate) async fn discard_blobs(&self, ids: &[String]) {
        if !ids.is_empty()
            && let Err(error) = self.remove_loose(ids).await
        {
            tracing::warn!(%error, "blobs are left for collection");
        }
    }

    /// A blob gains extents only under its lease, so one that has neither stays that way.
    async fn remove_loose(&self, ids: &[String]) -> Result<()> {
        let held = "SELECT 1 FROM extents WHERE blob = ?1 UNION ALL SELECT 1 FROM leases WHERE id = ?1 LIMIT 1";
        let loose = self.read(|sql| {
            let mut loose = Vec::new();
            if !sql.any("SELECT 1 FROM store WHERE keep_blobs_until > ?1", params![now()])? {
                for id in ids {
                    loose.extend((!sql.any(held, params![id])?).then(|| id.clone()));
                }
            }
            Ok(loose)
        })?;
        self.shelf.remove(&loose).await
    }
}
