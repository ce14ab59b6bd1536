//! Everything that decides an answer: the metadata database, and the blobs of staged bytes.
//!
//! All SQL is in this module, written once for SQLite and PostgreSQL. What belongs to one workspace is
//! read and changed through a [`Transaction`], which `engine` runs and commits. The rest, such as
//! tokens, has plain methods in `tables`.

mod blobs;
mod clock;
mod content;
mod database;
mod engine;
mod ids;
mod opening;
mod overlay;
mod records;
mod rows;
mod settings;
mod state;
mod tables;
mod transaction;

pub(crate) use blobs::{Blob, Blobs, Body, INLINE};
pub(crate) use clock::{later, micros, now, timestamp};
pub(crate) use content::{Piece, Stored};
pub(crate) use database::Lock;
pub(crate) use engine::Store;
pub(crate) use ids::{
    BranchId, CallId, Cause, ExecId, Handle, InodeId, JobId, Key, LogId, PublicationId, Revision,
    WorkspaceId, random_name,
};
pub(crate) use overlay::{Overlay, subtree};
pub(crate) use records::{
    Appended, Base, Content, Entry, FileState, Inode, MAX_ORIGINAL, MergePoint, Record, SourceFile,
    Staged, json,
};
pub use settings::Storage;
pub(crate) use tables::*;
pub(crate) use transaction::Transaction;
