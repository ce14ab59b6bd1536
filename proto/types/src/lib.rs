//! The paths, errors and file metadata that every layer of Mirage uses.
//!
//! This crate knows nothing of gRPC, so the shell and the commands build without it.

mod change;
mod comparison;
mod error;
mod extension;
mod identity;
mod journal;
mod metadata;
mod mount;
mod needles;
pub mod path;
mod probe;
mod programs;
mod review;
mod selection;
mod service;
mod stat;
pub mod view;
mod workspace;

pub use change::{Change, ChangeKind, Conflict, Printable, Resolution, SyncOutcome, SyncResult};
pub use comparison::{ColumnChange, ContentDiff, ContentKind, TableColumn, TableDiff, TableRow};
pub use error::{Errno, Error, LINK_TO_DEVICE, Result};
pub use extension::{
    Cost, CustomCommand, CustomView, DEFAULT_MAX_FILE_SIZE, LocalProgram, ProviderEndpoint, Runner,
    Scheme,
};
pub use identity::{DEFAULT_TENANT, Identity, Right, TokenInfo, TokenSpec};
pub use journal::{
    CacheOverview, EntryState, JournalEntry, JournalFilter, Overview, Usage, WorkspaceOverview,
};
pub use metadata::{Metadata, MetadataChanges};
pub use mount::{Consistency, Mode, MountInfo, SyncPolicy, innermost};
pub use needles::Needles;
pub use probe::{Finding, Verdict};
pub use programs::{HostCredential, ProgramChoice, Programs};
pub use review::{
    Approval, Author, Check, Choice, Hunk, MergeConflict, Merged, Publication, PublishedFile,
    Reverted, Review, ReviewedChange, SyncOptions, WatchEvent, Watched,
};
pub use selection::{Condition, Operand, Selection, Test};
pub use service::{
    CALLS, Called, McpServer, RESOURCES_SCHEME, Service, Tool, ToolRule, check_numbers,
};
pub use stat::{Attributes, Entry, Follow, Kind, Range, Seen, Stat, WalkItem, WalkOptions};
pub use workspace::{
    Access, Admission, MountSpec, SecretSource, SessionInfo, SnapshotInfo, WorkspaceInfo,
    WorkspaceSpec,
};
