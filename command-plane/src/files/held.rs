//! Output that waits until the writes before it are stored.

use std::collections::VecDeque;

use bytes::{Bytes, BytesMut};
use mirage_runtime::{CHUNK, Writer};

/// The number of a commit. The first is 1.
pub(super) type Commit = u64;

struct Piece {
    after: Commit,
    writer: Writer,
    bytes: BytesMut,
}

#[derive(Default)]
pub(super) struct Held {
    pieces: VecDeque<Piece>,
    /// Their bytes, and those of the one that is being written.
    size: usize,
}

impl Held {
    /// The bytes that have not reached their writer yet.
    pub(super) fn size(&self) -> usize {
        self.size
    }

    pub(super) fn add(&mut self, after: Commit, writer: &Writer, bytes: &[u8]) {
        self.size += bytes.len();
        match self.pieces.back_mut() {
            Some(last)
                if last.after == after && last.writer.is(writer) && last.bytes.len() < CHUNK =>
            {
                last.bytes.extend_from_slice(bytes);
            }
            _ => {
                self.pieces.push_back(Piece { after, writer: writer.clone(), bytes: bytes.into() })
            }
        }
    }

    /// Whether any of it waits for a commit after this one.
    pub(super) fn waits_beyond(&self, commit: Commit) -> bool {
        self.pieces.back().is_some_and(|piece| piece.after > commit)
    }

    pub(super) fn has_due(&self, stored: Commit) -> bool {
        self.pieces.front().is_some_and(|piece| piece.after <= stored)
    }

    /// The next piece that may go. It counts until [`Held::note_written`].
    pub(super) fn take_due(&mut self, stored: Commit) -> Option<(Writer, Bytes)> {
        let piece = self.pieces.pop_front_if(|piece| piece.after <= stored)?;
        Some((piece.writer, piece.bytes.freeze()))
    }

    pub(super) fn note_written(&mut self, length: usize) {
        self.size -= length;
    }

    /// Drops what waits for a commit after this one.
    pub(super) fn drop_beyond(&mut self, commit: Commit) {
        while let Some(piece) = self.pieces.pop_back_if(|piece| piece.after > commit) {
            self.size -= piece.bytes.len();
        }
    }
}
