//! The metadata database in PostgreSQL, for replicas on many machines.
//!
//! A write runs at `READ COMMITTED` and first takes an advisory lock on its scope, which is nearly
//! always one workspace. So the writers of a workspace take turns, as all writers do in SQLite, and
//! those of different workspaces never wait for each other. Ids come from a sequence, and are drawn
//! only once the lock is held: the revisions of a branch thus commit in order.

mod connection;
mod database;
mod dialect;
mod format;
mod locks;
mod pool;
mod values;

pub(super) use database::Postgres;
