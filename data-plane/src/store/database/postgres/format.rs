//! Making the tables, and telling which format they are in.

use std::time::Duration;

use mirage_types::{Errno, Result};

use super::{
    connection::{Attempt, Connection, Failure},
    dialect,
};
use crate::store::database::format::{FORMAT, FROM_FORMAT_1, SCHEMA, require_format};

/// How many ids one draw on the sequence gives.
pub(super) const ID_BLOCK: i64 = 4096;

const CHECK_TIMEOUT: Duration = Duration::from_secs(10);

/// Replicas that start together take turns, and each sees what the one before it has made. Locks
/// with two keys never meet the named ones, which have one.
const BEGIN: &str =
    "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(1835627105, 0)";

const IS_MADE: &str = "SELECT 'yes' FROM pg_tables
                       WHERE schemaname = current_schema() AND tablename = 'mirage_format'";

const VERSION: &str = "SELECT version FROM mirage_format";

/// Brings the database to this version's format, in one transaction.
pub(super) fn migrate(connection: &Connection) -> Attempt<()> {
    let encoding = connection.script("SHOW server_encoding")?.unwrap_or_default();
    if !matches!(&*encoding, "UTF8" | "SQL_ASCII") {
        let why = format_args!("the database's encoding is {encoding}, and must be UTF8");
        return Err(Failure::Lasting(Errno::Unsupported.because(why)));
    }
    let made = connection.script(BEGIN).and_then(|_| match connection.script(IS_MADE)? {
        Some(_) if connection.script(VERSION)?.as_deref() == Some("1") => {
            let changes = dialect::schema(FROM_FORMAT_1);
            connection.script(&format!("{changes} ALTER SEQUENCE ids INCREMENT {ID_BLOCK};
                 UPDATE workspaces SET head = (SELECT nextval('ids'));
                 UPDATE mirage_format SET version = {FORMAT}"))
        }
        Some(_) => Ok(None),
        None => connection.script(&format!(
            "CREATE TABLE mirage_format (version BIGINT NOT NULL);
             INSERT INTO mirage_format VALUES ({FORMAT});
             CREATE SEQUENCE ids INCREMENT {ID_BLOCK};
             CREATE TABLE locks (name TEXT PRIMARY KEY, holder TEXT UNIQUE, expires TIMESTAMPTZ NOT NULL);
             {}",
            dialect::schema(SCHEMA)
        )),
    });
    connection.script(if made.is_ok() { "COMMIT" } else { "ROLLBACK" })?;
    made.and_then(|_| check(connection))
}

/// Fails unless the server answers soon, and its tables are in a format that this version reads.
pub(super) fn check(connection: &Connection) -> Attempt<()> {
    let version = connection.script_within(CHECK_TIMEOUT, VERSION)?;
    let version: Result<i64> = version
        .and_then(|text| text.parse().ok())
        .ok_or_else(|| Errno::Io.because("the store is damaged: it names no format"));
    version.and_then(require_format).map_err(Failure::Lasting)
}
