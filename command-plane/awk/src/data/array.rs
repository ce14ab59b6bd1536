//! Associative arrays.
//!
//! A key that spells an integer is kept as one, and the keys 1 to n, which `split` and `a[NR]` make,
//! index a vector with no hashing.

use std::cell::RefCell;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use indexmap::IndexMap;

use super::order::{self, Layout};
use super::{Text, Value};

pub(crate) type SharedArray = Rc<RefCell<Array>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Key {
    Integer(i64),
    /// Never the plain spelling of an `i64`.
    Text(Text),
}

impl Key {
    pub(crate) fn into_text(self) -> Text {
        match self {
            Self::Integer(integer) => itoa::Buffer::new().format(integer).into(),
            Self::Text(text) => text,
        }
    }
}

/// The integer that `text` spells, if that is exactly how the integer is printed.
#[inline]
fn plain_integer(text: &[u8]) -> Option<i64> {
    match text {
        [b'0'] => Some(0),
        [b'1'..=b'9', rest @ ..] | [b'-', b'1'..=b'9', rest @ ..]
            if rest.iter().all(u8::is_ascii_digit) =>
        {
            str::from_utf8(text).ok()?.parse().ok()
        }
        _ => None,
    }
}

impl From<Text> for Key {
    #[inline]
    fn from(text: Text) -> Self {
        match plain_integer(&text) {
            Some(integer) => Self::Integer(integer),
            None => Self::Text(text),
        }
    }
}

impl From<usize> for Key {
    fn from(index: usize) -> Self {
        Self::Integer(index as i64)
    }
}

impl From<&str> for Key {
    fn from(text: &str) -> Self {
        Text::from(text).into()
    }
}

impl Hash for Key {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Integer(integer) => integer.hash(state),
            Self::Text(text) => text.hash(state),
        }
    }
}

/// What an array's elements stand for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Role {
    #[default]
    Ordinary,
    /// `SYMTAB`: each key names a global variable, which holds the value.
    Variables,
    /// `FUNCTAB`, which cannot be changed.
    Functions,
}

/// An element whose key lies outside the list.
struct Mapped {
    value: Value,
    /// Orders the keys by when they were added.
    arrival: usize,
}

/// A list with no more holes than this is never given up.
const TOLERATED_HOLES: usize = 64;
/// Clearing a table costs as much as it is large, so one that is larger than this is freed instead.
const MAX_KEPT_CAPACITY: usize = 1024;

#[derive(Default)]
pub(crate) struct Array {
    pub(crate) role: Role,
    /// The values of the keys from 1 up. `None` is one that was deleted.
    list: Vec<Option<Value>>,
    holes: usize,
    /// Every key that lies outside `list`.
    map: IndexMap<Key, Mapped, foldhash::fast::RandomState>,
    arrivals: usize,
    /// Decides the order of [`Array::keys`].
    layout: Layout,
    /// How many keys do not fit `layout`.
    misfits: usize,
}

/// Where `key` would lie in a list. It is out of any list's range if it is not a positive integer.
#[inline]
fn position(key: &Key) -> usize {
    match key {
        Key::Integer(integer @ 1..) => usize::try_from(integer - 1).unwrap_or(usize::MAX),
        _ => usize::MAX,
    }
}

impl Array {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.list.len() - self.holes + self.map.len()
    }

    #[inline]
    pub(crate) fn get(&self, key: &Key) -> Option<&Value> {
        match self.list.get(position(key)) {
            Some(slot) => slot.as_ref(),
            None => self.map.get(key).map(|mapped| &mapped.value),
        }
    }

    /// The element at `key`, which is made if there is none.
    #[inline]
    pub(crate) fn entry(&mut self, key: Key) -> &mut Value {
        let at = position(&key);
        if at >= self.list.len() {
            if let Some(index) = self.map.get_index_of(&key) {
                return &mut self.map[index].value;
            }
            if self.len() == 0 {
                self.layout = Layout::of(&key);
            }
            if at > self.list.len() || self.layout != Layout::Naturals {
                return self.add_to_map(key);
            }
            self.list.push(Some(Value::Untyped));
        }
        self.list[at].get_or_insert_with(|| {
            self.holes -= 1;
            Value::Untyped
        })
    }

    #[inline]
    fn add_to_map(&mut self, key: Key) -> &mut Value {
        let key = match key {
            Key::Text(text) => Key::Text(text.detached()),
            integer => integer,
        };
        if !self.layout.fits(&key) {
            self.misfits += 1;
        }
        self.arrivals += 1;
        let mapped = Mapped { value: Value::Untyped, arrival: self.arrivals };
        &mut self.map.entry(key).or_insert(mapped).value
    }

    pub(crate) fn insert(&mut self, key: impl Into<Key>, value: Value) {
        *self.entry(key.into()) = value.detached();
    }

    pub(crate) fn remove(&mut self, key: &Key) {
        if let Some(slot) = self.list.get_mut(position(key)) {
            if slot.take().is_some() {
                self.holes += 1;
            }
        } else if self.map.swap_remove(key).is_some() && !self.layout.fits(key) {
            self.misfits -= 1;
        }
        if self.misfits == self.len() {
            self.choose_new_layout();
        }
        // An array used as a queue or a sliding window must not grow without end.
        if self.holes > TOLERATED_HOLES && self.holes > self.list.len() / 4 * 3 {
            self.move_list_to_map();
        }
    }

    /// When no key fits the layout any more, gawk's second table takes the place of its first.
    fn choose_new_layout(&mut self) {
        self.layout = match self.map.iter().min_by_key(|(_, mapped)| mapped.arrival) {
            Some((oldest, _)) => Layout::of(oldest),
            None => Layout::default(),
        };
        self.misfits = self.map.keys().filter(|key| !self.layout.fits(key)).count();
        self.list.clear();
        self.holes = 0;
    }

    fn move_list_to_map(&mut self) {
        for (key, slot) in (1..).zip(std::mem::take(&mut self.list)) {
            if let Some(value) = slot {
                self.map.insert(Key::Integer(key), Mapped { value, arrival: 0 });
            }
        }
        self.holes = 0;
    }

    pub(crate) fn clear(&mut self) {
        self.list.clear();
        self.holes = 0;
        self.misfits = 0;
        if self.map.capacity() > MAX_KEPT_CAPACITY {
            self.map = IndexMap::default();
        }
        self.map.clear();
    }

    /// Replaces the contents with `values`, at the keys from 1 up.
    pub(crate) fn fill(&mut self, values: impl Iterator<Item = Value>) {
        self.clear();
        self.layout = Layout::Naturals;
        self.list.extend(values.map(Some));
    }

    /// The keys, in the order in which gawk visits them.
    pub(crate) fn keys(&self) -> Vec<Key> {
        let mut keys = Vec::with_capacity(self.len());
        for (key, slot) in (1..).zip(&self.list) {
            if slot.is_some() {
                keys.push(Key::Integer(key));
            }
        }
        let mut by_arrival: Vec<_> = self.map.iter().collect();
        by_arrival.sort_by_key(|(_, mapped)| mapped.arrival);
        keys.extend(by_arrival.into_iter().map(|(key, _)| key.clone()));
        order::arrange(keys, self.layout)
    }

    /// A copy of the keys and values, in the order of [`Array::keys`].
    pub(crate) fn elements(&self) -> Vec<(Key, Value)> {
        let mut elements = Vec::with_capacity(self.len());
        for key in self.keys() {
            let value = self.get(&key).cloned().unwrap_or_default();
            elements.push((key, value));
        }
        elements
    }

    /// What `for (key in array)` assigns for `key`. That depends on the kind of table that gawk would use.
    pub(crate) fn loop_value(&self, key: Key) -> Value {
        if let Key::Integer(integer) = key
            && self.layout != Layout::Strings
            && let Ok(index) = i32::try_from(integer)
        {
            return Value::Index(index);
        }
        Value::Text(key.into_text())
    }

    /// gawk's name for that kind of table.
    pub(crate) fn table_name(&self) -> &'static str {
        match self.layout {
            _ if self.len() == 0 => "null",
            Layout::Naturals => "cint",
            Layout::Integers => "int",
            Layout::Strings => "str",
        }
    }

    fn take_subarrays(&mut self, into: &mut Vec<SharedArray>) {
        let mapped = self.map.values_mut().map(|mapped| &mut mapped.value);
        for value in self.list.iter_mut().flatten().chain(mapped) {
            if let Value::Array(inner) = std::mem::take(value) {
                into.push(inner);
            }
        }
    }
}

impl Drop for Array {
    /// Frees arrays of arrays in a loop, as they may be nested more deeply than the stack allows.
    fn drop(&mut self) {
        let mut rest = Vec::new();
        self.take_subarrays(&mut rest);
        while let Some(inner) = rest.pop() {
            if let Some(mut inner) = Rc::into_inner(inner) {
                inner.get_mut().take_subarrays(&mut rest);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_and_its_plain_spelling_are_one_key() {
        let mut array = Array::default();
        for key in [Key::from(2), "1".into(), "2".into(), 1.into(), "01".into(), "-0".into()] {
            array.entry(key);
        }
        assert_eq!(array.len(), 4);
    }

    #[test]
    fn a_sliding_window_stays_small() {
        let mut array = Array::default();
        for index in 1..10_000usize {
            array.insert(index, index.into());
            array.remove(&index.saturating_sub(3).into());
        }
        assert_eq!(array.keys(), [9997.into(), 9998.into(), Key::from(9999)]);
        assert!(array.list.len() < 100);
    }

    #[test]
    fn deep_nesting_is_dropped_without_recursion() {
        let mut outer = SharedArray::default();
        for _ in 0..100_000 {
            let inner = std::mem::take(&mut outer);
            outer.borrow_mut().insert(1, Value::Array(inner));
        }
    }
}
