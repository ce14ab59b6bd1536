//! The start of a file, and the numbers in it.

use super::verdict::Verdict;

/// Gives a verdict on a sample, if it is of one format.
pub(super) type Recognizer = fn(Sample<'_>) -> Option<Verdict>;

#[derive(Clone, Copy)]
pub(super) struct Sample<'a> {
    pub bytes: &'a [u8],
    /// Whether the file has no more than this.
    pub whole: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Endian {
    Big,
    Little,
}

impl Endian {
    /// The number in the `length` bytes at `at`, if `bytes` is long enough.
    pub fn read(self, bytes: &[u8], at: usize, length: usize) -> Option<u64> {
        let digits = bytes.get(at..)?.get(..length)?.iter();
        let push = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
        Some(match self {
            Self::Big => digits.fold(0, push),
            Self::Little => digits.rev().fold(0, push),
        })
    }
}

impl<'a> Sample<'a> {
    pub fn has(self, at: usize, magic: &[u8]) -> bool {
        self.slice(at, magic.len()) == Some(magic)
    }

    /// Like [`Sample::has`], for a recognizer to give up with `?`.
    pub fn require(self, at: usize, magic: &[u8]) -> Option<()> {
        self.has(at, magic).then_some(())
    }

    pub fn slice(self, at: usize, length: usize) -> Option<&'a [u8]> {
        self.bytes.get(at..)?.get(..length)
    }

    pub fn byte(self, at: usize) -> Option<u8> {
        self.bytes.get(at).copied()
    }

    pub fn big(self, at: usize, length: usize) -> Option<u64> {
        Endian::Big.read(self.bytes, at, length)
    }

    pub fn little(self, at: usize, length: usize) -> Option<u64> {
        Endian::Little.read(self.bytes, at, length)
    }
}
