//! How often a script has run each command. A tight loop counts too, so this takes no lock.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

/// More than there are commands and builtins.
const SLOTS: usize = 320;

/// How many of a script's commands get a span, so that a loop cannot flood a collector.
const MAX_SPANS: u64 = 1000;

/// The commands and builtins that a script has run.
pub struct Tally {
    slots: Box<[(OnceLock<&'static str>, AtomicU64)]>,
    added: Mutex<BTreeMap<String, u64>>,
    spans: AtomicU64,
}

impl Tally {
    pub(super) fn new() -> Self {
        Self {
            slots: (0..SLOTS).map(|_| Default::default()).collect(),
            added: Mutex::default(),
            spans: AtomicU64::new(0),
        }
    }

    /// Counts one run.
    pub fn count(&self, name: &'static str) {
        let hash = name.bytes().fold(0, |hash, byte| (hash * 31 + usize::from(byte)) & 0xffff);
        let (before, after) = self.slots.split_at(hash % SLOTS);
        let slot = after.iter().chain(before).find(|slot| *slot.0.get_or_init(|| name) == name);
        if let Some((_, runs)) = slot {
            runs.fetch_add(1, Relaxed);
        }
    }

    /// Counts one run, and gives the span for it.
    pub(crate) fn trace(&self, name: &'static str) -> tracing::Span {
        self.count(name);
        self.span(name)
    }

    /// As [`Tally::trace`], for an added command or a program. Beside starting a process, a lock costs nothing.
    pub fn trace_added(&self, name: &str) -> tracing::Span {
        /// A script chooses the names of its programs, and the journal keeps them.
        const MAX_NAMES: usize = 128;
        const MAX_NAME: usize = 64;

        let mut added = self.added.lock();
        let is_kept =
            name.len() <= MAX_NAME && (added.len() < MAX_NAMES || added.contains_key(name));
        *added.entry(if is_kept { name } else { "other programs" }.to_owned()).or_default() += 1;
        self.span(name)
    }

    fn span(&self, name: &str) -> tracing::Span {
        if self.spans.fetch_add(1, Relaxed) >= MAX_SPANS {
            return tracing::Span::none();
        }
        tracing::info_span!("command", otel.name = name)
    }

    /// The counts so far.
    pub fn counts(&self) -> BTreeMap<String, u64> {
        let used = self.slots.iter().filter_map(|(name, runs)| Some((name.get()?, runs)));
        used.map(|(name, runs)| ((*name).to_owned(), runs.load(Relaxed)))
            .chain(self.added.lock().clone())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_slot_can_be_used() {
        let tally = Tally::new();
        let names: Vec<&str> = (0..SLOTS).map(|index| &*format!("c{index}").leak()).collect();
        names.iter().chain(&names).for_each(|name| tally.count(name));
        assert_eq!(tally.counts(), names.iter().map(|name| ((*name).to_owned(), 2)).collect());
    }
}
