//! Staged bytes: small runs go in their row, and others in files that never change.

use std::{
    fs::{self, File},
    io::{self, Write},
    ops::Range,
    os::unix::fs::FileExt,
    sync::Arc,
};

use async_stream::try_stream;
use bytes::{Bytes, BytesMut};
use futures::{Stream, TryStreamExt};
use mirage_backend::ByteStream;
use mirage_proto::MAX_CHUNK;
use mirage_types::{Errno, Result};
use tokio::task::block_in_place;

use super::{Store, leases::Lease};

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

    pub(super) fn blob(&self) -> Option<&str> {
        if let Self::Blob { lease, .. } = self { Some(&lease.id) } else { None }
    }

    pub(super) fn inline(&self) -> Option<&[u8]> {
        if let Self::Inline(bytes) = self { Some(bytes) } else { None }
    }
}

impl Store {
    /// Fails unless `bytes` more would leave the database its headroom.
    fn require_room(&self, bytes: usize) -> Result<()> {
        let disk = block_in_place(|| rustix::fs::statvfs(&*self.blobs)).map_err(io::Error::from)?;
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
        let mut file = block_in_place(|| File::create_new(self.blobs.join(&lease.id)))?;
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
        block_in_place(|| file.sync_data().and_then(|()| File::open(&*self.blobs)?.sync_all()))?;
        Ok(Body::Blob { lease, size })
    }

    /// Opens a range of a blob. Once it is open, collection cannot take it away.
    pub(crate) fn read_blob(&self, id: &str, range: Range<u64>) -> Result<ByteStream> {
        let file = match block_in_place(|| File::open(self.blobs.join(id))) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Err(Errno::Stale.into());
            }
            opened => Arc::new(opened?),
        };
        Ok(Box::pin(try_stream! {
            for start in range.clone().step_by(MAX_CHUNK) {
                let mut bytes = vec![0; MAX_CHUNK.min((range.end - start) as usize)];
                block_in_place(|| file.read_exact_at(&mut bytes, start))?;
                yield Bytes::from(bytes);
            }
        }))
    }

    /// The id of every blob.
    pub(crate) fn list_blobs(&self) -> Result<Vec<String>> {
        block_in_place(|| {
            let name = |entry: io::Result<fs::DirEntry>| {
                Ok(entry?.file_name().to_string_lossy().into_owned())
            };
            fs::read_dir(&*self.blobs)?.map(name).collect()
        })
    }

    /// Removes blobs. One that is gone already is no error.
    pub(crate) fn remove_blobs<'a>(&self, ids: impl IntoIterator<Item = &'a String>) -> Result<()> {
        ids.into_iter().try_for_each(|id| {
            match block_in_place(|| fs::remove_file(self.blobs.join(id))) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
                _ => Ok(()),
            }
        })
    }
}
