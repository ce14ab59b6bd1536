//! Counts lines or bytes from either end of a stream.

use std::collections::VecDeque;

use bytes::Bytes;
use mirage_runtime::{Input, Result};

use crate::text::values::size;

/// What is counted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::text) enum Unit {
    Bytes,
    /// Lines that end with this byte.
    Lines(u8),
}

impl Unit {
    /// Reads the value of `-c` or `-n`.
    pub(super) fn parse(self, text: &[u8]) -> Result<u64> {
        let what = if self == Self::Bytes { "bytes" } else { "lines" };
        size(text, &format!("invalid number of {what}"))
    }

    /// How many end in `chunk`.
    fn count(self, chunk: &[u8]) -> u64 {
        match self {
            Self::Bytes => chunk.len() as u64,
            Self::Lines(end) => memchr::memchr_iter(end, chunk).count() as u64,
        }
    }

    /// Takes as many as `wanted` from the start of `chunk`, and returns their length in bytes.
    #[inline]
    fn count_off(self, chunk: &[u8], wanted: &mut u64) -> usize {
        let Self::Lines(end) = self else {
            let length = (*wanted).min(chunk.len() as u64);
            *wanted -= length;
            return length as usize;
        };
        for position in memchr::memchr_iter(end, chunk) {
            *wanted -= 1;
            if *wanted == 0 {
                return position + 1;
            }
        }
        chunk.len()
    }

    /// Passes the first `count` to `take`, and leaves the rest in `input`.
    pub(in crate::text) fn take_first(
        self,
        input: &mut Input,
        mut count: u64,
        mut take: impl FnMut(Bytes) -> Result<()>,
    ) -> Result<()> {
        while count > 0
            && let Some(mut chunk) = input.chunk()?
        {
            let length = self.count_off(&chunk, &mut count);
            input.unread(chunk.split_off(length));
            take(chunk)?;
        }
        Ok(())
    }

    /// Passes all but the last `count` to `take`, and returns those.
    pub(super) fn keep_last(
        self,
        input: &mut Input,
        count: u64,
        mut take: impl FnMut(Bytes) -> Result<()>,
    ) -> Result<Vec<Bytes>> {
        let mut kept = VecDeque::new();
        let mut total = 0;
        while let Some(bytes) = input.chunk()? {
            let units = self.count(&bytes);
            total += units;
            kept.push_back(CountedChunk { bytes, units });
            while let Some(oldest) = kept.pop_front_if(|oldest| total - oldest.units > count) {
                total -= oldest.units;
                take(oldest.bytes)?;
            }
        }
        let mut search = Backwards::new(self, count);
        let mut last = Vec::new();
        while let Some(mut chunk) = kept.pop_back() {
            if let Some(start) = search.feed(&chunk.bytes) {
                last.push(chunk.bytes.split_off(start));
                kept.push_back(chunk);
                break;
            }
            last.push(chunk.bytes);
        }
        for chunk in kept {
            take(chunk.bytes)?;
        }
        last.reverse();
        Ok(last)
    }
}

struct CountedChunk {
    bytes: Bytes,
    /// How many lines or bytes end in it.
    units: u64,
}

/// Looks for where the last so many units start, in pieces that come from the end backwards.
pub(super) struct Backwards {
    unit: Unit,
    wanted: u64,
    at_end: bool,
}

impl Backwards {
    pub(super) fn new(unit: Unit, wanted: u64) -> Self {
        Self { unit, wanted, at_end: true }
    }

    /// The start, if it is in `piece`.
    pub(super) fn feed(&mut self, mut piece: &[u8]) -> Option<usize> {
        match self.unit {
            _ if self.wanted == 0 => Some(piece.len()),
            Unit::Bytes => {
                let taken = self.wanted.min(piece.len() as u64);
                self.wanted -= taken;
                (self.wanted == 0).then(|| piece.len() - taken as usize)
            }
            Unit::Lines(end) => {
                // The very last byte belongs to the last line, whatever it is.
                if self.at_end && piece.split_off_last().is_some() {
                    self.at_end = false;
                }
                for position in memchr::memrchr_iter(end, piece) {
                    self.wanted -= 1;
                    if self.wanted == 0 {
                        return Some(position + 1);
                    }
                }
                None
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use mirage_runtime::{Kind, Reader, Stat};

    use super::*;

    #[test]
    fn the_last_lines_do_not_depend_on_where_chunks_end() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let text: Vec<u8> = (0..rng.usize(..30)).map(|_| b"ab\n"[rng.usize(..3)]).collect();
            let chunks: Vec<_> = text.chunks(rng.usize(1..8)).map(Bytes::copy_from_slice).collect();
            let mut chunks = chunks.into_iter();
            let reader = Reader::new(Box::new(move || Ok(chunks.next())), Stat::of(Kind::Pipe));
            let count = rng.usize(..6);
            let mut first = Vec::new();
            let last = Unit::Lines(b'\n').keep_last(&mut reader.into(), count as u64, |chunk| {
                first.extend_from_slice(&chunk);
                Ok(())
            });
            let lines: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').collect();
            let (before, after) = lines.split_at(lines.len().saturating_sub(count));
            assert_eq!((first, last.unwrap().concat()), (before.concat(), after.concat()));
        }
    }
}
