//! The members of an object, in the order in which they were added.

use std::mem;

use foldhash::HashMap;

use super::{Text, Value, release};

/// Up to this many members, comparing keys one by one is faster than hashing them.
const SMALL: usize = 16;

#[derive(Clone, Debug, Default)]
pub(crate) struct Map {
    entries: Vec<(Text, Value)>,
    places: Option<Box<HashMap<Text, usize>>>,
}

impl Map {
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self { entries: Vec::with_capacity(capacity), places: None }
    }

    pub(crate) fn entries(&self) -> &[(Text, Value)] {
        &self.entries
    }

    pub(crate) fn sorted(&self) -> Vec<&(Text, Value)> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_unstable_by(|(left, _), (right, _)| left.cmp(right));
        entries
    }

    #[inline]
    fn place(&self, key: &str) -> Option<usize> {
        match &self.places {
            Some(places) => places.get(key).copied(),
            None => self.entries.iter().position(|(name, _)| **name == *key),
        }
    }

    #[inline]
    pub(crate) fn get(&self, key: &str) -> Option<&Value> {
        let (_, value) = &self.entries[self.place(key)?];
        Some(value)
    }

    /// The member called `key`, which is added as null if it is missing.
    pub(crate) fn slot(&mut self, key: &Text) -> &mut Value {
        let at = self.place(key).unwrap_or_else(|| self.push(key.clone(), Value::Null));
        self.value_at(at)
    }

    fn value_at(&mut self, index: usize) -> &mut Value {
        let (_, value) = &mut self.entries[index];
        value
    }

    pub(crate) fn insert(&mut self, key: Text, value: Value) {
        if let Some(index) = self.place(&key) {
            *self.value_at(index) = value;
        } else {
            self.push(key, value);
        }
    }

    pub(crate) fn insert_all(&mut self, other: &Self) {
        for (key, value) in other.entries() {
            self.insert(key.clone(), value.clone());
        }
    }

    fn push(&mut self, key: Text, value: Value) -> usize {
        let at = self.entries.len();
        if at == SMALL && self.places.is_none() {
            let keys = self.entries.iter().map(|(key, _)| key.clone());
            self.places = Some(Box::new(keys.zip(0..).collect()));
        }
        if let Some(places) = &mut self.places {
            places.insert(key.clone(), at);
        }
        self.entries.push((key, value));
        at
    }

    pub(crate) fn remove_all<'k>(&mut self, keys: impl Iterator<Item = &'k str>) {
        let mut removed: Vec<usize> = keys.filter_map(|key| self.place(key)).collect();
        if removed.is_empty() {
            return;
        }
        removed.sort_unstable();
        removed.dedup();
        if let Some(places) = &mut self.places {
            places.retain(|_, index| match removed.binary_search(index) {
                Ok(_) => false,
                Err(removed_before) => {
                    *index -= removed_before;
                    true
                }
            });
        }
        let mut index = 0;
        self.entries.retain(|_| {
            let is_kept = removed.binary_search(&index).is_err();
            index += 1;
            is_kept
        });
    }
}

impl<K: Into<Text>> FromIterator<(K, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(entries: I) -> Self {
        let entries = entries.into_iter();
        let mut map = Self::with_capacity(entries.size_hint().0);
        for (key, value) in entries {
            map.insert(key.into(), value);
        }
        map
    }
}

impl Drop for Map {
    fn drop(&mut self) {
        release(mem::take(&mut self.entries));
    }
}
