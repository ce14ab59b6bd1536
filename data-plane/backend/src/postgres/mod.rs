//! A PostgreSQL database. Each read is one statement in a read-only transaction, and so one snapshot.

mod catalog;
mod kind;
mod server;
mod sessions;
mod statement;
mod tables;

pub use server::PostgresServer;

pub(crate) use kind::KIND;
