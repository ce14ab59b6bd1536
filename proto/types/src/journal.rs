//! What the journal says of a call, and what an operator sees of a server.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::WorkspaceInfo;

/// How a call has ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryState {
    /// The script has not ended.
    Running,
    /// It ran to its end.
    #[default]
    Done,
    /// It did not do all that it was asked.
    Failed,
    /// The caller was not allowed, or was past a quota.
    Refused,
    /// Somebody cancelled the script.
    Cancelled,
    /// The script's command plane has fallen silent, or its workspace was deleted under it.
    Lost,
}

/// What a call has cost.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Requests to sources by kind, such as `s3.GetObject` or `local.read`.
    pub requests: BTreeMap<String, u64>,
    /// Bytes received from sources.
    pub bytes_read: u64,
    /// Bytes published to sources.
    pub bytes_written: u64,
    /// Blocks that the cache had.
    pub cache_hits: u64,
    /// Blocks that it fetched.
    pub cache_misses: u64,
}

/// One script, or one other call. Its JSON is part of the stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct JournalEntry {
    /// Names it for good.
    pub id: i64,
    /// When the call began.
    pub time: Timestamp,
    /// The workspace's id. Empty for a call that reached none.
    pub workspace: String,
    /// The caller's tenant, from its credential.
    pub tenant: String,
    /// The caller's agent, from its credential.
    pub agent: String,
    /// The id of the caller's token, which is no secret.
    pub token_id: String,
    /// What the caller calls itself. Nothing checks it.
    pub label: String,
    /// `Exec`, `Fuse`, or the name of an RPC.
    pub action: String,
    /// How it has ended.
    pub state: EntryState,
    /// Why it failed or was refused, or who cancelled it.
    pub error: String,
    /// How many microseconds it took, or has taken so far.
    pub duration_us: u64,
    /// A script's session.
    pub session: String,
    /// The start of a script, with what looks like a secret masked.
    pub script: String,
    /// The bytes of the whole script.
    pub script_size: u64,
    /// How often a script ran each command, or how often FUSE served each kind of operation.
    pub operations: BTreeMap<String, u64>,
    /// A script's exit code.
    pub exit_code: Option<u32>,
    /// The bytes of a script's standard output and standard error.
    pub output_size: u64,
    /// The paths that it changed or published, or was refused. Where they are many, one that ends in
    /// `/` stands for some below it.
    pub paths: Vec<String>,
    /// How many paths those are.
    pub path_count: u64,
    /// How many changes it published.
    pub published: u64,
    /// How many conflicts it met.
    pub conflicts: u64,
    /// What it cost.
    pub usage: Usage,
    /// For a refusal: how many before it were left out of the journal.
    pub omitted: u64,
    /// Its trace, if traces are on.
    pub trace_id: String,
}

impl JournalEntry {
    /// How many bytes of a script an entry keeps.
    pub const MAX_SCRIPT: usize = 8 << 10;
}

/// Which entries are wanted. All that is set must hold.
#[derive(Clone, Debug, Default)]
pub struct JournalFilter {
    /// The workspace's id or name, even if it has been deleted. Without one, the calls that reached none.
    pub workspace: Option<String>,
    /// The agent or the label.
    pub agent: Option<String>,
    /// An absolute path, at or below which something was changed.
    pub path: Option<String>,
    /// The earliest time at which a call was still going on.
    pub since: Option<Timestamp>,
}

/// A workspace, and what goes on in it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct WorkspaceOverview {
    /// Its mounts and settings.
    #[serde(flatten)]
    pub info: WorkspaceInfo,
    /// How many changes the next sync would publish, unless its sources cannot be opened.
    pub unsynced: Option<u64>,
    /// Its running scripts.
    pub running: Vec<JournalEntry>,
}

/// The cache of one replica.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct CacheOverview {
    /// The bytes in memory.
    pub memory_used: u64,
    /// The most that memory may hold.
    pub memory_limit: u64,
    /// The bytes on disk.
    pub disk_used: u64,
    /// The most that the disk may hold.
    pub disk_limit: u64,
    /// Blocks that it had, since the replica started.
    pub hits: u64,
    /// Blocks that it fetched.
    pub misses: u64,
}

/// What a caller may see of a data plane.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Overview {
    /// Its workspaces.
    pub workspaces: Vec<WorkspaceOverview>,
    /// The cache of the replica that answered, for a caller with `admin`.
    pub cache: Option<CacheOverview>,
}
