//! What a read has handed on so far, to tell a file that only grew from one that was also edited.

use std::{fs::File, ops::Range};

use crc32fast::Hasher;
use mirage_types::Result;

use super::read::read_at;
use crate::source::changed;

/// How much is read again at a time.
const STEP: u64 = 1 << 20;

pub(super) struct Handed {
    span: Range<u64>,
    checksum: Hasher,
    /// How many bytes there were when they were last compared with the file.
    compared: u64,
    /// Whether the file has grown since then.
    is_in_doubt: bool,
}

impl Handed {
    pub(super) fn starting_at(offset: u64) -> Self {
        Self { span: offset..offset, checksum: Hasher::new(), compared: 0, is_in_doubt: false }
    }

    pub(super) fn add(&mut self, bytes: &[u8]) {
        self.span.end += bytes.len() as u64;
        self.checksum.update(bytes);
    }

    /// Adds the bytes that the holder of a loan has read for itself.
    pub(super) fn add_lent(&mut self, length: u64, checksum: u32) {
        self.span.end = self.span.end.saturating_add(length);
        self.checksum.combine(&Hasher::new_with_initial_len(checksum, length));
    }

    /// Notes that the file has grown.
    pub(super) fn doubt(&mut self) {
        self.is_in_doubt = true;
    }

    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub(super) fn is_in_doubt(&self) -> bool {
        self.is_in_doubt
    }

    /// Fails if a file that has grown no longer has these bytes. A live log grows at every chunk, so it is
    /// compared only when the bytes have doubled, and at the end of the read.
    pub(super) fn compare_if_due(&mut self, file: &File, is_complete: bool) -> Result<()> {
        let length = self.span.end - self.span.start;
        let is_due = is_complete || length / 2 >= self.compared;
        if !self.is_in_doubt || !is_due {
            return Ok(());
        }
        let mut present = Hasher::new();
        for start in self.span.clone().step_by(STEP as usize) {
            present.update(&read_at(file, &(start..self.span.end.min(start + STEP)))?);
        }
        if present.finalize() != self.checksum.clone().finalize() {
            return Err(changed());
        }
        self.compared = length;
        self.is_in_doubt = false;
        Ok(())
    }
}
