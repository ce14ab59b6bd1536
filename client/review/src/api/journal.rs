//! Following the journal, and cancelling a script.

use jiff::Timestamp;
use mirage_sdk::JournalFilter;
use serde::Deserialize;

use super::wire::{Caller, Input, Reply, reply, reply_lines};

#[derive(Deserialize)]
pub(super) struct Follow {
    workspace: String,
    since: Option<Timestamp>,
}

/// Streams the entries so far, and then each new one.
pub(super) async fn follow(Caller(client): Caller, Input(request): Input<Follow>) -> Reply {
    let filter = JournalFilter {
        workspace: Some(request.workspace),
        since: request.since,
        ..JournalFilter::default()
    };
    reply_lines(client.follow_journal(filter).await?)
}

#[derive(Deserialize)]
pub(super) struct Cancel {
    workspace: String,
    id: i64,
}

pub(super) async fn cancel(Caller(client): Caller, Input(request): Input<Cancel>) -> Reply {
    reply(&client.workspace(request.workspace).cancel(request.id).await?)
}
