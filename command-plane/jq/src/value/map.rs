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
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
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
        self.place(key).map(|at| &self.entries[at].1)
    }

    /// The member called `key`, which is added as null if it is missing.
    pub(crate) fn slot(&mut self, key: &Text) -> &mut Value {
        let at = self.place(key).unwrap_or_else(|| self.push(key.clone(), Value::Null));
        &mut self.entries[at].1
    }

    pub(crate) fn insert(&mut self, key: Text, value: Value) {
        match self.place(&key) {
            Some(at) => self.entries[at].1 = value,
            None => drop(self.push(key, value)),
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
        let mut doomed: Vec<_> = keys.filter_map(|key| self.place(key)).collect();
        doomed.sort_unstable();
        doomed.dedup();
        if let Some(places) = self.places.as_mut().filter(|_| !doomed.is_empty()) {
            places.retain(|_, at| doomed.binary_search(at).map_err(|gone| *at -= gone).is_err());
        }
        let mut places = 0..;
        self.entries.retain(|_| places.next().is_some_and(|at| doomed.binary_search(&at).is_err()));
    }
}

impl<K: Into<Text>> FromIterator<(K, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(entries: I) -> Self {
        let entries = entries.into_iter();
        let mut map = Self::with_capacity(entries.size_hint().0);
        entries.for_each(|(key, value)| map.insert(key.into(), value));
        map
    }
}

impl Drop for Map {
    fn drop(&mut self) {
        release(mem::take(&mut self.entries));
    }
}
