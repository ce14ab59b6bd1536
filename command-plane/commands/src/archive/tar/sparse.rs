//! Sparse files, of which an archive stores only the regions between the holes.

use std::io::{self, Read};

use mirage_runtime::{Input, Result};

/// A filesystem makes holes of whole blocks, which usually have this size.
pub(super) const HOLE_SIZE: usize = 4096;

/// A part of a file that is not a hole.
#[derive(Clone, Copy)]
pub(super) struct Region {
    pub offset: u64,
    pub length: u64,
}

impl Region {
    pub fn end(self) -> u64 {
        self.offset.saturating_add(self.length)
    }
}

pub(super) fn total_length(regions: &[Region]) -> u64 {
    regions.iter().map(|region| region.length).fold(0, u64::saturating_add)
}

/// Whether the regions are in order, lie within a file of `size` bytes, and add up to what is `stored`.
pub(super) fn is_valid_map(regions: &[Region], size: u64, stored: u64) -> bool {
    regions.is_sorted_by(|first, second| first.end() <= second.offset)
        && regions.last().is_none_or(|last| last.end() <= size)
        && total_length(regions) == stored
}

/// The regions of `input` that are not zeros. An empty region marks the end of the file.
pub(super) fn find_regions(mut input: Input) -> Result<Vec<Region>> {
    let mut regions: Vec<Region> = Vec::new();
    let mut block = Vec::with_capacity(HOLE_SIZE);
    let mut offset = 0;
    loop {
        block.clear();
        let length = input.by_ref().take(HOLE_SIZE as u64).read_to_end(&mut block)? as u64;
        if length == 0 {
            regions.push(Region { offset, length: 0 });
            return Ok(regions);
        }
        if block.iter().any(|&byte| byte != 0) {
            match regions.last_mut() {
                Some(last) if last.end() == offset => last.length += length,
                _ => regions.push(Region { offset, length }),
            }
        }
        offset += length;
    }
}

/// Reads a whole file from its stored regions, with zeros for the holes.
pub(super) struct Expanded<'a, R> {
    stored: R,
    /// The regions that have not been read to their ends.
    regions: &'a [Region],
    position: u64,
    size: u64,
}

impl<'a, R> Expanded<'a, R> {
    /// The map must have passed [`is_valid_map`].
    pub fn new(stored: R, regions: &'a [Region], size: u64) -> Self {
        Self { stored, regions, position: 0, size }
    }
}

impl<R: Read> Read for Expanded<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while let [first, rest @ ..] = self.regions
            && first.end() <= self.position
        {
            self.regions = rest;
        }
        let next = self.regions.first().copied().unwrap_or(Region { offset: self.size, length: 0 });
        let count = if self.position < next.offset {
            io::repeat(0).take(next.offset - self.position).read(into)?
        } else {
            self.stored.by_ref().take(next.end() - self.position).read(into)?
        };
        self.position += count as u64;
        Ok(count)
    }
}
