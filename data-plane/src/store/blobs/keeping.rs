//! Taking bytes in, reading them back, and removing those that nothing has.

use std::{
    collections::HashSet,
    io::{self, Write},
    ops::Range,
    sync::Arc,
};

use bytes::{Bytes, BytesMut};
use futures::{Stream, TryStreamExt};
use mirage_backend::{Backend, ByteStream};
use mirage_types::{Errno, Result};
use tokio::task::block_in_place;

use super::{
    Place,
    checksums::{self, Checksums},
    leases::Lease,
};
use crate::store::{
    WorkspaceId,
    database::{Database, Sql, params},
    now,
};

/// The most bytes that sit in a row. Up to here a row is cheaper than a file with its two syncs.
pub(crate) const INLINE: usize = 256 << 10;

/// Whatever grows the store stops this far short of a full disk. Every call writes a row, so without room
/// for those nothing could be read, published or discarded.
const HEADROOM: u64 = 32 << 20;

#[derive(Clone)]
pub(crate) struct Blob {
    pub(crate) name: String,
    pub(crate) size: u64,
    /// A blob from format 1 has none.
    pub(in crate::store) checksums: Option<Bytes>,
}

/// Bytes that are ready to become an extent.
pub(crate) enum Body {
    Inline(Bytes),
    Blob { blob: Blob, _lease: Lease },
}

impl Body {
    pub(crate) fn size(&self) -> u64 {
        match self {
            Self::Inline(bytes) => bytes.len() as u64,
            Self::Blob { blob, .. } => blob.size,
        }
    }
}

/// The blobs of a store. Clones are the same.
#[derive(Clone)]
pub(crate) struct Blobs {
    pub(in crate::store) database: Arc<dyn Database>,
    pub(in crate::store) place: Arc<Place>,
}

impl Blobs {
    /// Fails unless `bytes` more would leave the database its headroom.
    pub(crate) fn require_room(&self, bytes: u64) -> Result<()> {
        // The kernel has these counts in memory.
        let disk = rustix::fs::statvfs(&self.place.directory).map_err(io::Error::from)?;
        let free = disk.f_bavail.saturating_mul(disk.f_frsize);
        let total = disk.f_blocks.saturating_mul(disk.f_frsize);
        // A filesystem that has no fixed size reports none.
        if total > 0 && free < bytes + HEADROOM.min(total / 4) {
            return Err(Errno::NoSpace.into());
        }
        Ok(())
    }

    /// Takes in a stream of at most `limit` bytes for a workspace.
    pub(crate) async fn receive(
        &self,
        workspace: &WorkspaceId,
        chunks: impl Stream<Item = Result<Bytes>>,
        limit: u64,
    ) -> Result<Body> {
        let mut chunks = std::pin::pin!(chunks);
        let mut start = BytesMut::new();
        while start.len() <= INLINE {
            match chunks.try_next().await? {
                Some(chunk) => start.extend_from_slice(&chunk),
                None => return Ok(Body::Inline(start.freeze())),
            }
        }
        self.write(workspace, start.freeze(), chunks, limit).await
    }

    /// Takes in bytes that are all at hand.
    pub(crate) async fn receive_bytes(
        &self,
        workspace: &WorkspaceId,
        bytes: Bytes,
    ) -> Result<Body> {
        if bytes.len() <= INLINE {
            return Ok(Body::Inline(bytes));
        }
        self.spill(workspace, bytes).await
    }

    /// Puts bytes in a blob, so that they take no memory.
    pub(crate) async fn spill(&self, workspace: &WorkspaceId, bytes: Bytes) -> Result<Body> {
        self.write(workspace, bytes, futures::stream::empty(), u64::MAX).await
    }

    async fn write(
        &self,
        workspace: &WorkspaceId,
        start: Bytes,
        mut chunks: impl Stream<Item = Result<Bytes>> + Unpin,
        limit: u64,
    ) -> Result<Body> {
        let lease = self.lease(workspace, None)?;
        let mut file = self.place.create(&lease.id)?;
        let mut checksums = Checksums::default();
        let mut size = 0;
        let mut next = Some(start);
        while let Some(chunk) = next {
            size += chunk.len() as u64;
            if size > limit {
                return Err(Errno::Quota.into());
            }
            self.require_room(chunk.len() as u64)?;
            checksums.add(&chunk);
            block_in_place(|| file.write_all(&chunk))?;
            next = chunks.try_next().await?;
        }
        // A row may reach the disk at any time after its commit, and its blob must be there first.
        self.place.keep(&lease.id, file, size).await?;
        let blob = Blob { name: lease.id.clone(), size, checksums: Some(checksums.finish()) };
        Ok(Body::Blob { blob, _lease: lease })
    }

    /// Opens a range of a blob. One that is gone is `ESTALE`. If blobs are in a bucket, `fetch` reads a
    /// range of this one from there.
    pub(crate) fn read(
        &self,
        blob: &Blob,
        range: Range<u64>,
        fetch: impl FnOnce(&Arc<dyn Backend>, Range<u64>) -> ByteStream,
    ) -> Result<ByteStream> {
        let Some(sums) = &blob.checksums else { return self.place.read(&blob.name, range, fetch) };
        let blocks = self.place.read(&blob.name, checksums::blocks_of(&range, blob.size), fetch)?;
        Ok(checksums::verified(blocks, sums.clone(), range, blob.size))
    }

    /// Whether a blob that has been opened is safe from collection with no lease.
    pub(crate) fn stay_open(&self) -> bool {
        !self.place.is_remote()
    }

    /// Removes the blobs that no extent and no lease has.
    pub(crate) async fn sweep(&self) -> Result<()> {
        // The listing comes first: a blob in it has had its lease since before it was made.
        for names in self.place.list().await?.chunks(1000) {
            self.place.remove(&self.removable(names)?).await?;
        }
        Ok(())
    }

    /// Removes those of some blobs that nothing has, and names them. What this fails to remove is left
    /// to collection.
    pub(in crate::store) async fn discard(&self, names: &[String]) -> HashSet<String> {
        let remove = async {
            let removable = self.removable(names)?;
            self.place.remove(&removable).await.map(|()| removable)
        };
        match remove.await {
            Ok(removed) => removed.into_iter().collect(),
            Err(error) => {
                tracing::warn!(%error, "blobs are left for collection");
                HashSet::new()
            }
        }
    }

    /// A blob gains extents only under its lease or from another extent, so one that has neither stays
    /// that way. During a backup none may go.
    fn removable(&self, names: &[String]) -> Result<Vec<String>> {
        let statement = "SELECT CAST(?1 AS TEXT) FROM store WHERE keep_blobs_until <= ?2
            AND NOT EXISTS (SELECT 1 FROM extents WHERE blob = ?1)
            AND NOT EXISTS (SELECT 1 FROM leases WHERE id = ?1)";
        let each = names.iter().map(|name| params![name, now()]).collect();
        let sql: &dyn Sql = &*self.database;
        block_in_place(|| sql.rows_for_each(statement, each))
    }
}
