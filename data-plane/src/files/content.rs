//! The bytes of staged content, as streams.

use std::{collections::VecDeque, ops, sync::Arc};

use async_stream::try_stream;
use bytes::{Bytes, BytesMut};
use futures::{StreamExt, TryStreamExt, stream};
use mirage_backend::ByteStream;
use mirage_proto::MAX_CHUNK;
use mirage_types::{Errno, Error, Range, Result};
use parking_lot::Mutex;

use super::Workspace;
use crate::store::{Body, Content, INLINE, Piece, SourceFile, Stored};

/// The small contents that one query fetches: at most this many, and about this many bytes.
const GROUP_FILES: usize = 128;
const GROUP_BYTES: u64 = 4 << 20;

/// How many groups stay in memory. A backend reads its files in about the order given.
const GROUPS_KEPT: usize = 4;

/// Copies a source's file into the store.
pub(crate) async fn copy_of(
    workspace: &Workspace,
    file: &SourceFile,
    size: Option<u64>,
) -> Result<Body> {
    let quota = workspace.opened.quota;
    if size.is_some_and(|size| size > quota) {
        return Err(Errno::Quota.into());
    }
    let (_, bytes) =
        workspace.sources.read(workspace.mounts().lender(file)?, file, size, Range::ALL).await?;
    workspace.store().blobs.receive(workspace.id(), bytes, quota).await
}

/// A range of staged content.
pub(crate) fn read(workspace: &Workspace, content: Content, range: ops::Range<u64>) -> ByteStream {
    let workspace = workspace.clone();
    let start = async move {
        let pieces = workspace.store().pieces(&[(content, range)])?.pop().ok_or(Errno::Io)??;
        Result::<_>::Ok(read_pieces(&workspace, content, pieces))
    };
    stream::once(start).try_flatten().boxed()
}

/// All of a stream that is known to be short.
pub(crate) async fn whole(chunks: ByteStream) -> Result<Vec<u8>> {
    chunks.map_ok(Vec::from).try_concat().await
}

fn zeros(length: u64) -> ByteStream {
    static ZEROS: [u8; 64 << 10] = [0; 64 << 10];
    let chunk = move |start: u64| {
        Ok(Bytes::from_static(&ZEROS).slice(..(length - start).min(ZEROS.len() as u64) as usize))
    };
    stream::iter((0..length).step_by(ZEROS.len()).map(chunk)).boxed()
}

fn is_inline(piece: &Piece) -> bool {
    matches!(piece.stored, Stored::Bytes(_) | Stored::Row(..))
}

/// The bytes of inline pieces, as one.
fn join(workspace: &Workspace, mut run: Vec<Piece>) -> Result<Bytes> {
    if run.iter().any(|piece| matches!(piece.stored, Stored::Row(..))) {
        workspace.store().fetch_rows(&mut run)?;
    }
    if let [only] = &run[..] {
        return Ok(only.bytes().ok_or(Errno::Io)?);
    }
    let mut joined = BytesMut::new();
    for piece in run {
        joined.extend_from_slice(&piece.bytes().ok_or(Errno::Io)?);
    }
    Ok(joined.freeze())
}

/// Whether the caller could hold a read up until its content has been collected. Anything shorter is read,
/// or opened, before that.
fn needs_lease(workspace: &Workspace, pieces: &[Piece]) -> bool {
    let is_one_open = match pieces {
        [Piece { stored: Stored::Blob(_), .. }] => workspace.store().blobs.stay_open(),
        [_] => true,
        _ => false,
    };
    !is_one_open && pieces.iter().map(Piece::length).sum::<u64>() > MAX_CHUNK as u64
}

pub(super) fn read_pieces(
    workspace: &Workspace,
    content: Content,
    pieces: Vec<Piece>,
) -> ByteStream {
    let is_short_series = pieces.len() > 1 && !needs_lease(workspace, &pieces);
    let chunks = read_in_turn(workspace, content, pieces);
    if !is_short_series {
        return chunks;
    }
    // Nothing keeps its later pieces, so they are all read with the first.
    let all = async { Ok::<_, Error>(stream::iter(chunks.try_collect::<Vec<_>>().await?).map(Ok)) };
    stream::once(all).try_flatten().boxed()
}

fn read_in_turn(workspace: &Workspace, content: Content, pieces: Vec<Piece>) -> ByteStream {
    let workspace = workspace.clone();
    Box::pin(try_stream! {
        let mut _lease = None;
        if needs_lease(&workspace, &pieces) {
            _lease = Some(workspace.store().blobs.lease(workspace.id(), content.log)?);
        }
        let mut pieces = pieces.into_iter().peekable();
        while let Some(piece) = pieces.next() {
            let mut chunks = match &piece.stored {
                Stored::Zeros => zeros(piece.length()),
                Stored::Blob(blob) => workspace.sources.read_blob(blob, piece.range)?,
                Stored::Source(file, size) => {
                    let range = Range::Span { offset: piece.range.start, length: piece.length() };
                    workspace.sources.read(workspace.mounts().lender(file)?, file, Some(*size), range).await?.1
                }
                Stored::Bytes(_) | Stored::Row(..) => {
                    let mut length = piece.length();
                    let mut run = vec![piece];
                    while length <= (MAX_CHUNK - INLINE) as u64 && let Some(next) = pieces.next_if(is_inline) {
                        length += next.length();
                        run.push(next);
                    }
                    stream::iter([join(&workspace, run)]).boxed()
                }
            };
            while let Some(chunk) = chunks.try_next().await? {
                yield chunk;
            }
        }
    })
}

/// Many contents, of which the small ones are fetched by the hundred when the first of them is read.
pub(crate) struct ContentBatch {
    workspace: Workspace,
    groups: Mutex<Groups>,
}

/// The pieces of each content of a group.
type Fetched = Arc<Vec<Result<Vec<Piece>>>>;

#[derive(Default)]
struct Groups {
    contents: Vec<Vec<Content>>,
    /// The bytes of the last group.
    bytes: u64,
    fetched: VecDeque<(usize, Fetched)>,
}

impl ContentBatch {
    pub(crate) fn new(workspace: &Workspace) -> Arc<Self> {
        Arc::new(Self { workspace: workspace.clone(), groups: Mutex::default() })
    }

    /// A content, for a backend to read.
    pub(crate) fn add(self: &Arc<Self>, content: Content) -> Arc<dyn mirage_backend::Content> {
        let mut slot = None;
        if !content.borrowed && content.stored_bytes() <= INLINE as u64 {
            let mut groups = self.groups.lock();
            if groups.contents.last().is_none_or(|last| last.len() == GROUP_FILES)
                || groups.bytes > GROUP_BYTES
            {
                groups.contents.push(Vec::new());
                groups.bytes = 0;
            }
            groups.bytes += content.stored_bytes();
            let group = groups.contents.len() - 1;
            groups.contents[group].push(content);
            slot = Some((group, groups.contents[group].len() - 1));
        }
        Arc::new(Member { batch: self.clone(), content, slot })
    }

    fn fetch(&self, group: usize) -> Result<Fetched> {
        let mut groups = self.groups.lock();
        if let Some((_, fetched)) = groups.fetched.iter().find(|(kept, _)| *kept == group) {
            return Ok(fetched.clone());
        }
        let wanted: Vec<_> =
            groups.contents[group].iter().map(|content| (*content, 0..content.size)).collect();
        let fetched = Arc::new(self.workspace.store().pieces(&wanted)?);
        groups.fetched.truncate(GROUPS_KEPT - 1);
        groups.fetched.push_front((group, fetched.clone()));
        Ok(fetched)
    }
}

struct Member {
    batch: Arc<ContentBatch>,
    content: Content,
    /// Its group, and its place in that.
    slot: Option<(usize, usize)>,
}

impl mirage_backend::Content for Member {
    fn size(&self) -> u64 {
        self.content.size
    }

    fn read(&self, range: ops::Range<u64>) -> ByteStream {
        let Some((group, index)) = self.slot else {
            return read(&self.batch.workspace, self.content, range);
        };
        let batch = self.batch.clone();
        let content = self.content;
        let start = async move {
            match batch.fetch(group)?.get(index) {
                Some(pieces) => {
                    Ok(read_pieces(&batch.workspace, content, within(pieces.clone()?, range)))
                }
                None => Result::<_>::Ok(read(&batch.workspace, content, range)),
            }
        };
        stream::once(start).try_flatten().boxed()
    }
}

/// A range of the pieces of a whole content.
fn within(pieces: Vec<Piece>, range: ops::Range<u64>) -> Vec<Piece> {
    let mut kept = Vec::new();
    let mut start = 0;
    for mut piece in pieces {
        let end = start + piece.length();
        if start.max(range.start) < end.min(range.end) {
            piece.range.start += range.start.saturating_sub(start);
            piece.range.end -= end.saturating_sub(range.end);
            kept.push(piece);
        }
        start = end;
    }
    kept
}

/// One content, for a backend to read.
pub(super) fn readable(
    workspace: &Workspace,
    content: Content,
) -> Arc<dyn mirage_backend::Content> {
    ContentBatch::new(workspace).add(content)
}
