//! Reading through the cache, with read-ahead.

use std::{
    collections::VecDeque,
    ops,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use async_stream::try_stream;
use bytes::{Bytes, BytesMut};
use futures::TryStreamExt;
use mirage_backend::{
    Backend, ByteStream,
    meter::{self, Cost},
};
use mirage_types::{CacheOverview, Errno, Range, Result};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter, sync::DefaultLifecycle};
use sha2::{Digest, Sha256};
use tokio_util::task::AbortOnDropHandle;

use super::disk::Disk;
use crate::store::SourceFile;

/// Small enough that `head` and `tail` fetch little, and large enough that a request is worth its wait.
const BLOCK: u64 = 1 << 20;

/// A reader earns one block of read-ahead for this many that it has read, up to `MOST_AHEAD`. The
/// first few say nothing about it, since the buffers between here and the command take them.
const BLOCKS_PER_STEP: u64 = 4;
const MOST_AHEAD: u64 = 16;

/// A block on its way holds a connection's buffers too. So that a small cache means a small process,
/// a reader has at most this share of the cache's memory on its way.
const AHEAD_SHARE: u64 = 4;

/// A range from the middle of a file larger than this is fetched exactly, not rounded to whole blocks.
/// That is how a column of a Parquet file is read, and rounding would fetch its neighbours too.
const LARGE_FILE: u64 = 8 * BLOCK;

/// A hash of the source, its credentials, the key, the version, and the offsets of a block or a piece.
pub(super) type Key = [u8; 32];

fn key(file: &SourceFile, span: &ops::Range<u64>) -> Key {
    let mut hash = Sha256::new();
    for part in [&file.scope, &file.key, &file.version] {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    hash.chain_update(span.start.to_le_bytes())
        .chain_update(span.end.to_le_bytes())
        .finalize()
        .into()
}

#[derive(Clone)]
pub(super) struct BySize;

impl Weighter<Key, Bytes> for BySize {
    fn weight(&self, _: &Key, block: &Bytes) -> u64 {
        block.len() as u64 + 128
    }
}

pub(super) type Tier<T> = quick_cache::sync::Cache<Key, T, BySize>;

/// A tier of `budget` bytes. It has one shard, since each shard gets only its share of the budget.
pub(super) fn tier<T: Clone>(budget: u64) -> Result<Tier<T>>
where
    BySize: Weighter<Key, T>,
{
    let items = (budget / (64 << 10)).clamp(16, 1 << 20) as usize;
    let options = OptionsBuilder::new()
        .shards(1)
        .weight_capacity(budget)
        .estimated_items_capacity(items)
        .build();
    let options = options.map_err(|error| Errno::Invalid.because(error))?;
    Ok(Tier::with_options(
        options,
        BySize,
        DefaultHashBuilder::default(),
        DefaultLifecycle::default(),
    ))
}

pub(crate) struct Cache {
    memory: Tier<Bytes>,
    disk: Option<Arc<Disk>>,
    hits: AtomicU64,
    misses: AtomicU64,
}

impl Cache {
    /// Makes a cache with these budgets, and takes over the blocks in `directory`. This blocks.
    pub(crate) fn open(memory: u64, disk: u64, directory: &Path) -> Result<Self> {
        let disk = if disk == 0 { None } else { Disk::open(directory, disk)?.map(Arc::new) };
        Ok(Self { memory: tier(memory)?, disk, hits: 0.into(), misses: 0.into() })
    }

    pub(crate) fn overview(&self) -> CacheOverview {
        let disk = self.disk.as_ref().map(|disk| &disk.index);
        CacheOverview {
            memory_used: self.memory.weight(),
            memory_limit: self.memory.capacity(),
            disk_used: disk.map_or(0, |disk| disk.weight()),
            disk_limit: disk.map_or(0, |disk| disk.capacity()),
            hits: self.hits.load(Relaxed),
            misses: self.misses.load(Relaxed),
        }
    }

    /// A range of a file that is `size` bytes long.
    pub(crate) fn read(
        self: &Arc<Self>,
        backend: &Arc<dyn Backend>,
        file: SourceFile,
        size: u64,
        range: ops::Range<u64>,
    ) -> ByteStream {
        let (cache, backend, file) = (self.clone(), backend.clone(), Arc::new(file));
        let first = range.start / BLOCK;
        let end = if range.is_empty() { first } else { range.end.div_ceil(BLOCK) };
        let is_exact = size > LARGE_FILE && range.start > 0 && range.end < size;
        Box::pin(try_stream! {
            let mut running = VecDeque::new();
            let most = (cache.memory.capacity() / BLOCK / AHEAD_SHARE).clamp(1, MOST_AHEAD);
            for block in first..end {
                let ahead = ((block - first) / BLOCKS_PER_STEP).min(most);
                for wanted in block + running.len() as u64..end.min(block + ahead + 1) {
                    let (cache, backend, file) = (cache.clone(), backend.clone(), file.clone());
                    let span = range.start.max(wanted * BLOCK)..range.end.min((wanted + 1).saturating_mul(BLOCK));
                    let fetch = async move { cache.part(&*backend, &file, size, span, is_exact).await };
                    running.push_back(AbortOnDropHandle::new(tokio::spawn(meter::carry(fetch))));
                }
                let Some(next) = running.pop_front() else { break };
                yield next.await.map_err(|error| Errno::Io.because(error))??;
            }
        })
    }

    /// A span within one block. If it `is_exact`, the rest of the block is not fetched for it.
    async fn part(
        &self,
        backend: &dyn Backend,
        file: &SourceFile,
        size: u64,
        span: ops::Range<u64>,
        is_exact: bool,
    ) -> Result<Bytes> {
        let start = span.start - span.start % BLOCK;
        let block = start..start.saturating_add(BLOCK);
        let whole = key(file, &block);
        let is_here = || {
            self.memory.contains_key(&whole)
                || self.disk.as_ref().is_some_and(|disk| disk.has(&whole))
        };
        if is_exact && !is_here() {
            return self.unit(backend, file, size, span).await;
        }
        let bytes = self.unit(backend, file, size, block).await?;
        Ok(bytes.slice((span.start - start) as usize..(span.end - start) as usize))
    }

    /// A block or a piece of one, fetched once however many ask at the same time.
    async fn unit(
        &self,
        backend: &dyn Backend,
        file: &SourceFile,
        size: u64,
        span: ops::Range<u64>,
    ) -> Result<Bytes> {
        let (key, mut is_hit) = (key(file, &span), true);
        let load = async {
            if let Some(bytes) = self.disk.as_ref().and_then(|disk| disk.get(&key)) {
                return Ok(bytes);
            }
            is_hit = false;
            let bytes = fetch(backend, file, &span).await?;
            if let Some(disk) = &self.disk {
                disk.put(key, bytes.clone());
            }
            Ok::<_, mirage_types::Error>(bytes)
        };
        let bytes = self.memory.get_or_insert_async(&key, load).await?;
        if is_hit { &self.hits } else { &self.misses }.fetch_add(1, Relaxed);
        meter::add(if is_hit { Cost::Hit } else { Cost::Miss });
        // The size may be a caller's word, so it decides nothing about what is cached.
        if bytes.len() as u64 != span.end.min(size) - span.start {
            return Err(Errno::Stale.because("the file is not of the size that was seen"));
        }
        Ok(bytes)
    }

    /// The whole of a file that is shorter than a block, if it is here.
    pub(crate) fn small_file(&self, file: &SourceFile) -> Option<Bytes> {
        let key = key(file, &(0..BLOCK));
        let bytes = self.memory.get(&key).or_else(|| self.disk.as_ref()?.get(&key))?;
        ((bytes.len() as u64) < BLOCK).then_some(bytes)
    }
}

async fn fetch(backend: &dyn Backend, file: &SourceFile, span: &ops::Range<u64>) -> Result<Bytes> {
    let range = Range::Span { offset: span.start, length: span.end - span.start };
    let version = Some(file.version.as_str()).filter(|version| !version.is_empty());
    let (stat, mut chunks) = backend.read(&file.key, range, version).await?;
    let span = range.within(stat.size.unwrap_or(u64::MAX));
    let mut bytes = BytesMut::with_capacity((span.end - span.start) as usize);
    while let Some(chunk) = chunks.try_next().await? {
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes.freeze())
}
