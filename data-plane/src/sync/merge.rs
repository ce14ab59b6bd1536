//! Joining a staged file with the version that its source has now.

use mirage_types::{Errno, Error, Kind, Range, Result};

use crate::{
    files::{
        Workspace,
        content::{self, whole},
        texts::{MAX_MERGED, MEMORY_PER_BYTE},
    },
    lines::{self, is_binary},
    store::{Body, Content, Staged},
};

pub(super) struct Merged {
    /// The source's version.
    pub(super) theirs: Body,
    /// What replaces that, or what is added to its end.
    pub(super) ours: Body,
    pub(super) is_append: bool,
}

pub(super) fn refuse(why: &str) -> Error {
    Errno::Unsupported.because(why)
}

async fn read_whole(workspace: &Workspace, staged: Content) -> Result<Vec<u8>> {
    whole(content::read(workspace, staged, 0..staged.size)).await
}

pub(super) async fn merge(
    workspace: &Workspace,
    change: &Staged,
    theirs: Option<&str>,
) -> Result<Merged> {
    let ours = change.inode.as_ref().filter(|inode| inode.kind == Kind::File);
    let ours = ours.ok_or_else(|| refuse("it is not staged as a file"))?.content;
    let theirs = theirs.ok_or_else(|| refuse("the source has deleted it"))?;
    let base = change.entry.base.version().ok_or_else(|| refuse("both sides created it"))?;
    let mount = workspace.mounts().published(&change.path).ok_or(Errno::ReadOnly)?;
    let blobs = &workspace.store().blobs;
    if let Some(kept) = change.appended_to() {
        let added = content::read(workspace, ours, kept..ours.size);
        return Ok(Merged {
            theirs: content::copy_of(workspace, &mount.file(&change.path, theirs), None).await?,
            ours: blobs.receive(workspace.id(), added, u64::MAX).await?,
            is_append: true,
        });
    }
    let original = match change.entry.original {
        Some(original) => read_whole(workspace, original).await?,
        None => {
            let cached = workspace.sources.cache.small_file(&mount.file(&change.path, base));
            cached.ok_or_else(|| refuse("the bytes of its base are no longer at hand"))?.into()
        }
    };
    let (stat, chunks) = workspace
        .sources
        .read_live(mount, mount.key(&change.path), Range::ALL, Some(theirs))
        .await?;
    let their_size = stat.size.unwrap_or(u64::MAX);
    if ours.size.max(their_size) > MAX_MERGED {
        return Err(refuse("it is too large to merge"));
    }
    let _reserved =
        workspace.shared.memory.reserve((ours.size + their_size) * MEMORY_PER_BYTE).await?;
    let theirs = whole(chunks).await?;
    let ours = read_whole(workspace, ours).await?;
    if [&original, &ours, &theirs].into_iter().any(|side| is_binary(side)) {
        return Err(refuse("it is not text"));
    }
    let merged = tokio::task::block_in_place(|| lines::merge(&original, &ours, &theirs, None));
    let merged = merged.ok_or_else(|| refuse("both sides changed the same lines"))?;
    Ok(Merged {
        theirs: blobs.receive_bytes(workspace.id(), theirs.into()).await?,
        ours: blobs.receive_bytes(workspace.id(), merged.into()).await?,
        is_append: false,
    })
}
