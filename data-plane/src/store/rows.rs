//! What is known of one table's rows, with the changes of a transaction on top.
//!
//! Rows are loaded a page at a time, and each page also tells which keys around it have no row. So a
//! run of new names costs one query, and a small table is soon known whole.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map},
    ops::Bound::{Excluded, Included, Unbounded},
};

use mirage_types::Result;

/// Pages start small, since most operations want one row, and double at each miss.
const FIRST_PAGE: u64 = 8;
const LARGEST_PAGE: u64 = 2048;

/// What a map takes for each of its entries, roughly.
const ENTRY_BYTES: usize = 96;

/// A value in [`Rows`].
pub(super) trait Value: Clone {
    /// The memory that it holds elsewhere, roughly.
    fn heap_bytes(&self) -> usize {
        0
    }

    /// Whether [`Rows::any_marked`] finds it.
    fn is_marked(&self) -> bool {
        false
    }
}

/// All the rows with keys above `after`, up to and including `last`.
pub(super) struct Page<V> {
    /// Empty if there is no earlier row.
    pub(super) after: String,
    pub(super) rows: Vec<(String, V)>,
    /// `None` if there is no later row.
    pub(super) last: Option<String>,
}

impl<V> Page<V> {
    pub(super) fn whole(rows: Vec<(String, V)>) -> Self {
        Self { after: String::new(), rows, last: None }
    }
}

/// Loads a page of about this many rows, which covers this key.
pub(super) type Loader<'a, V> = &'a dyn Fn(&str, u64) -> Result<Page<V>>;

/// Counts the changes of a transaction, so that it can go back to an earlier one.
pub(super) type Mark = u64;

struct Undo<V> {
    mark: Mark,
    key: String,
    before: Option<V>,
    was_changed: bool,
}

pub(super) struct Rows<V> {
    rows: BTreeMap<String, V>,
    marked: BTreeSet<String>,
    /// The ranges that are known whole, each as the `after` and the `last` of a page. None overlap.
    loaded: BTreeMap<String, Option<String>>,
    changed: BTreeSet<String>,
    undo: Vec<Undo<V>>,
    page_size: u64,
    bytes: usize,
}

impl<V> Default for Rows<V> {
    fn default() -> Self {
        Self {
            rows: BTreeMap::new(),
            marked: BTreeSet::new(),
            loaded: BTreeMap::new(),
            changed: BTreeSet::new(),
            undo: Vec::new(),
            page_size: FIRST_PAGE,
            bytes: 0,
        }
    }
}

/// The first key after this one.
pub(super) fn successor(key: &str) -> String {
    [key, "\0"].concat()
}

impl<V: Value> Rows<V> {
    /// For a table that is known to have no rows.
    pub(super) fn empty() -> Self {
        Self { loaded: BTreeMap::from([(String::new(), None)]), ..Self::default() }
    }

    /// The end of the loaded range that holds a key.
    fn loaded_until(&self, key: &str) -> Option<&Option<String>> {
        let (_, last) = self.loaded.range::<str, _>((Unbounded, Excluded(key))).next_back()?;
        last.as_deref().is_none_or(|last| key <= last).then_some(last)
    }

    fn load(&mut self, key: &str, load: Loader<'_, V>) -> Result<()> {
        let Page { mut after, rows, mut last } = load(key, self.page_size)?;
        self.page_size = (self.page_size * 2).min(LARGEST_PAGE);
        for (key, value) in rows {
            if !self.changed.contains(&key) {
                self.replace(&key, Some(value));
            }
        }
        // Join the ranges that it touches, from the last one back.
        while let Some((start, end)) = self.range_starting_by(last.as_deref())
            && end.as_ref().is_none_or(|end| *end >= after)
        {
            self.loaded.remove(&start);
            after = after.min(start);
            last = last.zip(end).map(|(last, end)| last.max(end));
        }
        self.loaded.insert(after, last);
        Ok(())
    }

    fn range_starting_by(&self, key: Option<&str>) -> Option<(String, Option<String>)> {
        let upper = key.map_or(Unbounded, Included);
        let (start, end) = self.loaded.range::<str, _>((Unbounded, upper)).next_back()?;
        Some((start.clone(), end.clone()))
    }

    fn replace(&mut self, key: &str, value: Option<V>) -> Option<V> {
        let size = |value: &V| ENTRY_BYTES + size_of::<V>() + key.len() + value.heap_bytes();
        if value.as_ref().is_some_and(V::is_marked) {
            self.marked.insert(key.to_owned());
        } else {
            self.marked.remove(key);
        }
        self.bytes += value.as_ref().map_or(0, size);
        let before = match value {
            Some(value) => self.rows.insert(key.to_owned(), value),
            None => self.rows.remove(key),
        };
        self.bytes = self.bytes.saturating_sub(before.as_ref().map_or(0, size));
        before
    }

    /// The row of a key, if that is in memory.
    pub(super) fn peek(&self, key: &str) -> Option<&V> {
        self.rows.get(key)
    }

    /// The rows that are in memory.
    pub(super) fn in_memory(&self) -> impl Iterator<Item = &V> {
        self.rows.values()
    }

    pub(super) fn get(&mut self, key: &str, load: Loader<'_, V>) -> Result<Option<&V>> {
        let is_known = key.is_empty()
            || self.loaded_until(key).is_some()
            || self.rows.contains_key(key)
            || self.changed.contains(key);
        if !is_known {
            self.load(key, load)?;
        }
        Ok(self.rows.get(key))
    }

    /// Calls `look` on each loaded stretch of the keys from `from` on and below `before`, until it
    /// finds something. It is given the first key of the stretch, and the first one past it.
    fn search<T>(
        &mut self,
        from: &str,
        before: &str,
        load: Loader<'_, V>,
        look: impl Fn(&Self, &str, &str) -> Option<T>,
    ) -> Result<Option<T>> {
        let mut from = from.to_owned();
        while from.as_str() < before {
            let Some(last) = self.loaded_until(&from) else {
                self.load(&from, load)?;
                continue;
            };
            let past = match last {
                Some(last) if last.as_str() < before => successor(last),
                _ => before.to_owned(),
            };
            if let Some(found) = look(self, &from, &past) {
                return Ok(Some(found));
            }
            from = past;
        }
        Ok(None)
    }

    /// The first row from `from` on and below `before` for which `pick` gives something.
    pub(super) fn find<T>(
        &mut self,
        from: &str,
        before: &str,
        load: Loader<'_, V>,
        pick: impl Fn(&str, &V) -> Option<T>,
    ) -> Result<Option<T>> {
        self.search(from, before, load, |this, from, past| {
            let mut rows = this.rows.range::<str, _>((Included(from), Excluded(past)));
            rows.find_map(|(key, value)| pick(key, value))
        })
    }

    /// Whether there is a marked row from `from` on and below `before`. The others cost no time.
    pub(super) fn any_marked(
        &mut self,
        from: &str,
        before: &str,
        load: Loader<'_, V>,
    ) -> Result<bool> {
        let found = self.search(from, before, load, |this, from, past| {
            this.marked.range::<str, _>((Included(from), Excluded(past))).next().map(drop)
        });
        Ok(found?.is_some())
    }

    /// All the rows from `from` on and below `before`.
    pub(super) fn range(
        &mut self,
        from: &str,
        before: &str,
        load: Loader<'_, V>,
    ) -> Result<btree_map::Range<'_, String, V>> {
        self.search(from, before, load, |_, _, _| None::<()>)?;
        Ok(self.rows.range::<str, _>((Included(from), Excluded(before))))
    }

    /// Every row.
    pub(super) fn all(&mut self, load: Loader<'_, V>) -> Result<btree_map::Range<'_, String, V>> {
        self.range("\0", "\u{10ffff}", load)
    }

    /// Changes or deletes a row. The caller has read it, or knows that there is none.
    pub(super) fn set(&mut self, key: &str, value: Option<V>, mark: Mark) {
        let before = self.replace(key, value);
        let was_changed = !self.changed.insert(key.to_owned());
        self.undo.push(Undo { mark, key: key.to_owned(), before, was_changed });
    }

    /// The keys that have been changed, each with its row unless that was deleted.
    pub(super) fn changes(&self) -> impl Iterator<Item = (&str, Option<&V>)> {
        self.changed.iter().map(|key| (key.as_str(), self.rows.get(key)))
    }
}

/// What a transaction does with each table, whatever its rows are.
pub(super) trait Table {
    /// Takes back the changes after a mark.
    fn roll_back(&mut self, mark: Mark);

    /// Takes the changes for stored.
    fn settle(&mut self);

    fn memory(&self) -> usize;
}

impl<V: Value> Table for Rows<V> {
    fn roll_back(&mut self, mark: Mark) {
        while let Some(undo) = self.undo.pop_if(|undo| undo.mark > mark) {
            self.replace(&undo.key, undo.before);
            if !undo.was_changed {
                self.changed.remove(&undo.key);
            }
        }
    }

    fn settle(&mut self) {
        self.changed.clear();
        self.undo = Vec::new();
        self.page_size = FIRST_PAGE;
    }

    fn memory(&self) -> usize {
        self.bytes + self.loaded.len() * 2 * ENTRY_BYTES
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    impl Value for u32 {
        fn is_marked(&self) -> bool {
            self.is_multiple_of(5)
        }
    }

    fn page(stored: &BTreeMap<String, u32>, key: &str, size: usize) -> Page<u32> {
        let after = stored.range(..key.to_owned()).next_back().map(|(key, _)| key.clone());
        let rows = stored.range(key.to_owned()..).take(size);
        let rows: Vec<_> = rows.map(|(key, value)| (key.clone(), *value)).collect();
        let last = rows.get(size - 1).map(|(key, _)| key.clone());
        Page { after: after.unwrap_or_default(), rows, last }
    }

    #[test]
    fn it_answers_as_the_table_would_through_changes_and_rollbacks() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut key = || format!("{:02}", random.u32(0..60));
            let stored: BTreeMap<_, _> = (0..25).map(|value| (key(), value)).collect();
            let load = |key: &str, _| Ok(page(&stored, key, 3));
            let mut rows = Rows::default();
            let mut history = vec![stored.clone()];
            for step in 0..80 {
                let mut model = history.last().unwrap().clone();
                let [low, high] = [key(), key()];
                assert_eq!(rows.get(&low, &load).unwrap(), model.get(&low));
                if low < high {
                    let within = || model.range(low.clone()..high.clone());
                    let is_marked = within().any(|(_, value)| value.is_marked());
                    assert_eq!(rows.any_marked(&low, &high, &load).unwrap(), is_marked);
                    let first = rows.find(&low, &high, &load, |_, value| Some(*value)).unwrap();
                    assert_eq!(first.as_ref(), within().map(|(_, value)| value).next());
                }
                let value = (step % 3 > 0).then_some(step);
                rows.set(&low, value, history.len() as Mark);
                match value {
                    Some(value) => model.insert(low, value),
                    None => model.remove(&low),
                };
                history.push(model);
                if step % 7 == 6 {
                    history.truncate(history.len() - 3);
                    rows.roll_back(history.len() as Mark - 1);
                }
            }
            assert!(rows.all(&load).unwrap().eq(history.last().unwrap()));
        }
    }

    #[test]
    fn new_names_between_two_rows_cost_one_query() {
        let stored = BTreeMap::from([("a".to_owned(), 1), ("z".to_owned(), 2)]);
        let queries = Cell::new(0);
        let load = |key: &str, _| {
            queries.set(queries.get() + 1);
            Ok(page(&stored, key, 1))
        };
        let mut rows = Rows::default();
        for number in (0..100).rev() {
            assert_eq!(rows.get(&format!("m{number:03}"), &load).unwrap(), None);
        }
        assert_eq!(queries.get(), 1);
    }
}
