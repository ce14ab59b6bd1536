//! The bytes of an old archive as they are stored, so that its members can be copied exactly.
//!
//! Headers that were written anew would lose what we do not parse: extended attributes, device
//! numbers, fractions of a second, and owners' names that are not UTF-8.

use std::cell::RefCell;
use std::io::{self, Read};

use mirage_runtime::Input;
use tar::{EntryType, Header};

use super::member::BLOCK;

/// Reads an input, and adds all that it reads to `copy`.
pub(super) struct Recorder<'a> {
    pub input: Input,
    pub copy: &'a RefCell<Vec<u8>>,
}

impl Read for Recorder<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(into)?;
        self.copy.borrow_mut().extend_from_slice(&into[..count]);
        Ok(count)
    }
}

/// What stands between the content of one member and that of the next.
pub(super) struct Headers<'a> {
    /// Those that speak of the whole archive, which outlast the member.
    pub global: &'a [u8],
    pub own: &'a [u8],
}

impl<'a> Headers<'a> {
    pub fn split(recorded: &'a [u8]) -> Self {
        // Headers are whole blocks, so the rest is the padding of the member before.
        let mut blocks = &recorded[recorded.len() % BLOCK..];
        // With --ignore-zeros, the end of an archive may come before another.
        while let Some(rest) = blocks.strip_prefix(&[0; BLOCK]) {
            blocks = rest;
        }
        let mut length = 0;
        while let Some(block) = blocks.get(length..length + BLOCK) {
            let header = Header::from_byte_slice(block);
            if header.entry_type() != EntryType::XGlobalHeader {
                break;
            }
            // The reader has checked the size, and has read that much.
            let size = header.entry_size().unwrap_or(0) as usize;
            length += BLOCK + size.next_multiple_of(BLOCK);
        }
        let (global, own) = blocks.split_at(length.min(blocks.len()));
        Self { global, own }
    }
}
