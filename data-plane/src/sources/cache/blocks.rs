//! The two tiers of blocks, and their keys.

use std::{
    ops,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use bytes::Bytes;
use mirage_backend::meter::{self, Cost};
use mirage_types::{CacheOverview, Errno, Result};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter, sync::DefaultLifecycle};
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

use super::disk::Disk;
use crate::store::SourceFile;

/// Raised when a source comes to give other bytes for the same version, so that the disk's old blocks miss.
const GENERATION: u8 = 1;

/// Small enough that `head` and `tail` fetch little, and large enough that a request is worth its wait.
pub(super) const BLOCK: u64 = 1 << 20;

/// A hash of the source, its credentials, the key, the version, and the offsets of a block or a piece.
pub(super) type Key = [u8; 32];

pub(super) fn key(file: &SourceFile, span: &ops::Range<u64>) -> Key {
    let mut hash = Sha256::new_with_prefix([GENERATION]);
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
    pub(super) memory: Tier<Bytes>,
    pub(super) disk: Option<Arc<Disk>>,
    /// The blocks that all readers together may fetch ahead: as many as half of the memory holds.
    pub(super) ahead: Arc<Semaphore>,
    hits: AtomicU64,
    misses: AtomicU64,
}

impl Cache {
    /// Makes a cache with these budgets, and takes over the blocks in `directory`. This blocks.
    pub(crate) fn open(memory: u64, disk: u64, directory: &Path) -> Result<Self> {
        let disk = if disk == 0 { None } else { Disk::open(directory, disk)?.map(Arc::new) };
        let ahead = Arc::new(Semaphore::new((memory / BLOCK / 2).min(1 << 20) as usize));
        Ok(Self { memory: tier(memory)?, disk, ahead, hits: 0.into(), misses: 0.into() })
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

    pub(super) fn is_on_disk(&self, key: &Key) -> bool {
        self.disk.as_ref().is_some_and(|disk| disk.has(key))
    }

    pub(super) fn count(&self, is_hit: bool) {
        if is_hit { &self.hits } else { &self.misses }.fetch_add(1, Relaxed);
        meter::add(if is_hit { Cost::Hit } else { Cost::Miss });
    }

    /// The block that starts at an offset, if it is here.
    pub(super) fn block(&self, file: &SourceFile, start: u64) -> Option<Bytes> {
        let key = key(file, &(start..start.saturating_add(BLOCK)));
        self.memory.get(&key).or_else(|| self.disk.as_ref()?.get(&key))
    }

    /// Takes the block that starts at an offset.
    pub(super) fn keep(&self, file: &SourceFile, start: u64, bytes: &Bytes) {
        let key = key(file, &(start..start.saturating_add(BLOCK)));
        if let Some(disk) = self.disk.as_ref().filter(|disk| !disk.has(&key)) {
            disk.put(key, bytes.clone());
        }
        self.memory.insert(key, bytes.clone());
    }

    /// The whole of a file that is shorter than a block, if it is here.
    pub(crate) fn small_file(&self, file: &SourceFile) -> Option<Bytes> {
        self.block(file, 0).filter(|bytes| (bytes.len() as u64) < BLOCK)
    }
}
