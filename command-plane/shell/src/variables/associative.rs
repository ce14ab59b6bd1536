//! An associative array that lists its keys in the order in which bash does.
//!
//! Bash promises no order, but scripts print keys unsorted and their output should not differ. Its
//! order is by FNV-1 bucket, newest first. Lookups use a table that a script cannot make collide.

use std::cmp::Reverse;

use foldhash::HashMap;

const FIRST_BUCKETS: usize = 1024;

#[derive(Clone, Default)]
pub(crate) struct Associative {
    entries: HashMap<Vec<u8>, Entry>,
    /// It goes up whenever a key may be added.
    clock: u64,
    /// How often bash's table would have grown, fourfold each time.
    growths: u32,
}

#[derive(Clone)]
struct Entry {
    /// The time by the clock at which it came into its bucket.
    added: u64,
    value: Vec<u8>,
}

fn fnv(key: &[u8]) -> u32 {
    key.iter().fold(2_166_136_261, |hash, &byte| hash.wrapping_mul(16_777_619) ^ byte as i8 as u32)
}

impl Associative {
    fn buckets(&self) -> usize {
        FIRST_BUCKETS << (2 * self.growths)
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn get(&self, key: &[u8]) -> Option<&Vec<u8>> {
        self.entries.get(key).map(|entry| &entry.value)
    }

    /// The value of `key`, which is added if need be.
    pub fn slot(&mut self, key: Vec<u8>) -> &mut Vec<u8> {
        if self.len() >= 2 * self.buckets() && !self.entries.contains_key(&key) {
            self.grow();
        }
        self.clock += 1;
        &mut self.entries.entry(key).or_insert(Entry { added: self.clock, value: Vec::new() }).value
    }

    /// When its table grows, bash adds the keys again in the order in which it lists them.
    fn grow(&mut self) {
        let order: Vec<_> = self.iter().map(|(key, _)| key.to_vec()).collect();
        for key in order {
            self.clock += 1;
            if let Some(entry) = self.entries.get_mut(&key) {
                entry.added = self.clock;
            }
        }
        self.growths += 1;
    }

    pub fn remove(&mut self, key: &[u8]) {
        self.entries.remove(key);
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&[u8], &[u8])> {
        let mut all: Vec<_> = self.entries.iter().collect();
        all.sort_by_cached_key(|(key, entry)| {
            (fnv(key) as usize % self.buckets(), Reverse(entry.added))
        });
        all.into_iter().map(|(key, entry)| (&key[..], &entry.value[..]))
    }
}
