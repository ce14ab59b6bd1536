//! One connection, and the statements on it.

use std::{ops::Range, path::Path, thread::JoinHandle, time::Duration};

use mirage_types::{Errno, Error, Result};
use rusqlite::{
    ErrorCode, ToSql,
    config::DbConfig,
    hooks::Wal,
    params_from_iter,
    types::{Assign, ValueRef},
};

use crate::store::database::{
    Batch, Cell, Commit, Param, Sql, interface::EachRow, params, sql::Params,
};

/// Another thread folds the log into the database once it has this many pages.
const GROWN_LOG: i32 = 700;

/// If writers never pause, the log goes on growing. With this many pages, one of them folds the rest.
const LONG_LOG: i32 = 2500;

/// The same, at a process's first commit. One that opens the store alone reads the whole log first,
/// so a series of `mirage run` must keep it short.
const LONG_LOG_AT_START: i32 = 400;

/// How many ids are reserved at once.
const ID_BLOCK: i64 = 1024;

pub(super) struct Connection(rusqlite::Connection);

pub(super) fn failure(error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => Errno::NoSpace.into(),
        Some(ErrorCode::DatabaseBusy) => {
            Errno::Busy.because("the store is locked by another process")
        }
        Some(ErrorCode::ConstraintViolation) => Errno::Exists.because(error),
        _ => Errno::Io.because(format_args!("the store failed: {error}")),
    }
}

/// Whether a log of this many pages should be folded now, so that the next commit can reuse its space.
/// Otherwise the deletes that are to free a full disk would fill it.
fn is_short_of_room(file: &Path, pages: i32) -> bool {
    const PAGE: u64 = 4096;
    const FEW_PAGES: i32 = 128;

    if pages < FEW_PAGES {
        return false;
    }
    let Ok(disk) = rustix::fs::statvfs(file) else { return false };
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    disk.f_blocks > 0 && free < 2 * PAGE * LONG_LOG.cast_unsigned() as u64
}

fn connect(file: &Path) -> rusqlite::Result<rusqlite::Connection> {
    let mut connection = rusqlite::Connection::open(file)?;
    // SQLite's own handler sleeps up to 100 ms at a time, and so starves beside a busy process.
    connection.busy_handler(Some(|tries| {
        std::thread::sleep(Duration::from_micros(if tries < 100 { 100 } else { 1000 }));
        tries < 120_000
    }))?;
    connection.set_prepared_statement_cache_capacity(128);
    // A checkpoint syncs twice, which a short `mirage run` should not wait for.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // Otherwise a statement whose limit is a parameter is compiled anew each time that it runs.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    connection
        .execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 12582912")?;
    connection.execute_batch("PRAGMA cache_size = -8192")?;
    let mut long = LONG_LOG_AT_START;
    let file = file.to_owned();
    let mut folding: Option<JoinHandle<rusqlite::Result<()>>> = None;
    let mut folded = 0;
    // The commit stands whatever becomes of a checkpoint, and a later one tries again.
    connection.wal_hook(Some(move |log: &mut Wal, pages| {
        if pages < folded {
            folded = 0;
        }
        if is_short_of_room(&file, pages) {
            // Only one checkpoint runs at a time, and this one must not be skipped.
            drop(folding.take().map(JoinHandle::join));
            let _ = log.checkpoint();
        } else if pages >= std::mem::replace(&mut long, LONG_LOG) {
            let _ = log.checkpoint();
        } else if pages >= folded + GROWN_LOG
            && folding.as_ref().is_none_or(JoinHandle::is_finished)
        {
            folded = pages;
            let file = file.clone();
            let fold = move || connect(&file)?.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
            folding = std::thread::Builder::new().spawn(fold).ok();
        }
        Ok(())
    }))?;
    Ok(connection)
}

/// Rolls back whatever is still open when it is dropped.
struct RollBack<'a>(&'a Connection);

impl Drop for RollBack<'_> {
    fn drop(&mut self) {
        if !self.0.0.is_autocommit() {
            let _ = self.0.execute("ROLLBACK", params![]);
        }
    }
}

impl Connection {
    pub(super) fn open(file: &Path) -> Result<Self> {
        connect(file).map(Self).map_err(failure)
    }

    pub(super) fn format(&self) -> Result<i64> {
        self.0.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(failure)
    }

    pub(super) fn script(&self, text: &str) -> Result<()> {
        let _open = RollBack(self);
        self.0.execute_batch(text).map_err(failure)
    }

    /// Runs `work` after the statement `begin`, and commits if it gives `true`.
    pub(super) fn transaction(
        &self,
        begin: &str,
        work: impl FnOnce() -> Result<bool>,
    ) -> Result<()> {
        self.execute(begin, params![])?;
        let _open = RollBack(self);
        if work()? {
            self.execute("COMMIT", params![])?;
        }
        Ok(())
    }

    /// Runs a statement for each of some rows, and counts those that it changed.
    pub(super) fn execute_each(&self, statement: &str, rows: &[Params]) -> Result<u64> {
        let mut statement = self.0.prepare_cached(statement).map_err(failure)?;
        let mut changed = 0;
        for row in rows {
            changed += statement.execute(params_from_iter(row)).map_err(failure)? as u64;
        }
        Ok(changed)
    }

    /// Runs the statements of a batch, but for those that are `done`. Unless the batch is stored, the
    /// caller must roll back.
    pub(super) fn apply(&self, batch: &Batch, done: &[&str]) -> Result<Commit> {
        let apply = || {
            if self.execute_each(batch.condition.statement, &batch.condition.rows)? == 0 {
                return Ok(Commit::Missed);
            }
            for part in batch.parts.iter().filter(|part| !done.contains(&part.statement)) {
                self.execute_each(part.statement, &part.rows)?;
            }
            Ok(Commit::Stored)
        };
        apply().or_else(as_clash)
    }
}

pub(super) fn as_clash(error: Error) -> Result<Commit> {
    if error.errno() == Errno::Exists { Ok(Commit::Clashed) } else { Err(error) }
}

impl ToSql for Param {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        let value = match self {
            Self::Null => ValueRef::Null,
            Self::Integer(number) => ValueRef::Integer(*number),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Bytes(bytes) => ValueRef::Blob(bytes),
        };
        value.to_sql(parameter)
    }
}

fn cell<'a>(row: &'a rusqlite::Row<'_>, index: usize) -> Result<Cell<'a>> {
    Ok(match row.get_ref(index).map_err(failure)? {
        ValueRef::Integer(number) => Cell::Integer(number),
        ValueRef::Text(text) => Cell::Text(str::from_utf8(text).map_err(|_| Errno::NotUtf8)?),
        ValueRef::Blob(bytes) => Cell::Bytes(bytes),
        ValueRef::Null | ValueRef::Real(_) => Cell::Null,
    })
}

impl Sql for Connection {
    fn execute(&self, statement: &str, params: Params) -> Result<u64> {
        self.execute_each(statement, &[params])
    }

    fn query(&self, statement: &str, params: &[Params], each: EachRow<'_>) -> Result<()> {
        let mut statement = self.0.prepare_cached(statement).map_err(failure)?;
        let width = statement.column_count();
        for params in params {
            let mut rows = statement.query(params_from_iter(params)).map_err(failure)?;
            while let Some(row) = rows.next().map_err(failure)? {
                each(&(0..width).map(|index| cell(row, index)).collect::<Result<Vec<_>>>()?)?;
            }
        }
        Ok(())
    }

    fn commit(&self, batch: &Batch) -> Result<Commit> {
        self.apply(batch, &[])
    }

    fn reserve_ids(&self) -> Result<Range<i64>> {
        let sql: &dyn Sql = self;
        let statement = "UPDATE counter SET last = last + ?1 RETURNING last";
        let last: i64 = sql.row(statement, params![ID_BLOCK])?.ok_or(Errno::Io)?;
        Ok(last + 1 - ID_BLOCK..last + 1)
    }
}
