//! The journal's entries and filters, and the overview, on the wire.

use std::time::Duration;

use mirage_types::{
    CacheOverview, EntryState, Error, JournalEntry, JournalFilter, Usage, WorkspaceOverview,
};

use crate::{given, time, v1};

const STATES: [(EntryState, v1::EntryState); 6] = [
    (EntryState::Running, v1::EntryState::Running),
    (EntryState::Done, v1::EntryState::Done),
    (EntryState::Failed, v1::EntryState::Failed),
    (EntryState::Refused, v1::EntryState::Refused),
    (EntryState::Cancelled, v1::EntryState::Cancelled),
    (EntryState::Lost, v1::EntryState::Lost),
];

/// Converts both ways between a type and its message: the fields that they share, then each side's own.
macro_rules! both_ways {
    ($name:ident { $($field:ident)* } |$it:ident| { $($sent:tt)* } { $($received:tt)* }) => {
        impl From<$name> for v1::$name {
            fn from($it: $name) -> Self {
                Self { $($sent)* $($field: $it.$field),* }
            }
        }

        impl From<v1::$name> for $name {
            fn from($it: v1::$name) -> Self {
                Self { $($received)* $($field: $it.$field),* }
            }
        }
    };
}

both_ways!(Usage { requests bytes_read bytes_written cache_hits cache_misses } |it| {} {});

both_ways!(CacheOverview { memory_used memory_limit disk_used disk_limit hits misses } |it| {} {});

both_ways!(JournalEntry {
    id workspace tenant agent token_id label action error session script script_size operations
    exit_code output_size paths path_count published conflicts omitted trace_id
} |it| {
    state: STATES.iter().find(|pair| pair.0 == it.state).map_or(0, |pair| pair.1.into()),
    start_time: Some(time::stamp(it.time)),
    duration: Some(time::span(Duration::from_micros(it.duration_us))),
    usage: Some(it.usage.into()),
} {
    state: STATES.iter().find(|pair| pair.1 == it.state()).map_or(EntryState::Failed, |pair| pair.0),
    time: time::instant(it.start_time).ok().flatten().unwrap_or_default(),
    duration_us: time::duration(it.duration).ok().flatten().map_or(0, |time| time.as_micros() as u64),
    usage: it.usage.unwrap_or_default().into(),
});

both_ways!(WorkspaceOverview { unsynced } |it| {
    workspace: Some(it.info.into()),
    running: it.running.into_iter().map(Into::into).collect(),
} {
    info: it.workspace.unwrap_or_default().into(),
    running: it.running.into_iter().map(Into::into).collect(),
});

impl From<JournalFilter> for v1::JournalFilter {
    fn from(filter: JournalFilter) -> Self {
        Self {
            workspace: filter.workspace.unwrap_or_default(),
            agent: filter.agent.unwrap_or_default(),
            path: filter.path.unwrap_or_default(),
            since_time: filter.since.map(time::stamp),
        }
    }
}

impl TryFrom<v1::JournalFilter> for JournalFilter {
    type Error = Error;

    fn try_from(filter: v1::JournalFilter) -> Result<Self, Error> {
        Ok(Self {
            workspace: given(filter.workspace),
            agent: given(filter.agent),
            path: given(filter.path),
            since: time::instant(filter.since_time)?,
        })
    }
}
