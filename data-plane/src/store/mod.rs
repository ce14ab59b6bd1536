//! Everything that decides an answer: the metadata database, and the blobs of staged bytes.
//!
//! Queries are written once, in SQL that SQLite and PostgreSQL share, against [`Database`]. No
//! process keeps state of its own, so several may share one store.

mod blobs;
pub(crate) mod content;
mod database;
mod handle;
pub(crate) mod leases;
mod opening;
mod overlay;
mod postgres;
mod records;
mod settings;
mod shelf;
mod sql;
mod sqlite;

pub(crate) use blobs::{Body, INLINE};
pub(crate) use database::{Database, Lock, Transaction};
pub(crate) use handle::{Store, later, micros, new_id, now};
pub(crate) use overlay::{Branch, HOUSEKEEPING, PUBLICATION, subtree};
pub(crate) use records::{
    Appended, Base, Content, Entry, Inode, MAX_ORIGINAL, Record, SourceFile, inode_key,
};
pub use settings::{Secret, Storage};
pub(crate) use sql::{Json, Sql, Value, json, params, sql_value};
