//! Fetching a run of blocks: those that are missing side by side share a request, and a block is
//! fetched once however many ask for it at the same time.

use std::{ops, sync::Arc, time::Duration};

use bytes::{Buf, Bytes, BytesMut};
use futures::TryStreamExt;
use mirage_backend::{Backend, ByteStream};
use mirage_types::{Errno, Range, Result};
use quick_cache::sync::GuardResult;

use super::{
    Cache,
    blocks::{BLOCK, Key, key},
};
use crate::store::SourceFile;

/// A range from the middle of a file larger than this is fetched exactly, not rounded to whole blocks.
/// That is how a column of a Parquet file is read, and rounding would fetch its neighbours too. For a
/// file that is named as one, this holds at any size and for its footer too: a dataset may have thousands.
const LARGE_FILE: u64 = 8 * BLOCK;

/// One reader's range of a file.
pub(super) struct Reading {
    pub(super) cache: Arc<Cache>,
    pub(super) backend: Arc<dyn Backend>,
    pub(super) file: SourceFile,
    pub(super) size: u64,
    pub(super) range: ops::Range<u64>,
}

/// What is cached under one key: a block, or a piece of one.
struct Unit {
    key: Key,
    span: ops::Range<u64>,
}

impl Reading {
    /// The unit that has the reader's part of a block.
    fn unit(&self, block: u64) -> Unit {
        let unit = |span| Unit { key: key(&self.file, &span), span };
        let whole = unit(block * BLOCK..(block + 1).saturating_mul(BLOCK));
        let is_middle = self.size > LARGE_FILE && self.range.end < self.size;
        let is_exact = self.range.start > 0 && (is_middle || self.file.key.ends_with(".parquet"));
        if !is_exact
            || self.cache.memory.contains_key(&whole.key)
            || self.cache.is_on_disk(&whole.key)
        {
            return whole;
        }
        unit(self.range.start.max(whole.span.start)..self.range.end.min(whole.span.end))
    }

    /// The reader's part of a unit's bytes.
    fn part(&self, Unit { span, .. }: &Unit, bytes: &Bytes, is_hit: bool) -> Result<Bytes> {
        self.cache.count(is_hit);
        // The size may be a caller's word, so it decides nothing about what is cached.
        if bytes.len() as u64 != span.end.min(self.size) - span.start {
            return Err(Errno::Stale.because("the file is not of the size that was seen"));
        }
        let index = |offset: u64| (offset.clamp(span.start, span.end) - span.start) as usize;
        Ok(bytes.slice(index(self.range.start)..index(self.range.end)))
    }

    pub(super) fn in_memory(&self, block: u64) -> Option<Result<Bytes>> {
        let unit = self.unit(block);
        Some(self.part(&unit, &self.cache.memory.get(&unit.key)?, true))
    }

    /// Notes that the reader has had a block. A read too long for the memory tier would only push all
    /// else out of it, so past its start each block leaves as soon as it has been read.
    pub(super) fn pass(&self, block: u64) {
        let memory = &self.cache.memory;
        let read = (block * BLOCK).saturating_sub(self.range.start);
        let is_too_long = self.range.end - self.range.start + BLOCK > memory.capacity();
        if is_too_long && read > memory.capacity() / 8 {
            // A block that is not there may be on its way to another reader.
            memory.remove_if(&self.unit(block).key, |_| true);
        }
    }

    /// Hands the reader's part of each of these blocks to `deliver`, in order.
    pub(super) async fn fetch(
        &self,
        blocks: ops::Range<u64>,
        deliver: impl Fn(Bytes),
    ) -> Result<()> {
        let Cache { memory, disk, .. } = &*self.cache;
        let units: Vec<_> = blocks.map(|block| self.unit(block)).collect();
        let mut units = units.iter().peekable();
        while let Some(unit) = units.next() {
            let guard = match memory.get_value_or_guard_async(&unit.key).await {
                Ok(bytes) => {
                    deliver(self.part(unit, &bytes, true)?);
                    continue;
                }
                Err(guard) => guard,
            };
            if let Some(bytes) = disk.as_ref().and_then(|disk| disk.get(&unit.key)) {
                let _ = guard.insert(bytes.clone());
                deliver(self.part(unit, &bytes, true)?);
                continue;
            }
            // It waits for no block while it holds a guard, so two runs cannot wait for each other.
            let mut missing = vec![(unit, guard)];
            let mut end = unit.span.end;
            while let Some(next) = units.peek().filter(|next| !self.cache.is_on_disk(&next.key))
                && let GuardResult::Guard(guard) =
                    memory.get_value_or_guard(&next.key, Some(Duration::ZERO))
            {
                end = next.span.end;
                missing.extend(units.next().map(|next| (next, guard)));
            }
            let mut reply = self.request(unit.span.start..end).await?;
            for (unit, guard) in missing {
                let bytes = reply.take(&unit.span, unit.span.end == end).await?;
                disk.iter().for_each(|disk| disk.put(unit.key, bytes.clone()));
                let _ = guard.insert(bytes.clone());
                deliver(self.part(unit, &bytes, false)?);
            }
        }
        Ok(())
    }

    async fn request(&self, span: ops::Range<u64>) -> Result<Reply> {
        let range = Range::Span { offset: span.start, length: span.end - span.start };
        let version = Some(self.file.version.as_str()).filter(|version| !version.is_empty());
        let (stat, chunks) = self.backend.read(&self.file.key, range, version).await?;
        Ok(Reply { size: stat.size.unwrap_or(u64::MAX), chunks: Some(chunks), rest: Bytes::new() })
    }
}

struct Reply {
    /// The file's, as the source has just said.
    size: u64,
    /// `None` after their end.
    chunks: Option<ByteStream>,
    rest: Bytes,
}

impl Reply {
    async fn has_more(&mut self) -> Result<bool> {
        while self.rest.is_empty()
            && let Some(chunks) = &mut self.chunks
        {
            match chunks.try_next().await? {
                Some(chunk) => self.rest = chunk,
                None => self.chunks = None,
            }
        }
        Ok(!self.rest.is_empty())
    }

    /// The bytes of the next span. A source may fail after its last byte, so the last waits for the end.
    async fn take(&mut self, span: &ops::Range<u64>, is_last: bool) -> Result<Bytes> {
        let length = span.end.min(self.size).saturating_sub(span.start) as usize;
        let mut bytes = BytesMut::with_capacity(length);
        while bytes.len() < length && self.has_more().await? {
            let count = self.rest.len().min(length - bytes.len());
            bytes.extend_from_slice(&self.rest[..count]);
            self.rest.advance(count);
        }
        if is_last && self.has_more().await? {
            return Err(Errno::Io.because("the source sent more than was asked for"));
        }
        Ok(bytes.freeze())
    }
}
