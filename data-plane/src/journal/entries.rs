//! Filling in the parts of an entry.

use mirage_types::{EntryState, Error, Identity, JournalEntry, Usage};

const MAX_LABEL: usize = 128;
const MAX_ERROR: usize = 1024;

/// At most `bytes` of a caller's text.
pub(super) fn clip(text: &str, bytes: usize) -> String {
    text[..text.floor_char_boundary(bytes)].to_owned()
}

/// A caller's label, as it is stored.
pub(crate) fn clip_label(label: &str) -> String {
    clip(label, MAX_LABEL).replace('\0', "")
}

/// An entry with only its caller.
pub(super) fn made_by(caller: &Identity) -> JournalEntry {
    JournalEntry {
        tenant: caller.tenant.clone(),
        agent: caller.agent.clone(),
        token_id: caller.id.clone(),
        ..JournalEntry::default()
    }
}

/// The microseconds from an entry's start to `time`.
pub(super) fn age(entry: &JournalEntry, time: i64) -> u64 {
    (time - entry.time.as_microsecond()).try_into().unwrap_or(0)
}

pub(super) fn set_error(entry: &mut JournalEntry, state: EntryState, error: &Error) {
    entry.state = state;
    entry.error = clip(&error.to_string(), MAX_ERROR);
}

pub(super) fn add_usage(total: &mut Usage, more: &Usage) {
    for (kind, count) in &more.requests {
        *total.requests.entry(kind.clone()).or_default() += count;
    }
    total.bytes_read += more.bytes_read;
    total.bytes_written += more.bytes_written;
    total.cache_hits += more.cache_hits;
    total.cache_misses += more.cache_misses;
}
