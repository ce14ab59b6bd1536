//! Reading a file that is on loan, on two processors if it is large.
//!
//! A second thread copies chunks ahead while the command works on the last. If the command is the quicker
//! of the two, as `wc -l` is, it copies a later chunk itself instead of waiting.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use crc32fast::Hasher;
use mirage_loan::{LentFile, Loan};
use mirage_runtime::Budget;
use parking_lot::{Condvar, Mutex, MutexGuard};

/// A chunk fits in the processor's cache.
const CHUNK: u64 = 256 << 10;

/// How far the copying may be ahead of the command.
const AHEAD: u64 = 6 * CHUNK;

/// The second thread starts once the command has taken this much, so a `head` never pays for it.
const ALONE: u64 = 4 * CHUNK;

struct Chunk {
    bytes: Bytes,
    /// The thread that copies it works this out, while the bytes are in its cache.
    checksum: Hasher,
}

impl Chunk {
    fn new(bytes: Vec<u8>) -> Self {
        let mut checksum = Hasher::new();
        checksum.update(&bytes);
        Self { bytes: bytes.into(), checksum }
    }
}

/// Positions are offsets in the file.
struct Progress {
    /// Where the command's next chunk starts.
    wanted: u64,
    /// The first chunk that no thread has begun to copy.
    unclaimed: u64,
    /// The chunks that have been copied. `None` is one that could not be.
    copied: BTreeMap<u64, Option<Chunk>>,
    is_closed: bool,
}

struct Shared {
    file: Arc<LentFile>,
    end: u64,
    progress: Mutex<Progress>,
    has_copied: Condvar,
    has_room: Condvar,
}

impl Shared {
    /// Copies one more chunk if there is room for it, and says whether it has.
    fn copy_next(&self, progress: &mut MutexGuard<'_, Progress>) -> bool {
        let start = progress.unclaimed;
        if start >= self.end || start >= progress.wanted + AHEAD {
            return false;
        }
        let end = self.end.min(start + CHUNK);
        progress.unclaimed = end;
        let chunk = MutexGuard::unlocked(progress, || self.file.read(start..end).map(Chunk::new));
        progress.copied.insert(start, chunk);
        true
    }

    /// The work of the second thread.
    fn copy_ahead(&self) {
        let mut progress = self.progress.lock();
        while !progress.is_closed && progress.unclaimed < self.end {
            if self.copy_next(&mut progress) {
                self.has_copied.notify_one();
            } else {
                self.has_room.wait(&mut progress);
            }
        }
    }

    /// The chunk that the command wants.
    fn take(&self) -> Option<Chunk> {
        let mut progress = self.progress.lock();
        let start = progress.wanted;
        if start >= self.end {
            return None;
        }
        loop {
            if let Some(chunk) = progress.copied.remove(&start) {
                let chunk = chunk?;
                progress.wanted += chunk.bytes.len() as u64;
                // Waking it for several chunks at once saves switches.
                if progress.unclaimed <= progress.wanted + AHEAD / 2 {
                    self.has_room.notify_one();
                }
                return Some(chunk);
            }
            if !self.copy_next(&mut progress) {
                self.has_copied.wait(&mut progress);
            }
        }
    }
}

/// The chunks of a loan, in order.
pub(super) struct LentChunks {
    loan: Loan,
    shared: Arc<Shared>,
    /// Of all that was taken.
    checksum: Hasher,
}

impl LentChunks {
    pub(super) fn new(loan: Loan) -> Self {
        let start = loan.span.start;
        let progress =
            Progress { wanted: start, unclaimed: start, copied: BTreeMap::new(), is_closed: false };
        let shared = Shared {
            file: loan.file.clone(),
            end: loan.span.end,
            progress: Mutex::new(progress),
            has_copied: Condvar::new(),
            has_room: Condvar::new(),
        };
        Self { loan, shared: Arc::new(shared), checksum: Hasher::new() }
    }

    /// Ends the loan so that the data plane sends what is left, and gives how many bytes were taken.
    pub(super) fn ask_for_rest(mut self) -> u64 {
        self.loan.ask_for_rest(self.checksum.clone().finalize());
        self.loan.taken
    }

    /// The next chunk. After `None`, the rest of the file, if any, must come from the data plane.
    pub(super) fn next(&mut self) -> Option<Bytes> {
        if self.loan.taken == ALONE {
            self.start_second_thread();
        }
        let chunk = self.shared.take()?;
        self.loan.taken += chunk.bytes.len() as u64;
        self.checksum.combine(&chunk.checksum);
        Some(chunk.bytes)
    }

    /// The command's own thread can do it all, so nothing is lost if there is no thread to spare.
    fn start_second_thread(&self) {
        if let Some(budget) = Budget::current() {
            let shared = self.shared.clone();
            budget.spawn_if_spare(move || shared.copy_ahead());
        }
    }
}

impl Drop for LentChunks {
    fn drop(&mut self) {
        self.shared.progress.lock().is_closed = true;
        self.shared.has_room.notify_one();
    }
}
