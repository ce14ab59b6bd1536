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

/// A credential's id, and the tenant that it calls for.
pub(super) type Owner = (String, String);

/// A file whose checksum is known. It is removed when the cache and every run have let go of it.
#[derive(Clone)]
pub(super) struct Content {
    pub(super) path: Arc<TempPath>,
    pub(super) size: u64,
}

#[derive(Default)]
struct Shelf {
    /// With the time of its last use.
    files: HashMap<String, (Content, u64)>,
    by_use: BTreeMap<u64, String>,
    bytes: u64,
}

impl Shelf {
    fn take(&mut self, checksum: &str) -> Option<Content> {
        let (content, used) = self.files.remove(checksum)?;
        self.by_use.remove(&used);
        self.bytes -= content.size.max(BLOCK);
        Some(content)
    }

    fn put(&mut self, checksum: &str, content: Content) {
        self.take(checksum);
        let now = self.by_use.last_key_value().map_or(0, |(last, _)| last + 1);
        self.bytes += content.size.max(BLOCK);
        self.by_use.insert(now, checksum.to_owned());
        self.files.insert(checksum.to_owned(), (content, now));
    }
}

pub(super) struct Cache {
    shelves: Mutex<HashMap<Owner, Shelf>>,
    directory: TempDir,
    capacity: u64,
}

impl Cache {
    /// An empty one. With a `capacity` of 0 it keeps nothing.
    pub(super) fn new(capacity: u64) -> io::Result<Self> {
        Ok(Self { shelves: Mutex::default(), directory: private_directory()?, capacity })
    }

    /// A file to receive content in.
    pub(super) fn blank(&self) -> io::Result<NamedTempFile> {
        NamedTempFile::new_in(&self.directory)
    }

    pub(super) fn get(&self, owner: &Owner, checksum: &str) -> Option<Content> {
        let mut shelves = self.shelves.lock();
        let shelf = shelves.get_mut(owner)?;
        // A cleaner of old temporary files may have been here.
        let content = shelf.take(checksum).filter(|content| content.path.exists())?;
        shelf.put(checksum, content.clone());
        Some(content)
    }

    /// Makes room at the cost of whoever has the most, so that none can push the others out.
    pub(super) fn keep(&self, owner: &Owner, checksum: &str, content: Content) {
        if content.size.max(BLOCK) > self.capacity {
            return;
        }
        let mut shelves = self.shelves.lock();
        shelves.entry(owner.clone()).or_default().put(checksum, content);
        while shelves.values().map(|shelf| shelf.bytes).sum::<u64>() > self.capacity
            && let Some(shelf) = shelves.values_mut().max_by_key(|shelf| shelf.bytes)
            && let Some(oldest) = shelf.by_use.values().next().cloned()
        {
            shelf.take(&oldest);
        }
        shelves.retain(|_, shelf| shelf.bytes > 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_owner_loses_its_oldest_file() {
        let cache = Cache::new(3 * BLOCK).unwrap();
        let owner = |tenant: &str| ("key:plane".to_owned(), tenant.to_owned());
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
