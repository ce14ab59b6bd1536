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
            let length = match self {
                Self::Bytes => {
                    let length = count.min(chunk.len() as u64);
                    count -= length;
                    length as usize
                }
                Self::Lines(end) => {
                    let last = memchr::memchr_iter(end, &chunk).find(|_| {
                        count -= 1;
                        count == 0
                    });
                    last.map_or(chunk.len(), |at| at + 1)
                }
            };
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
        while let Some(chunk) = input.chunk()? {
            let units = self.count(&chunk);
            total += units;
            kept.push_back((chunk, units));
            while let Some((chunk, units)) = kept.pop_front_if(|(_, units)| total - *units > count)
            {
                total -= units;
                take(chunk)?;
            }
        }
        let mut search = Backwards::new(self, count);
        let mut last = Vec::new();
        while let Some((mut chunk, _)) = kept.pop_back() {
            let start = search.feed(&chunk);
            last.push(chunk.split_off(start.unwrap_or(0)));
            if start.is_some() {
                kept.push_back((chunk, 0));
                break;
            }
        }
        kept.into_iter().try_for_each(|(chunk, _)| take(chunk))?;
        last.reverse();
        Ok(last)
    }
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
                let before = memchr::memrchr_iter(end, piece).find(|_| {
                    self.wanted -= 1;
                    self.wanted == 0
                });
                before.map(|at| at + 1)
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
