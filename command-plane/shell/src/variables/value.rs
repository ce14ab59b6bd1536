//! One variable: its attributes and its value.

use std::collections::BTreeMap;

use super::Associative;
use super::dynamic::Dynamic;

pub(crate) fn decimal(number: impl itoa::Integer) -> Vec<u8> {
    itoa::Buffer::new().format(number).into()
}

/// The letters of `declare`, apart from those that say what kind of value there is.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Attributes(u8);

impl Attributes {
    /// In the order in which bash prints them.
    const LETTERS: [u8; 8] = *b"inrtxclu";
    pub const INTEGER: Self = Self(1);
    pub const NAMEREF: Self = Self(1 << 1);
    pub const READONLY: Self = Self(1 << 2);
    pub const TRACED: Self = Self(1 << 3);
    pub const EXPORTED: Self = Self(1 << 4);
    pub const CAPITAL: Self = Self(1 << 5);
    pub const LOWER: Self = Self(1 << 6);
    pub const UPPER: Self = Self(1 << 7);
    pub const CASES: Self = Self(7 << 5);

    /// Those that `letters` names. Other letters are skipped.
    pub fn lettered(letters: &[u8]) -> Self {
        let mut bits = 0;
        for (place, letter) in Self::LETTERS.iter().enumerate() {
            if letters.contains(letter) {
                bits |= 1 << place;
            }
        }
        Self(bits)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn letters(self) -> impl Iterator<Item = u8> {
        (0..8).filter(move |bit| self.0 >> bit & 1 == 1).map(|bit| Self::LETTERS[bit])
    }

    /// Whether it has any of `others`.
    #[inline]
    pub fn has(self, others: Self) -> bool {
        self.0 & others.0 != 0
    }

    pub fn set(&mut self, others: Self, on: bool) {
        self.0 = if on { self.0 | others.0 } else { self.0 & !others.0 };
    }
}

#[derive(Clone)]
pub(crate) enum Value {
    Text(Vec<u8>),
    Indexed(BTreeMap<i64, Vec<u8>>),
    Associative(Associative),
}

impl Default for Value {
    fn default() -> Self {
        Self::Text(Vec::new())
    }
}

impl Value {
    pub fn list(values: impl IntoIterator<Item = Vec<u8>>) -> Self {
        Self::Indexed((0..).zip(values).collect())
    }
}

/// A subscript that has been evaluated. An index is not negative.
#[derive(Clone)]
pub(crate) enum Key {
    Index(i64),
    Text(Vec<u8>),
}

impl Key {
    pub fn into_text(self) -> Vec<u8> {
        match self {
            Self::Index(index) => decimal(index),
            Self::Text(text) => text,
        }
    }

    pub fn index(&self) -> i64 {
        if let Self::Index(index) = self { *index } else { 0 }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Variable {
    pub value: Value,
    /// False if it has only been declared.
    pub is_set: bool,
    /// `local` or `declare` made it inside a function.
    pub is_local: bool,
    pub attributes: Attributes,
    pub(super) dynamic: Option<Dynamic>,
    /// How many scopes deep it is. A global one is at 0.
    pub level: usize,
}

impl From<Value> for Variable {
    fn from(value: Value) -> Self {
        Self { value, is_set: true, ..Self::default() }
    }
}

impl Variable {
    pub fn new(text: impl Into<Vec<u8>>, attributes: Attributes) -> Self {
        Self { attributes, ..Value::Text(text.into()).into() }
    }

    #[inline]
    pub fn has(&self, attributes: Attributes) -> bool {
        self.attributes.has(attributes)
    }

    /// Whether the shell works out its value, or acts when it is assigned.
    pub fn is_dynamic(&self) -> bool {
        self.dynamic.is_some()
    }

    /// Makes a local `OPTIND` restart `getopts` when it is assigned, as the one that it hides does.
    pub fn inherit_behaviour(&mut self, outer: &Self) {
        self.dynamic = outer.dynamic.filter(|&dynamic| dynamic == Dynamic::OptionIndex);
    }

    pub fn is_array(&self) -> bool {
        !matches!(self.value, Value::Text(_))
    }

    pub fn is_associative(&self) -> bool {
        matches!(self.value, Value::Associative(_))
    }

    /// `$name`
    #[inline]
    pub fn text(&self) -> Option<&[u8]> {
        self.element(&Key::Index(0))
    }

    #[inline]
    pub fn element(&self, key: &Key) -> Option<&[u8]> {
        let found = match (&self.value, key) {
            (Value::Text(text), _) => (self.is_set && key.index() == 0).then_some(text),
            (Value::Indexed(array), _) => array.get(&key.index()),
            (Value::Associative(table), Key::Text(key)) => table.get(key),
            (Value::Associative(table), Key::Index(index)) => table.get(&decimal(*index)),
        };
        found.map(Vec::as_slice)
    }

    /// The text at `key`, which is added if need be. A key turns plain text into an array.
    pub fn slot(&mut self, key: Option<Key>) -> &mut Vec<u8> {
        if key.is_some() {
            self.make_array(false);
        }
        self.is_set = true;
        let key = key.unwrap_or(Key::Index(0));
        match &mut self.value {
            Value::Text(text) => text,
            Value::Indexed(array) => array.entry(key.index()).or_default(),
            Value::Associative(table) => table.slot(key.into_text()),
        }
    }

    /// Turns plain text into element 0 of an array. An array stays as it is.
    pub fn make_array(&mut self, associative: bool) {
        let Value::Text(text) = &mut self.value else { return };
        let text = std::mem::take(text);
        self.value =
            if associative { Value::Associative(Associative::default()) } else { Value::list([]) };
        if self.is_set {
            *self.slot(None) = text;
        }
    }

    /// Takes away its text or all its elements.
    pub fn clear(&mut self) {
        match &mut self.value {
            Value::Text(text) => {
                *text = Vec::new();
                self.is_set = false;
            }
            Value::Indexed(array) => array.clear(),
            Value::Associative(table) => *table = Associative::default(),
        }
    }

    pub fn len(&self) -> usize {
        match &self.value {
            Value::Text(_) => self.is_set.into(),
            Value::Indexed(array) => array.len(),
            Value::Associative(table) => table.len(),
        }
    }

    /// One more than its highest index.
    pub fn end(&self) -> i64 {
        match &self.value {
            Value::Indexed(array) => array.last_key_value().map_or(0, |(i, _)| i.saturating_add(1)),
            _ => self.len() as i64,
        }
    }

    pub fn entries(&self) -> Box<dyn Iterator<Item = (Key, &[u8])> + '_> {
        match &self.value {
            Value::Text(_) => Box::new(self.text().map(|text| (Key::Index(0), text)).into_iter()),
            Value::Indexed(array) => Box::new(array.iter().map(|(&i, v)| (Key::Index(i), &v[..]))),
            Value::Associative(table) => {
                Box::new(table.iter().map(|(key, value)| (Key::Text(key.into()), value)))
            }
        }
    }

    pub fn values(&self) -> Vec<Vec<u8>> {
        self.entries().map(|(_, value)| value.into()).collect()
    }

    /// Its letters, as `declare -p` shows them.
    pub fn letters(&self) -> Vec<u8> {
        let mut letters = match self.value {
            Value::Text(_) => Vec::new(),
            Value::Indexed(_) => vec![b'a'],
            Value::Associative(_) => vec![b'A'],
        };
        letters.extend(self.attributes.letters());
        letters
    }
}
