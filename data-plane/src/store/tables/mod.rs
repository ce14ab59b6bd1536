//! The typed methods for each table. Those of a [`Transaction`](super::Transaction) belong to one
//! workspace and move its head, and those of the [`Store`](super::Store) do neither.

mod attempts;
mod authors;
mod collection;
mod directory_times;
mod erasing;
mod execs;
mod extensions;
mod handles;
mod history;
mod holds;
mod journal;
mod knowledge;
mod pins;
mod publications;
mod requests;
mod sent_calls;
mod sessions;
mod tokens;
mod watches;
mod workspaces;

pub(crate) use authors::LineAuthors;
pub(crate) use collection::{CallRow, HistoryRow};
pub(super) use directory_times::DirectoryTime;
pub(crate) use execs::Exec;
pub(crate) use extensions::{Extension, Extensions};
pub(crate) use handles::OpenFile;
pub(crate) use history::{CallState, Undoer};
pub(super) use journal::RunningEntry;
pub(crate) use journal::{EntryClass, SCRIPT_ACTION};
pub(crate) use knowledge::{Knowledge, Listing, Version};
pub(crate) use pins::PinScope;
pub(crate) use publications::{
    FileRecord, LandedFile, OldBytes, PublicationRecord, StoredPublication,
};
pub(crate) use requests::RequestId;
pub(crate) use sent_calls::{CallOutcome, Sending};
pub(crate) use tokens::TokenRecord;
pub(crate) use watches::{Versions, WATCH_MEMORY};
pub(crate) use workspaces::{NewWorkspace, Owner, StoredWorkspace, Totals};

pub(crate) use super::{blobs::LEASE_TERM, overlay::Usage, state::no_workspace};
