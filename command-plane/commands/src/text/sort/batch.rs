//! Sorts as many records as fit in memory.
//!
//! Each entry holds seven bytes of its record, so that sorting compares integers and does not
//! chase pointers. Entries that tie are given their next seven bytes and sorted again.

use mirage_runtime::{Budget, Error, Result};

use super::order::{Order, Record};

/// How many bytes of its record an entry holds.
const STEP: usize = 7;
/// So few entries are cheaper to compare in full.
const FEW: usize = 8;

#[derive(Clone, Copy)]
struct Entry {
    /// The bytes that are being compared, as [`digit`] packs them.
    digit: u64,
    start: u32,
    key_length: u32,
    length: u32,
}

impl Entry {
    /// Whether the compared part of its record ends within its digit.
    #[inline]
    fn is_exhausted(self) -> bool {
        usize::from(self.digit as u8) <= STEP
    }

    #[inline]
    fn record(self, bytes: &[u8]) -> Record<'_> {
        let bytes = &bytes[self.start as usize..][..self.length as usize];
        Record { bytes, key_length: self.key_length as usize }
    }
}

/// The first [`STEP`] bytes of `text`, then their number, or one more if the text goes on.
#[inline]
fn digit(text: &[u8]) -> u64 {
    if let Some(&first) = text.first_chunk() {
        return u64::from_be_bytes(first) & !0xff | (STEP as u64 + 1);
    }
    let mut digit = text.len() as u64;
    for (index, &byte) in text.iter().enumerate() {
        digit |= u64::from(byte) << (8 * (STEP - index));
    }
    digit
}

/// Puts entries whose records compare as equal in the order of the input.
#[inline]
fn settle_equals(equals: &mut [Entry], order: &Order) {
    let first = equals[0];
    if order.by_line && equals.iter().all(|entry| entry.key_length == first.key_length) {
        // They are the same bytes, and one copy stays in the processor's cache.
        equals.fill(first);
    } else {
        equals.sort_unstable_by_key(|entry| entry.start);
    }
}

/// Records in memory.
#[derive(Default)]
pub(super) struct Batch {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    scratch: Vec<u8>,
}

impl Batch {
    #[inline]
    pub(super) fn push(&mut self, order: &Order, line: &[u8]) -> Result<()> {
        let start = self.bytes.len();
        let key_length = order.write(&mut self.bytes, line, &mut self.scratch);
        let end = u32::try_from(self.bytes.len()).map_err(|_| Error::fatal("line too long"))?;
        let digit = digit(order.rank(Record { bytes: &self.bytes[start..], key_length }));
        let start = start as u32;
        let key_length = key_length as u32;
        self.entries.push(Entry { digit, start, key_length, length: end - start });
        Ok(())
    }

    /// The memory in use.
    pub(super) fn size(&self) -> usize {
        self.bytes.len() + size_of_val(self.entries.as_slice())
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.entries.clear();
    }

    pub(super) fn sort(&mut self, order: &Order, budget: &Budget) -> Result<()> {
        let rest = |entry: &Entry, depth: usize| &order.rank(entry.record(&self.bytes))[depth..];
        // Ranges of entries that are still to be sorted, with how many bytes they are known to share.
        let mut unsorted = vec![(0..self.entries.len(), 0)];
        while let Some((range, depth)) = unsorted.pop() {
            budget.check()?;
            let mut next = range.start;
            let entries = &mut self.entries[range];
            if depth > 0 {
                for entry in entries.iter_mut() {
                    entry.digit = digit(rest(entry, depth));
                }
            }
            entries.sort_unstable_by_key(|entry| entry.digit);
            for tied in entries.chunk_by_mut(|left, right| left.digit == right.digit) {
                let range = next..next + tied.len();
                let depth = depth + STEP;
                next = range.end;
                if tied.len() < 2 {
                    continue;
                }
                if tied[0].is_exhausted() {
                    settle_equals(tied, order);
                } else if tied.len() <= FEW {
                    tied.sort_unstable_by_key(|entry| (rest(entry, depth), entry.start));
                } else {
                    unsorted.push((range, depth));
                }
            }
        }
        if order.descending {
            self.entries.reverse();
        }
        Ok(())
    }

    #[inline]
    pub(super) fn records(&self) -> impl Iterator<Item = Record<'_>> {
        self.entries.iter().map(|entry| entry.record(&self.bytes))
    }
}
