//! The metadata database as one SQLite file, in WAL mode.
//!
//! A commit reaches the kernel but not the disk, so it survives `kill -9`; a flush syncs the log. Readers
//! never wait. All writers take turns, between processes too, so none may take long: see `large`.
//! The format is SQLite's `user_version`, and `counter` has the last id that was reserved.

mod connection;
mod database;
mod large;

pub(in crate::store) use database::Sqlite;
