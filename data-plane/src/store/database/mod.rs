//! The two databases, behind one interface. Every call blocks.

mod batch;
mod format;
mod interface;
mod postgres;
mod sql;
mod sqlite;

pub(super) use batch::{Batch, Commit};
pub(crate) use interface::Lock;
pub(super) use interface::{Database, Isolation, Sql};
pub(super) use postgres::Postgres;
pub(super) use sql::{Cell, Column, Json, Param, ToParam, params};
pub(super) use sqlite::Sqlite;
