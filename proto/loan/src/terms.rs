//! The message that comes with a descriptor, and the one that ends a loan.

use std::{fs::File, io, ops::Range, os::unix::fs::MetadataExt};

use crate::socket::RANDOM_BYTES;

/// A file's size and times, of which at least one moves when it is written.
pub type Stamp = [u64; 5];

pub(crate) fn stamp_of(file: &File) -> io::Result<Stamp> {
    let found = file.metadata()?;
    Ok([
        found.size(),
        found.mtime().cast_unsigned(),
        found.mtime_nsec().cast_unsigned(),
        found.ctime().cast_unsigned(),
        found.ctime_nsec().cast_unsigned(),
    ])
}

pub(crate) struct Terms {
    pub(crate) secret: [u8; RANDOM_BYTES],
    /// The bytes that may be read.
    pub(crate) span: Range<u64>,
    /// They count only while the file has this.
    pub(crate) stamp: Stamp,
}

impl Terms {
    pub(crate) const LENGTH: usize = RANDOM_BYTES + size_of::<Range<u64>>() + size_of::<Stamp>();

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut bytes = self.secret.to_vec();
        for number in [self.span.start, self.span.end].iter().chain(&self.stamp) {
            bytes.extend(number.to_le_bytes());
        }
        bytes
    }

    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        let (secret, rest) = bytes.split_first_chunk()?;
        let (words, _) = rest.as_chunks();
        let numbers: Vec<u64> = words.iter().copied().map(u64::from_le_bytes).collect();
        let [start, end, stamp @ ..] = &numbers[..] else { return None };
        Some(Self { secret: *secret, span: *start..*end, stamp: stamp.try_into().ok()? })
    }
}

/// How a loan has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Returned {
    /// How many bytes the reader has taken.
    pub taken: u64,
    /// Their CRC-32, if it wants the rest.
    pub checksum: u32,
    /// Whether it has taken them from the start of the span, and waits for those after them.
    pub wants_rest: bool,
}

impl Returned {
    pub(crate) const LENGTH: usize = 1 + size_of::<u32>() + size_of::<u64>();

    /// The end of a loan that never began.
    pub(crate) const UNUSED: Self = Self { taken: 0, checksum: 0, wants_rest: true };

    pub(crate) fn encode(self) -> Vec<u8> {
        let mut bytes = vec![u8::from(self.wants_rest)];
        bytes.extend(self.checksum.to_le_bytes());
        bytes.extend(self.taken.to_le_bytes());
        bytes
    }

    pub(crate) fn decode([wants_rest, a, b, c, d, taken @ ..]: [u8; Self::LENGTH]) -> Self {
        Self {
            taken: u64::from_le_bytes(taken),
            checksum: u32::from_le_bytes([a, b, c, d]),
            wants_rest: wants_rest != 0,
        }
    }
}
