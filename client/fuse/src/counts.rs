//! Counting the kernel's requests by kind, for the journal.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::tree::Tree;

/// The requests that the journal has not been told of.
#[derive(Default)]
pub(crate) struct Counts(Mutex<Unreported>);

#[derive(Default)]
struct Unreported {
    by_kind: BTreeMap<&'static str, u64>,
    /// When the first of them came.
    since: Option<Instant>,
}

impl Counts {
    pub(crate) fn add(&self, kind: &'static str) {
        let mut unreported = self.0.lock();
        *unreported.by_kind.entry(kind).or_default() += 1;
        unreported.since.get_or_insert_with(Instant::now);
    }

    fn take(&self) -> Option<(BTreeMap<&'static str, u64>, Duration)> {
        let Unreported { by_kind, since } = std::mem::take(&mut *self.0.lock());
        Some((by_kind, since?.elapsed()))
    }
}

impl Tree {
    /// Leaves the counts in the journal, if there are any.
    pub(crate) async fn report(&self, label: &str) {
        // A script has an entry of its own.
        let counts = self.counts.take().filter(|_| self.script.is_none());
        let Some((counts, period)) = counts else { return };
        let counts = counts.into_iter().map(|(kind, count)| (kind.to_owned(), count)).collect();
        let label = format!("fuse {label}");
        if let Err(error) = self.workspace.report_activity(counts, period, Some(label)).await {
            tracing::warn!(%error, "the journal lacks some counts of operations");
        }
    }
}
