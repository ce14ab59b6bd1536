//! Inputs by checksum, kept apart for each owner and bounded together.

use std::{
    collections::{BTreeMap, HashMap},
    io,
    sync::Arc,
};

use parking_lot::Mutex;
use tempfile::{NamedTempFile, TempDir, TempPath};

use crate::local::private_directory;

/// What a file costs at least, so that their number is bounded too.
const BLOCK: u64 = 4096;

/// The sender of a cached file. No owner can learn what another has sent.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Owner {
    /// The id of the caller's credential.
    pub(super) caller: String,
    /// The tenant that it calls for.
    pub(super) tenant: String,
}

/// A file whose checksum is known. It is removed when the cache and every run have let go of it.
#[derive(Clone)]
pub(super) struct Content {
    pub(super) path: Arc<TempPath>,
    pub(super) size: u64,
}

impl Content {
    /// How much of the cache's capacity it takes.
    fn cost(&self) -> u64 {
        self.size.max(BLOCK)
    }
}

struct Cached {
    content: Content,
    /// Its key in [`Partition::by_use`].
    last_use: u64,
}

/// One owner's files.
#[derive(Default)]
struct Partition {
    files: HashMap<String, Cached>,
    /// The checksums, from the least to the most recently used.
    by_use: BTreeMap<u64, String>,
    bytes: u64,
}

impl Partition {
    fn take(&mut self, checksum: &str) -> Option<Content> {
        let Cached { content, last_use } = self.files.remove(checksum)?;
        self.by_use.remove(&last_use);
        self.bytes -= content.cost();
        Some(content)
    }

    fn put(&mut self, checksum: &str, content: Content) {
        self.take(checksum);
        let now = self.by_use.last_key_value().map_or(0, |(last, _)| last + 1);
        self.bytes += content.cost();
        self.by_use.insert(now, checksum.to_owned());
        self.files.insert(checksum.to_owned(), Cached { content, last_use: now });
    }
}

pub(super) struct Cache {
    partitions: Mutex<HashMap<Owner, Partition>>,
    directory: TempDir,
    capacity: u64,
}

impl Cache {
    /// An empty one. With a `capacity` of 0 it keeps nothing.
    pub(super) fn new(capacity: u64) -> io::Result<Self> {
        Ok(Self { partitions: Mutex::default(), directory: private_directory()?, capacity })
    }

    /// A file to receive content in.
    pub(super) fn blank(&self) -> io::Result<NamedTempFile> {
        NamedTempFile::new_in(&self.directory)
    }

    pub(super) fn get(&self, owner: &Owner, checksum: &str) -> Option<Content> {
        let mut partitions = self.partitions.lock();
        let partition = partitions.get_mut(owner)?;
        let content = partition.take(checksum)?;
        // The system may have cleaned up old temporary files.
        if !content.path.exists() {
            return None;
        }
        partition.put(checksum, content.clone());
        Some(content)
    }

    /// Makes room at the cost of whoever has the most, so that none can push the others out.
    pub(super) fn keep(&self, owner: &Owner, checksum: &str, content: Content) {
        if content.cost() > self.capacity {
            return;
        }
        let mut partitions = self.partitions.lock();
        partitions.entry(owner.clone()).or_default().put(checksum, content);
        while partitions.values().map(|partition| partition.bytes).sum::<u64>() > self.capacity
            && let Some(partition) = partitions.values_mut().max_by_key(|partition| partition.bytes)
            && let Some(oldest) = partition.by_use.values().next().cloned()
        {
            partition.take(&oldest);
        }
        partitions.retain(|_, partition| partition.bytes > 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_owner_loses_its_oldest_file() {
        let cache = Cache::new(3 * BLOCK).unwrap();
        let owner =
            |tenant: &str| Owner { caller: "key:plane".to_owned(), tenant: tenant.to_owned() };
        let keep = |tenant, checksum| {
            let path = cache.blank().unwrap().into_temp_path().into();
            cache.keep(&owner(tenant), checksum, Content { path, size: 1 });
        };
        let has = |tenant, checksum| cache.get(&owner(tenant), checksum).is_some();
        keep("small", "s");
        keep("large", "a");
        keep("large", "b");
        assert!(has("large", "a") && !has("small", "a"));
        keep("large", "c");
        assert!(has("small", "s") && has("large", "a") && !has("large", "b") && has("large", "c"));
        assert_eq!(cache.directory.path().read_dir().unwrap().count(), 3);
    }
}
