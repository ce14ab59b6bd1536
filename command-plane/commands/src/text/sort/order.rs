//! The whole order, as a way to turn lines into records.

use foldhash::quality::FixedState;

use super::key::Key;

/// A line's keys, followed by the line.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) key_length: usize,
}

impl<'a> Record<'a> {
    #[inline]
    pub(super) fn line(self) -> &'a [u8] {
        &self.bytes[self.key_length..]
    }
}

/// How lines are compared.
pub(super) struct Order {
    keys: Vec<Key>,
    separator: Option<u8>,
    shuffle: FixedState,
    /// Whether the lines decide between equal keys. If not, their place in the input does.
    pub(super) by_line: bool,
    /// Whether the greatest record comes first. It is so only if `by_line`.
    pub(super) descending: bool,
}

impl Order {
    pub(super) fn new(
        mut keys: Vec<Key>,
        global: &Key,
        separator: Option<u8>,
        stable: bool,
        seed: u64,
    ) -> Self {
        if keys.is_empty() && !global.is_plain() {
            keys.push(Key::default());
        }
        let by_line = keys.is_empty() || !stable;
        let descending = by_line && global.reverse;
        for key in &mut keys {
            key.inherit(global);
            // Descending reverses whole records, so each key is turned around to make up for it.
            key.reverse ^= descending;
        }
        Self { keys, separator, shuffle: FixedState::with_seed(seed), by_line, descending }
    }

    /// Appends the record of `line`, and returns the length of its keys.
    #[inline]
    pub(super) fn write(&self, out: &mut Vec<u8>, line: &[u8], scratch: &mut Vec<u8>) -> usize {
        let start = out.len();
        for key in &self.keys {
            key.write(out, line, self.separator, &self.shuffle, scratch);
        }
        let length = out.len() - start;
        out.extend_from_slice(line);
        length
    }

    /// The part of a record that is compared.
    #[inline]
    pub(super) fn rank<'a>(&self, record: Record<'a>) -> &'a [u8] {
        if self.by_line { record.bytes } else { &record.bytes[..record.key_length] }
    }

    #[inline]
    pub(super) fn compare(&self, left: Record<'_>, right: Record<'_>) -> std::cmp::Ordering {
        let ordering = self.rank(left).cmp(self.rank(right));
        if self.descending { ordering.reverse() } else { ordering }
    }
}
