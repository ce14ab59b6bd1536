//! Comparing and merging the bytes of files, wherever they are. An operation asks for that as for any fact.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use mirage_backend::ByteStream;
use mirage_types::{Errno, Error, Kind, Range, Result};
use tokio::task::block_in_place;

use super::{Flow, Operation, Workspace, content, facts};
use crate::{
    lines::{self, Side},
    store::{Body, Content, FileState, SourceFile},
};

/// The largest side of a merge by lines.
pub(crate) const MAX_MERGED: u64 = 4 << 20;

/// What a merge takes in memory for each byte of its sides, if all their lines are empty.
pub(crate) const MEMORY_PER_BYTE: u64 = 64;

/// Bytes that never change.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Text {
    Stored(Content),
    /// A source's file, of this size.
    Source(SourceFile, Option<u64>),
    /// What a merge gives.
    Merged(Arc<Sides>),
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Sides {
    pub(crate) base: Text,
    pub(crate) ours: Text,
    pub(crate) theirs: Text,
    pub(crate) favoured: Option<Side>,
}

/// The merged bytes, or why there are none.
pub(crate) type Merge<T> = Result<T, &'static str>;

impl Text {
    pub(crate) fn of(file: &FileState) -> Option<Self> {
        let of_source = || file.source.clone().map(|source| Self::Source(source, file.size));
        file.content.map(Self::Stored).or_else(of_source).filter(|_| file.kind == Kind::File)
    }

    fn size(&self) -> Option<u64> {
        match self {
            Self::Stored(content) => Some(content.size),
            Self::Source(_, size) => *size,
            Self::Merged(_) => None,
        }
    }

    /// Its bytes. If they are gone, that is `ESTALE`.
    pub(crate) fn read(&self, workspace: &Workspace) -> ByteStream {
        let workspace = workspace.clone();
        match self.clone() {
            Self::Stored(content) => content::read(&workspace, content, 0..content.size),
            Self::Source(file, size) => {
                let open = async move {
                    let mount = workspace.mounts().lender(&file)?;
                    Result::<_>::Ok(workspace.sources.read(mount, &file, size, Range::ALL).await?.1)
                };
                stream::once(open).try_flatten().boxed()
            }
            Self::Merged(sides) => {
                let again = async move {
                    merged_bytes(&workspace, &sides).await?.map_err(|_| Errno::Stale.into())
                };
                stream::once(again).boxed()
            }
        }
    }

    /// All of its bytes, unless they are more than `limit`.
    pub(crate) async fn whole(&self, workspace: &Workspace, limit: u64) -> Result<Option<Vec<u8>>> {
        if self.size().is_some_and(|size| size > limit) {
            return Ok(None);
        }
        let mut chunks = self.read(workspace);
        let mut bytes = Vec::new();
        while let Some(chunk) = chunks.try_next().await? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() as u64 > limit {
                return Ok(None);
            }
        }
        Ok(Some(bytes))
    }
}

fn is_gone(error: &Error) -> bool {
    error.errno() == Errno::Stale || error.is_absent()
}

async fn merged_bytes(workspace: &Workspace, sides: &Sides) -> Result<Merge<Bytes>> {
    let mut texts = Vec::new();
    for text in [&sides.base, &sides.ours, &sides.theirs] {
        match text.whole(workspace, MAX_MERGED).await {
            Ok(Some(bytes)) if lines::is_binary(&bytes) => return Ok(Err("it is not text")),
            Ok(Some(bytes)) => texts.push(bytes),
            Ok(None) => return Ok(Err("it is too large to merge")),
            Err(error) if is_gone(&error) => {
                return Ok(Err("the bytes that they started from are gone"));
            }
            Err(error) => return Err(error),
        }
    }
    let size: usize = texts.iter().map(Vec::len).sum();
    let _reserved = workspace.shared.memory.reserve(size as u64 * MEMORY_PER_BYTE).await?;
    let merged = block_in_place(|| lines::merge(&texts[0], &texts[1], &texts[2], sides.favoured));
    Ok(merged.map(Bytes::from).ok_or("they changed the same lines"))
}

pub(super) async fn make_merge(workspace: &Workspace, sides: &Sides) -> Result<Merge<Body>> {
    match merged_bytes(workspace, sides).await? {
        Ok(bytes) => workspace.store().blobs.receive_bytes(workspace.id(), bytes).await.map(Ok),
        Err(why) => Ok(Err(why)),
    }
}

/// The next bytes of a stream, after those that are `left`. They are empty at its end.
async fn refill(left: Bytes, chunks: &mut ByteStream) -> Result<Bytes> {
    let mut next = left;
    while next.is_empty() {
        let Some(chunk) = chunks.try_next().await? else { break };
        next = chunk;
    }
    Ok(next)
}

/// Whether two texts have the same bytes. Those that are gone are like no others.
pub(super) async fn compare(workspace: &Workspace, one: &Text, other: &Text) -> Result<bool> {
    let compare = async {
        let mut ones = one.read(workspace);
        let mut others = other.read(workspace);
        let mut left = Bytes::new();
        let mut right = Bytes::new();
        loop {
            left = refill(left, &mut ones).await?;
            right = refill(right, &mut others).await?;
            let length = left.len().min(right.len());
            if length == 0 || left.split_to(length) != right.split_to(length) {
                return Ok(length == 0 && left.is_empty() && right.is_empty());
            }
        }
    };
    match compare.await {
        Err(error) if is_gone(&error) => Ok(false),
        compared => compared,
    }
}

/// Whether two texts have the same bytes, for an operation.
pub(crate) fn are_same(op: &Operation<'_>, one: &Text, other: &Text) -> Flow<bool> {
    if one == other {
        return Ok(true);
    }
    if one.size().zip(other.size()).is_some_and(|(one, other)| one != other) {
        return Ok(false);
    }
    facts::comparison(op, one, other)
}
