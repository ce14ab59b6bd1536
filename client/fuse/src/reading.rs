//! Reading, with read-ahead.
//!
//! A read asks the data plane for just its range. Once a descriptor has read a stretch in order, it
//! opens one stream to the end of the file, which runs ahead as far as flow control lets it.

use std::{
    collections::VecDeque,
    ops,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::{Bytes, BytesMut};
use futures::TryStreamExt;
use mirage_sdk::{Chunks, Destination, Errno, Range, Result, Stat};

use crate::{
    descriptors::Descriptor, drafts::Draft, memory::Share, nodes::Ino, rendering::Rendering,
    tree::Tree,
};

/// What a stream can hold: its flow-control window, a message being decoded, and those that are kept.
pub(crate) const STREAM_MEMORY: usize = 6 << 20;

/// How much is read in order before a stream is opened.
const STREAM_AFTER: u64 = 128 << 10;

/// The kernel's requests can overtake each other, so a stream keeps this much behind the last read,
/// and passes over this much to reach the next.
const SLACK: u64 = 512 << 10;

/// A stream that is not read for this long is ended, to free its memory.
const STREAM_IDLE_TIMEOUT: Duration = Duration::from_secs(3);

/// What a descriptor reads.
pub(crate) enum Content {
    /// Its node's bytes.
    Stored,
    /// The same, which are these for as long as the node has this edition.
    Small {
        bytes: Bytes,
        edition: u64,
        _share: Share,
    },
    /// The bytes of this version of the file at a path.
    Raw(String, Stat),
    /// A view, or a file whose source gives no size.
    Rendered(Arc<Rendering>),
    /// A view that is open for writing.
    Draft(tokio::sync::Mutex<Draft>),
    Preview {
        bytes: Bytes,
        _share: Share,
    },
}

/// Where stored bytes are asked for. Two that are equal give the same bytes.
#[derive(Clone, PartialEq)]
struct Origin {
    file: Destination,
    /// The version to insist on.
    seen: Option<Stat>,
    edition: u64,
}

struct Stream {
    chunks: Chunks,
    kept: VecDeque<Bytes>,
    /// The offsets of `kept`.
    range: ops::Range<u64>,
    edition: u64,
    used: Instant,
    _share: Share,
}

impl Stream {
    fn new(chunks: Chunks, offset: u64, edition: u64, share: Share) -> Self {
        let chunks = Box::pin(futures::StreamExt::fuse(chunks));
        let used = Instant::now();
        Self { chunks, kept: VecDeque::new(), range: offset..offset, edition, used, _share: share }
    }

    /// Whether a read at this offset can be served from it.
    fn reaches(&self, offset: u64) -> bool {
        (self.range.start..self.range.end + SLACK).contains(&offset)
    }

    /// Drops the chunks that end at or before this offset.
    fn drop_before(&mut self, offset: u64) {
        while let Some(first) = self.kept.front() {
            let end = self.range.start + first.len() as u64;
            if end > offset {
                break;
            }
            self.kept.pop_front();
            self.range.start = end;
        }
    }

    /// The bytes of `wanted`, which must not start before `self.range`.
    async fn read(&mut self, wanted: ops::Range<u64>) -> Result<Vec<Bytes>> {
        loop {
            self.drop_before(wanted.start.saturating_sub(SLACK));
            if self.range.end >= wanted.end {
                break;
            }
            let Some(chunk) = self.chunks.try_next().await? else { break };
            self.range.end += chunk.len() as u64;
            self.kept.push_back(chunk);
        }
        self.used = Instant::now();
        let mut start = self.range.start;
        let mut parts = Vec::new();
        for chunk in &self.kept {
            let part = within(chunk, start, &wanted);
            if !part.is_empty() {
                parts.push(part);
            }
            start += chunk.len() as u64;
        }
        Ok(parts)
    }
}

/// The part of `bytes`, which lie at `start`, that is wanted.
fn within(bytes: &Bytes, start: u64, wanted: &ops::Range<u64>) -> Bytes {
    let index = |offset: u64| offset.saturating_sub(start).min(bytes.len() as u64) as usize;
    bytes.slice(index(wanted.start)..index(wanted.end))
}

#[derive(Default)]
pub(crate) struct Reader {
    stream: Option<Stream>,
    /// The last stretch that was asked for in order.
    stretch: ops::Range<u64>,
}

impl Descriptor {
    /// Ends a stream that is not being read.
    pub(crate) fn end_idle_stream(&self) {
        if let Ok(mut reader) = self.reader.try_lock() {
            reader.stream.take_if(|stream| stream.used.elapsed() > STREAM_IDLE_TIMEOUT);
        }
    }
}

/// Logs an error's text, such as the line of a fault in a table. The kernel passes on only the errno.
pub(crate) fn log_cause(path: &str) -> impl FnOnce(&mirage_sdk::Error) {
    move |error| tracing::warn!("{path}: {error}")
}

impl Tree {
    pub(crate) async fn read(&self, number: u64, offset: u64, size: u32) -> Result<Vec<Bytes>> {
        let _share = self.memory.for_request(size as usize).await?;
        let descriptor = self.descriptors.get(number)?;
        let wanted = offset..offset.saturating_add(size.into());
        match &descriptor.content {
            Content::Preview { bytes, .. } => Ok(vec![within(bytes, 0, &wanted)]),
            Content::Draft(draft) => {
                let bytes = &draft.lock().await.bytes;
                let index = |offset: u64| offset.min(bytes.len() as u64) as usize;
                Ok(vec![Bytes::copy_from_slice(&bytes[index(wanted.start)..index(wanted.end)])])
            }
            Content::Rendered(rendering) => Ok(vec![rendering.clone().read(wanted).await?]),
            Content::Raw(path, stat) => {
                let file = Destination::Path(path.clone());
                let seen = Some(stat.clone());
                let origin = Origin { file, seen, edition: 0 };
                self.read_from(&descriptor, origin, wanted).await
            }
            Content::Small { bytes, edition, .. }
                if self.node(descriptor.ino, |node| {
                    node.edition == *edition && node.writers == 0
                })? =>
            {
                Ok(vec![within(bytes, 0, &wanted)])
            }
            Content::Stored | Content::Small { .. } => self.read_stored(&descriptor, wanted).await,
        }
    }

    async fn origin(&self, ino: Ino) -> Result<Origin> {
        let mut pending = self.lock(ino).await?;
        self.push(ino, &mut pending).await?;
        self.settle_node(ino).await?;
        let mut nodes = self.nodes.lock();
        let file = nodes.destination(ino)?;
        let node = nodes.get(ino)?;
        // A file that is open for writing is shared with the shell, as on a disk.
        let seen = if node.writers == 0 { Some(node.stat.clone()) } else { None };
        Ok(Origin { file, seen, edition: node.edition })
    }

    async fn read_stored(
        &self,
        descriptor: &Descriptor,
        wanted: ops::Range<u64>,
    ) -> Result<Vec<Bytes>> {
        let mut origin = self.origin(descriptor.ino).await?;
        loop {
            let error = match self.read_from(descriptor, origin.clone(), wanted.clone()).await {
                Err(error) => error,
                bytes => return bytes,
            };
            // This mount may have renamed or changed the file meanwhile.
            drop(self.paths.read().await);
            let tried = std::mem::replace(&mut origin, self.origin(descriptor.ino).await?);
            if tried == origin {
                let is_gone = error.is_absent() || error.errno() == Errno::BadDescriptor;
                return Err(if is_gone { Errno::Stale.into() } else { error });
            }
        }
    }

    async fn read_from(
        &self,
        descriptor: &Descriptor,
        Origin { file, seen, edition }: Origin,
        wanted: ops::Range<u64>,
    ) -> Result<Vec<Bytes>> {
        let mut reader = descriptor.reader.lock().await;
        let is_in_order = reader.stretch.end == wanted.start;
        let start = if is_in_order { reader.stretch.start } else { wanted.start };
        reader.stretch = start..wanted.end;
        reader.stream.take_if(|stream| stream.edition != edition);
        let is_streamed = reader.stream.as_ref().is_some_and(|stream| stream.reaches(wanted.start));
        let deserves_stream = wanted.start - start >= STREAM_AFTER;
        if !is_streamed && deserves_stream {
            reader.stream = None;
            if let Some(share) = self.memory.for_buffer(STREAM_MEMORY) {
                let rest = Range::From(wanted.start);
                let chunks = self.workspace.read_version(file.clone(), rest, seen.clone()).await?;
                reader.stream = Some(Stream::new(chunks, wanted.start, edition, share));
            }
        }
        if let Some(stream) = &mut reader.stream
            && stream.reaches(wanted.start)
        {
            match stream.read(wanted.clone()).await {
                // The data plane may have restarted. A lasting fault also fails the read below.
                Err(_) => reader.stream = None,
                bytes => return bytes,
            }
        }
        drop(reader);
        let range = Range::Span { offset: wanted.start, length: wanted.end - wanted.start };
        self.workspace.read_version(file, range, seen).await?.try_collect().await
    }

    /// A file's whole preview, so that its size can be shown.
    pub(crate) async fn preview(&self, path: &str) -> Result<(Bytes, Share)> {
        self.commit().await?;
        let mut share = self.memory.for_needed_buffer(STREAM_MEMORY).await?;
        let fetch = async {
            let mut chunks = self.workspace.render(path).await?;
            let mut all = BytesMut::new();
            while let Some(chunk) = chunks.try_next().await? {
                if all.len() + chunk.len() > STREAM_MEMORY / 2 {
                    return Err(
                        Errno::FileTooLarge.because("its preview is too long: read @preview")
                    );
                }
                all.extend_from_slice(&chunk);
            }
            Ok(all)
        };
        let all = fetch.await.inspect_err(log_cause(path))?;
        let kept = share.split(all.capacity()).unwrap_or(share);
        Ok((all.freeze(), kept))
    }
}
