//! Caching a file that cannot be fetched block by block: its source has no ranges, or its size is not
//! known. One request reads it from its start, and every block that passes is kept.

use std::{ops, sync::Arc};

use async_stream::try_stream;
use bytes::{Bytes, BytesMut};
use futures::TryStreamExt;
use mirage_backend::{Backend, ByteStream};
use mirage_types::{Errno, Range, Result};

use super::blocks::{BLOCK, Cache};
use crate::store::SourceFile;

impl Cache {
    /// A range of a file that has a version. A block that is not full is its last.
    pub(crate) fn read_in_order(
        self: &Arc<Self>,
        backend: &Arc<dyn Backend>,
        file: SourceFile,
        size: Option<u64>,
        range: ops::Range<u64>,
    ) -> ByteStream {
        if let Some(size) = size.filter(|&size| size <= BLOCK || range.is_empty()) {
            return self.read(backend, file, size, range);
        }
        let cache = self.clone();
        let backend = backend.clone();
        Box::pin(try_stream! {
            let mut next = range.start;
            let mut source = None;
            while next < range.end {
                let start = next - next % BLOCK;
                let held = source.is_none().then(|| cache.block(&file, start)).flatten();
                cache.count(held.is_some());
                let block = match (held, &mut source) {
                    (Some(block), _) => block,
                    (None, Some(source)) => Source::block_at(source, start, &cache, &file).await?,
                    (None, none) => {
                        let (_, chunks) = backend.read(&file.key, Range::ALL, Some(&file.version)).await?;
                        let source = none.insert(Source { chunks, rest: Bytes::new(), position: 0 });
                        source.block_at(start, &cache, &file).await?
                    }
                };
                let length = block.len() as u64;
                if size.is_some_and(|size| length != (size - start).min(BLOCK)) {
                    Err(Errno::Stale.because("the file is not of the size that was seen"))?;
                }
                let index = |offset: u64| (offset - start).min(length) as usize;
                yield block.slice(index(next)..index(range.end));
                next = if length < BLOCK { range.end } else { start.saturating_add(BLOCK) };
            }
        })
    }
}

/// A file that is arriving.
struct Source {
    chunks: ByteStream,
    /// What is left of the last chunk.
    rest: Bytes,
    /// Where the next block starts.
    position: u64,
}

impl Source {
    /// Reads on to the block that starts at an offset. Past the end of the file, that is empty.
    async fn block_at(&mut self, start: u64, cache: &Cache, file: &SourceFile) -> Result<Bytes> {
        loop {
            let at = self.position;
            let block = self.next_block().await?;
            cache.keep(file, at, &block);
            self.position += BLOCK;
            if at == start {
                return Ok(block);
            }
            if (block.len() as u64) < BLOCK {
                return Ok(Bytes::new());
            }
        }
    }

    async fn next_block(&mut self) -> Result<Bytes> {
        let mut block = BytesMut::with_capacity(BLOCK as usize);
        loop {
            let room = BLOCK as usize - block.len();
            block.extend_from_slice(&self.rest.split_to(room.min(self.rest.len())));
            if block.len() == BLOCK as usize {
                return Ok(block.freeze());
            }
            match self.chunks.try_next().await? {
                Some(chunk) => self.rest = chunk,
                // The cache counts a block's length, not the room that it was given.
                None => return Ok(Bytes::copy_from_slice(&block)),
            }
        }
    }
}
