//! The order of `for (key in array)`.
//!
//! No standard fixes it, but scripts print in it, so it is worth matching. gawk keeps natural numbers
//! in order and chains other keys in a hash table. Our table is a different one, so the layout that
//! gawk's would have is worked out here, from the order in which the keys arrived.

use super::Key;

/// The sizes that gawk's table goes through. It grows when it has three keys for each chain.
const SIZES: [usize; 8] = [13, 127, 1021, 8191, 131_071, 1_048_573, 8_388_593, 16_777_213];
const KEYS_PER_CHAIN: usize = 3;

/// The kind of table that an array's first key chooses. Keys that do not fit go to a second table.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(super) enum Layout {
    Naturals,
    Integers,
    #[default]
    Strings,
}

impl Layout {
    pub(super) fn fits(self, key: &Key) -> bool {
        Self::of(key) <= self
    }

    pub(super) fn of(key: &Key) -> Self {
        match key {
            Key::Integer(0..=0x7fff_ffff) => Self::Naturals,
            Key::Integer(-0x8000_0000..0) => Self::Integers,
            _ => Self::Strings,
        }
    }
}

fn integer(key: &Key) -> i64 {
    if let Key::Integer(integer) = key { *integer } else { 0 }
}

/// The sdbm hash, on signed bytes.
fn hash_string(key: &Key) -> u32 {
    let mut hash = 0_u32;
    for &byte in key.clone().into_text().iter() {
        hash = hash.wrapping_mul(65599).wrapping_add(byte as i8 as u32);
    }
    hash
}

/// The last mixing steps of Paul Hsieh's hash.
fn hash_integer(key: &Key) -> u32 {
    let mut hash = integer(key) as u32;
    for (left_shift, right_shift) in [(3, 5), (4, 17), (25, 6)] {
        hash ^= hash << left_shift;
        hash = hash.wrapping_add(hash >> right_shift);
    }
    hash
}

/// A key in the model of gawk's table.
#[derive(Clone, Copy)]
struct Hashed {
    /// Its place in the order of arrival.
    index: usize,
    hash: u32,
}

/// The order in a table whose chains are made of links that hold `per_link` keys. The table is
/// taken through each size that it has had, since growing changes the order within a chain.
fn hashed(keys: Vec<Key>, hash: fn(&Key) -> u32, per_link: usize) -> Vec<Key> {
    let mut table = Vec::with_capacity(keys.len());
    for size in SIZES {
        let is_largest = Some(&size) == SIZES.last();
        let capacity = if is_largest { keys.len() } else { size * KEYS_PER_CHAIN - 1 };
        for (index, key) in keys.iter().enumerate().take(capacity).skip(table.len()) {
            table.push(Hashed { index, hash: hash(key) });
        }
        table = into_chains(table, size, per_link);
        if table.len() == keys.len() {
            break;
        }
    }
    table.into_iter().map(|entry| keys[entry.index].clone()).collect()
}

/// Adds `entries` in turn to a table of `size` chains, and lists that table.
fn into_chains(mut entries: Vec<Hashed>, size: usize, per_link: usize) -> Vec<Hashed> {
    let chain_of = |entry: &Hashed| entry.hash % size as u32;
    entries.sort_by_cached_key(chain_of);
    let mut listed = Vec::with_capacity(entries.len());
    for chain in entries.chunk_by(|a, b| chain_of(a) == chain_of(b)) {
        // Each new link goes to the front of its chain.
        for link in chain.chunks(per_link).rev() {
            listed.extend_from_slice(link);
        }
    }
    listed
}

/// Puts keys from their order of arrival into gawk's.
pub(super) fn arrange(keys: Vec<Key>, layout: Layout) -> Vec<Key> {
    let (mut own, others): (Vec<_>, Vec<_>) = keys.into_iter().partition(|key| layout.fits(key));
    match layout {
        Layout::Naturals => own.sort_unstable_by_key(integer),
        Layout::Integers => own = hashed(own, hash_integer, 2),
        Layout::Strings => own = hashed(own, hash_string, 1),
    }
    let Some(second) = others.first().map(Layout::of) else { return own };
    [arrange(others, second), own].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_gawk() {
        let keys = |words: &str| words.split(' ').map(Key::from).collect::<Vec<_>>();
        assert_eq!(
            arrange(keys("apple banana cherry date 1 100 5 -3"), Layout::Strings),
            keys("5 100 apple -3 banana 1 cherry date")
        );
        assert_eq!(arrange(keys("5 100 x 1"), Layout::Naturals), keys("x 1 5 100"));
    }
}
