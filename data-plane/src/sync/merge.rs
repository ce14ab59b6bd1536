//! Joining a staged file with the version that its source has now.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use mirage_backend::ByteStream;
use mirage_types::{Errno, Kind, Range, Result};

use super::Staged;
use crate::{
    store::{Body, MAX_ORIGINAL},
    workspace::Workspace,
};

/// The largest side of a merge by lines.
const MAX_MERGED: u64 = 4 * MAX_ORIGINAL;

pub(super) struct Merged {
    /// The source's version.
    pub(super) theirs: Body,
    /// What replaces that, or what is added to its end.
    pub(super) ours: Body,
    pub(super) is_append: bool,
}

/// All of a stream that is known to be short.
pub(super) async fn whole(chunks: ByteStream) -> Result<Vec<u8>> {
    chunks.map_ok(Vec::from).try_concat().await
}

/// As git decides it.
pub(super) fn is_binary(bytes: &[u8]) -> bool {
    bytes.iter().take(8000).any(|&byte| byte == 0)
}

impl Workspace {
    pub(super) async fn merge(&self, change: &Staged, theirs: Option<&str>) -> Result<Merged> {
        let refuse = |why: &str| Errno::Unsupported.because(why);
        let ours = change
            .inode
            .as_ref()
            .filter(|inode| inode.kind == Kind::File)
            .ok_or_else(|| refuse("it is not staged as a file"))?;
        let theirs = theirs.ok_or_else(|| refuse("the source has deleted it"))?;
        let base = change.entry.base.version().ok_or_else(|| refuse("both sides created it"))?;
        let mount = self.table.published(&change.path).ok_or(Errno::ReadOnly)?;
        if let Some(kept) = change.appended_to() {
            let added = self.read_content(ours.content, kept..ours.content.size);
            return Ok(Merged {
                theirs: self.copy_of(&mount.file(&change.path, theirs), None).await?,
                ours: self.plane.store.receive(&self.table.id, added, u64::MAX).await?,
                is_append: true,
            });
        }
        let original = match change.entry.original {
            Some(original) => whole(self.read_content(original, 0..original.size)).await?,
            None => {
                let cached = self.plane.cache.small_file(&mount.file(&change.path, base));
                cached.ok_or_else(|| refuse("the bytes of its base are no longer at hand"))?.into()
            }
        };
        let (stat, chunks) =
            mount.backend.read(mount.key(&change.path), Range::ALL, Some(theirs)).await?;
        if ours.content.size.max(stat.size.unwrap_or(u64::MAX)) > MAX_MERGED {
            return Err(refuse("it is too large to merge"));
        }
        let theirs = whole(chunks).await?;
        let ours = whole(self.read_content(ours.content, 0..ours.content.size)).await?;
        if [&original, &ours, &theirs].into_iter().any(|side| is_binary(side)) {
            return Err(refuse("it is not text"));
        }
        let merged = tokio::task::block_in_place(|| diffy::merge_bytes(&original, &ours, &theirs));
        let merged = merged.map_err(|_| refuse("both sides changed the same lines"))?;
        let store = |bytes: Vec<u8>| {
            let chunks = stream::iter([Ok(Bytes::from(bytes))]).boxed();
            self.plane.store.receive(&self.table.id, chunks, u64::MAX)
        };
        Ok(Merged { theirs: store(theirs).await?, ours: store(merged).await?, is_append: false })
    }
}
