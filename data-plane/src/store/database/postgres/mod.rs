//! The metadata database in PostgreSQL, for replicas on many machines.
//!
//! Most statements run on their own, with no transaction around them. A commit is one statement too: see
//! `dialect`. The writers of different workspaces never wait for each other.

mod connection;
mod database;
mod dialect;
mod format;
mod locks;
mod pool;
mod session;
mod values;

pub(in crate::store) use database::Postgres;
