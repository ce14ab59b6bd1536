//! Clearing away an upload that has failed, or whose sync has been cancelled.

use tokio::{runtime::Handle, sync::MutexGuard};

use super::{Adapter, attempts::with_timeout};
use crate::{Publication, meter};

/// A change's turn at its key, on a source that has no conditions.
pub(super) type Turn = Option<MutexGuard<'static, ()>>;

/// If it is dropped while an attempt is under way, it clears away what that leaves.
pub(super) struct Cleanup<'a> {
    source: &'a Adapter,
    change: &'a Publication,
    /// Held until all is cleared, since the next attempt uploads to the same place.
    turn: Turn,
    is_under_way: bool,
}

impl<'a> Cleanup<'a> {
    pub(super) fn new(source: &'a Adapter, change: &'a Publication, turn: Turn) -> Self {
        Self { source, change, turn, is_under_way: false }
    }

    pub(super) fn attempt_begins(&mut self) {
        self.is_under_way = true;
    }

    pub(super) fn attempt_succeeded(&mut self) {
        self.is_under_way = false;
    }

    /// Says whether the upload was still waiting, which proves that it never took the file's place.
    pub(super) async fn attempt_failed(&mut self, was_cut_off: bool) -> bool {
        let was_waiting = clear(self.source, self.change, was_cut_off).await;
        self.is_under_way = false;
        was_waiting
    }
}

impl Drop for Cleanup<'_> {
    fn drop(&mut self) {
        if self.is_under_way
            && let Ok(runtime) = Handle::try_current()
        {
            let source = self.source.clone();
            let change = self.change.clone();
            let turn = self.turn.take();
            runtime.spawn(meter::carry(async move {
                clear(&source, &change, true).await;
                drop(turn);
            }));
        }
    }
}

async fn clear(source: &Adapter, change: &Publication, was_cut_off: bool) -> bool {
    let files = &source.files;
    let clearing = if was_cut_off { files.abandon(change) } else { files.tidy(change) };
    with_timeout(source.timeout, clearing).await.unwrap_or_else(|error| {
        tracing::warn!(key = change.key, %error, "cannot clear away an upload");
        false
    })
}
