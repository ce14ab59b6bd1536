//! The cache's second tier: a file for each block, which outlasts a restart.
//!
//! Nothing here is synced, so each file ends in a checksum. Any failure is only a miss.

use std::{
    collections::VecDeque,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
};

use bytes::Bytes;
use data_encoding::HEXLOWER;
use mirage_types::Result;
use parking_lot::Mutex;
use quick_cache::Weighter;
use tokio::task::block_in_place;

use super::blocks::{BySize, Key, Tier, tier};

/// How many bytes may wait to be written. A source that is faster than the disk is not slowed down.
const BACKLOG: usize = 16 << 20;

/// The blocks that wait to be written. Whoever adds the first starts the writer.
#[derive(Default)]
struct Backlog {
    blocks: VecDeque<(Key, Bytes)>,
    bytes: usize,
}

fn weight(block: &Bytes) -> usize {
    block.len() + 1024
}

/// A block's file, which is removed once it is evicted.
pub(super) struct Stored {
    path: PathBuf,
    size: u64,
    closing: Arc<AtomicBool>,
}

impl Drop for Stored {
    fn drop(&mut self) {
        if !self.closing.load(Relaxed) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

impl Weighter<Key, Arc<Stored>> for BySize {
    fn weight(&self, _: &Key, stored: &Arc<Stored>) -> u64 {
        stored.size.next_multiple_of(4096)
    }
}

pub(super) struct Disk {
    directory: PathBuf,
    pub(super) index: Tier<Arc<Stored>>,
    backlog: Mutex<Backlog>,
    closing: Arc<AtomicBool>,
    owner: File,
}

impl Disk {
    /// Takes over `directory`, unless another process has it.
    pub(super) fn open(directory: &Path, budget: u64) -> Result<Option<Self>> {
        fs::create_dir_all(directory)?;
        let owner = File::open(directory)?;
        if owner.try_lock().is_err() {
            tracing::warn!("another process has the disk cache, so this one caches in memory only");
            return Ok(None);
        }
        let disk = Self {
            directory: directory.to_owned(),
            index: tier(budget)?,
            backlog: Mutex::default(),
            closing: Arc::default(),
            owner,
        };
        for entry in fs::read_dir(directory)? {
            let entry = entry?;
            let name = HEXLOWER.decode(entry.file_name().as_encoded_bytes());
            if let Some(key) = name.ok().and_then(|name| name.try_into().ok()) {
                disk.index.insert(key, disk.stored(&key, entry.metadata()?.len()));
            }
        }
        Ok(Some(disk))
    }

    fn stored(&self, key: &Key, size: u64) -> Arc<Stored> {
        let path = self.directory.join(HEXLOWER.encode(key));
        Arc::new(Stored { path, size, closing: self.closing.clone() })
    }

    pub(super) fn has(&self, key: &Key) -> bool {
        self.index.contains_key(key)
    }

    pub(super) fn get(&self, key: &Key) -> Option<Bytes> {
        let stored = self.index.get(key)?;
        block_in_place(|| {
            let mut bytes = fs::read(&stored.path).unwrap_or_default();
            let whole =
                bytes.split_last_chunk().is_some_and(|(block, sum)| checksum(block) == *sum);
            if !whole {
                self.index.remove(key);
                return None;
            }
            bytes.truncate(bytes.len() - 4);
            Some(bytes.into())
        })
    }

    pub(super) fn put(self: &Arc<Self>, key: Key, block: Bytes) {
        let mut backlog = self.backlog.lock();
        if backlog.bytes > BACKLOG {
            return;
        }
        let is_first = backlog.bytes == 0;
        backlog.bytes += weight(&block);
        backlog.blocks.push_back((key, block));
        drop(backlog);
        if is_first {
            let disk = self.clone();
            tokio::task::spawn_blocking(move || disk.write_backlog_gently());
        }
    }

    /// Writes with what time the readers leave. A thread cannot take its priority back, so it is a new one.
    fn write_backlog_gently(&self) {
        let gently = || {
            // Only on Linux is this a setting of the thread.
            #[cfg(target_os = "linux")]
            let _ = rustix::process::nice(19);
            self.write_backlog();
        };
        if thread::scope(|scope| thread::Builder::new().spawn_scoped(scope, gently).is_err()) {
            self.write_backlog();
        }
    }

    fn write(&self, key: Key, block: &[u8]) {
        let stored = self.stored(&key, block.len() as u64 + 4);
        let write =
            |mut file: File| file.write_all(block).and_then(|()| file.write_all(&checksum(block)));
        if File::create(&stored.path).and_then(write).is_ok() {
            self.index.insert(key, stored);
        }
    }

    fn write_backlog(&self) {
        let mut next = self.backlog.lock().blocks.pop_front();
        while let Some((key, block)) = next {
            if !self.has(&key) {
                self.write(key, &block);
            }
            let mut backlog = self.backlog.lock();
            backlog.bytes -= weight(&block);
            next = backlog.blocks.pop_front();
        }
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        self.closing.store(true, Relaxed);
        // Closing is not enough while a child that is being started has a copy of the descriptor.
        let _ = self.owner.unlock();
    }
}

fn checksum(block: &[u8]) -> [u8; 4] {
    crc32fast::hash(block).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn fill(directory: &Path, budget: u64, blocks: u8) {
        let disk = Arc::new(Disk::open(directory, budget).unwrap().unwrap());
        for block in 0..blocks {
            disk.put([block; 32], vec![block; 4000].into());
        }
        while Arc::strong_count(&disk) > 1 {
            tokio::task::yield_now().await;
        }
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn keeps_to_its_budget() {
        let directory = tempfile::tempdir().unwrap();
        fill(directory.path(), 10 * 4096, 30).await;
        assert!((1..=10).contains(&fs::read_dir(&directory).unwrap().count()));
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn after_a_restart_a_whole_block_is_a_hit_and_a_torn_one_a_miss() {
        let directory = tempfile::tempdir().unwrap();
        fill(directory.path(), 1 << 20, 2).await;
        fs::write(directory.path().join(HEXLOWER.encode(&[1; 32])), [1; 100]).unwrap();
        let disk = Disk::open(directory.path(), 1 << 20).unwrap().unwrap();
        assert_eq!(disk.get(&[0; 32]), Some(vec![0; 4000].into()));
        assert_eq!(disk.get(&[1; 32]), None);
    }
}
