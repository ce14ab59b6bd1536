//! Sharing out little memory among the operators of a query.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use datafusion::{
    arrow::array::{ArrayRef, AsArray, RecordBatch},
    common::resources_err,
    error::Result as EngineResult,
    execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation},
};

/// However many operators there are, one may merge its sorted runs with this part of the pool. Only wide
/// rows need as much, since few runs are merged at once.
const LEAST_PART_TO_MERGE: usize = 2;

/// A pool in which no operator that can spill takes another's share.
///
/// In the engine's own pool, the first sort to merge its runs takes all that is free, and the next one fails.
#[derive(Debug, Default)]
pub(crate) struct Shares {
    size: usize,
    spillers: AtomicUsize,
    held: AtomicUsize,
    /// What is held by operators that have no way to do with less.
    pinned: AtomicUsize,
}

fn is_merge(consumer: &MemoryConsumer) -> bool {
    consumer.name().starts_with("ExternalSorterMerge")
}

fn is_pinned(consumer: &MemoryConsumer) -> bool {
    !consumer.can_spill() && !is_merge(consumer)
}

impl Shares {
    pub(crate) fn new(size: usize) -> Self {
        Self { size, ..Self::default() }
    }

    fn room_for(&self, reservation: &MemoryReservation) -> usize {
        let free = self.size.saturating_sub(self.pinned.load(Relaxed));
        if is_pinned(reservation.consumer()) {
            return free;
        }
        let mut share = free / self.spillers.load(Relaxed).max(1);
        if is_merge(reservation.consumer()) {
            share = share.max(self.size / LEAST_PART_TO_MERGE);
        }
        share.saturating_sub(reservation.size())
    }
}

impl fmt::Display for Shares {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "shares of {} bytes", self.size)
    }
}

impl MemoryPool for Shares {
    fn name(&self) -> &str {
        "shares"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.spillers.fetch_add(consumer.can_spill().into(), Relaxed);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.spillers.fetch_sub(consumer.can_spill().into(), Relaxed);
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.held.fetch_add(bytes, Relaxed);
        if is_pinned(reservation.consumer()) {
            self.pinned.fetch_add(bytes, Relaxed);
        }
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.held.fetch_sub(bytes, Relaxed);
        if is_pinned(reservation.consumer()) {
            self.pinned.fetch_sub(bytes, Relaxed);
        }
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> EngineResult<()> {
        if bytes > self.room_for(reservation) {
            return resources_err!("no {bytes} bytes for {}", reservation.consumer().name());
        }
        self.grow(reservation, bytes);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.held.load(Relaxed)
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.size)
    }
}

/// A copy of a batch that holds only its own text. As it is read, it holds every page that its text is in.
pub(crate) fn compact(batch: RecordBatch) -> EngineResult<RecordBatch> {
    if batch.num_columns() == 0 {
        return Ok(batch);
    }
    let copy = |column: &ArrayRef| -> ArrayRef {
        match column.as_string_view_opt() {
            Some(text) => Arc::new(text.gc()),
            None => column.clone(),
        }
    };
    Ok(RecordBatch::try_new(batch.schema(), batch.columns().iter().map(copy).collect())?)
}
