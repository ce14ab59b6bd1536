//! A PostgreSQL database: `SCHEMA/TABLE/rows.jsonl`, `rows.csv` and `schema.json`.
//!
//! Rows are streamed from one statement in a read-only transaction, so a read is one snapshot. Nothing
//! cheap tells whether a table has changed, so these files have no version and no size.

mod catalog;
mod files;
mod kind;
mod server;
mod sessions;
mod statement;

pub use server::PostgresServer;

pub(crate) use kind::KIND;
