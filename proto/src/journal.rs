//! The journal's entries and filters, and the overview, on the wire.

use std::time::Duration;

use mirage_types::{
    CacheOverview, EntryState, Error, JournalEntry, JournalFilter, Usage, WorkspaceOverview,
};

use crate::{given, time, v1};

fn state_to_wire(state: EntryState) -> v1::EntryState {
    match state {
        EntryState::Running => v1::EntryState::Running,
        EntryState::Done => v1::EntryState::Done,
        EntryState::Failed => v1::EntryState::Failed,
        EntryState::Refused => v1::EntryState::Refused,
        EntryState::Cancelled => v1::EntryState::Cancelled,
        EntryState::Lost => v1::EntryState::Lost,
    }
}

fn state_from_wire(state: v1::EntryState) -> EntryState {
    match state {
        v1::EntryState::Running => EntryState::Running,
        v1::EntryState::Done => EntryState::Done,
        v1::EntryState::Failed | v1::EntryState::Unspecified => EntryState::Failed,
        v1::EntryState::Refused => EntryState::Refused,
        v1::EntryState::Cancelled => EntryState::Cancelled,
        v1::EntryState::Lost => EntryState::Lost,
    }
}

/// A duration in microseconds. One that is missing or negative counts as zero.
fn microseconds(field: Option<prost_types::Duration>) -> u64 {
    match time::duration(field) {
        Ok(Some(duration)) => duration.as_micros() as u64,
        _ => 0,
    }
}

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
} |entry| {
    state: state_to_wire(entry.state).into(),
    start_time: Some(time::stamp(entry.time)),
    duration: Some(time::span(Duration::from_micros(entry.duration_us))),
    usage: Some(entry.usage.into()),
} {
    state: state_from_wire(entry.state()),
    time: time::instant(entry.start_time).ok().flatten().unwrap_or_default(),
    duration_us: microseconds(entry.duration),
    usage: entry.usage.unwrap_or_default().into(),
});

both_ways!(WorkspaceOverview { unsynced } |overview| {
    workspace: Some(overview.info.into()),
    running: overview.running.into_iter().map(Into::into).collect(),
} {
    info: overview.workspace.unwrap_or_default().into(),
    running: overview.running.into_iter().map(Into::into).collect(),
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
