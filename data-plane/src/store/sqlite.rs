//! The metadata database as one SQLite file, in WAL mode.
//!
//! A commit reaches the kernel but not the disk, so it survives `kill -9`; [`Database::flush`] syncs
//! the log. Readers never wait. Writers take turns whatever their scope, between processes too.
//! The format is SQLite's `user_version`, and `counter` has the last id given out.

use std::{
    cell::Cell,
    fs::{self, File, TryLockError},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use mirage_types::{Errno, Error, Result};
use parking_lot::Mutex;
use rusqlite::{
    Connection, ErrorCode, ToSql,
    config::DbConfig,
    hooks::Wal,
    params_from_iter,
    types::{Assign, ValueRef},
};
use tokio::task::block_in_place;

use super::{
    Database, Lock, Sql, Transaction,
    database::{FORMAT, FROM_FORMAT_1, Held, SCHEMA, require_format},
    sql::Value,
};

const FILE: &str = "metadata.sqlite";

/// How many idle read connections are kept.
const READERS: usize = 8;

/// How long a thread waits for the writer's connection before it gives up its other tasks.
const SHORT_WAIT: Duration = Duration::from_micros(300);

/// The log is folded into the database once it has this many pages.
const LONG_LOG: i32 = 2000;

/// The same, at a process's first commit. One that opens the store alone reads the whole log first,
/// so a series of `mirage run` must keep it short.
const LONG_LOG_AT_START: i32 = 400;

pub(super) struct Sqlite {
    directory: PathBuf,
    writer: Mutex<Connection>,
    readers: Mutex<Vec<Connection>>,
}

fn failure(error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => Errno::NoSpace.into(),
        Some(ErrorCode::DatabaseBusy) => {
            Errno::Busy.because("the store is locked by another process")
        }
        _ => Errno::Io.because(format_args!("the store failed: {error}")),
    }
}

fn connect(directory: &Path) -> rusqlite::Result<Connection> {
    let mut connection = Connection::open(directory.join(FILE))?;
    // SQLite's own handler sleeps up to 100 ms at a time, and so starves beside a busy process.
    connection.busy_handler(Some(|tries| {
        let pause = Duration::from_micros(if tries < 100 { 100 } else { 1000 });
        block_in_place(|| std::thread::sleep(pause));
        tries < 120_000
    }))?;
    connection.set_prepared_statement_cache_capacity(128);
    // A checkpoint syncs twice, which a short `mirage run` should not wait for.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // Otherwise a statement whose limit is a parameter is compiled anew each time that it runs.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608")?;
    let mut long = LONG_LOG_AT_START;
    connection.wal_hook(Some(move |log: &mut Wal, pages| {
        if pages >= std::mem::replace(&mut long, LONG_LOG) {
            // The commit stands whatever becomes of this, and the next one tries again.
            let _ = block_in_place(|| log.checkpoint());
        }
        Ok(())
    }))?;
    Ok(connection)
}

fn format(connection: &Connection) -> Result<i64> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(failure)
}

impl Sqlite {
    pub(super) fn open(directory: &Path) -> Result<Self> {
        fs::create_dir_all(directory.join("locks"))?;
        // Turning on WAL ignores the busy handler, so those who open a new store take turns.
        let turn = File::open(directory.join("locks"))?;
        turn.lock()?;
        let writer = connect(directory).map_err(failure)?;
        match format(&writer)? {
            FORMAT => {}
            0 => writer
                .execute_batch(&format!(
                    "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;
                     BEGIN; CREATE TABLE counter (last BIGINT NOT NULL); INSERT INTO counter VALUES (0);
                     {SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT"
                ))
                .map_err(failure)?,
            1 => writer
                .execute_batch(&format!(
                    "BEGIN IMMEDIATE; {FROM_FORMAT_1} PRAGMA user_version = {FORMAT}; COMMIT"
                ))
                .map_err(failure)?,
            other => require_format(other)?,
        }
        Ok(Self {
            directory: directory.to_owned(),
            writer: Mutex::new(writer),
            readers: Mutex::default(),
        })
    }
}

impl Database for Sqlite {
    fn transact(
        &self,
        kind: Transaction,
        _scope: &str,
        work: &mut dyn FnMut(&dyn Sql) -> bool,
    ) -> Result<()> {
        if kind == Transaction::Write {
            return Open::run(&self.writer.lock(), "BEGIN IMMEDIATE", work);
        }
        let idle = self.readers.lock().pop();
        let reader = idle.map_or_else(|| connect(&self.directory).map_err(failure), Ok)?;
        Open::run(&reader, "BEGIN", work)?;
        let mut readers = self.readers.lock();
        if readers.len() < READERS {
            readers.push(reader);
        }
        Ok(())
    }

    /// A read uses the writer's connection too: each commit empties the page cache of all the others.
    fn transact_briefly(
        &self,
        kind: Transaction,
        scope: &str,
        work: &mut dyn FnMut(&dyn Sql) -> bool,
    ) -> Result<()> {
        let (writer, begin) = match kind {
            Transaction::Read => (self.writer.try_lock(), "BEGIN"),
            Transaction::Write => (self.writer.try_lock_for(SHORT_WAIT), "BEGIN IMMEDIATE"),
        };
        match writer {
            Some(writer) => Open::run(&writer, begin, work),
            None => block_in_place(|| self.transact(kind, scope, work)),
        }
    }

    fn may_keep_worker(&self) -> bool {
        true
    }

    fn flush(&self) -> Result<()> {
        // SQLite holds no lock on this file, so closing it here releases none.
        Ok(File::open(self.directory.join(format!("{FILE}-wal")))?.sync_data()?)
    }

    fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        let path = self.directory.join("locks").join(name);
        let file = File::create(&path)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
        // The last holder may have removed this file after we opened it.
        Ok((file.metadata()?.nlink() > 0).then(|| Box::new(FileLock { path, _file: file }) as Lock))
    }

    fn compact(&self) -> Result<()> {
        let writer = self.writer.lock();
        // The vacuum frees one page at each step of the statement.
        for statement in ["PRAGMA incremental_vacuum", "PRAGMA wal_checkpoint(TRUNCATE)"] {
            let open = Open { connection: &writer, last_id: Cell::new(None) };
            open.query(statement, &[], &mut |_| Ok(()))?;
        }
        Ok(())
    }

    fn ping(&self) -> Result<()> {
        require_format(format(&connect(&self.directory).map_err(failure)?)?)
    }
}

struct FileLock {
    path: PathBuf,
    _file: File,
}

impl Held for FileLock {}

impl Drop for FileLock {
    fn drop(&mut self) {
        // A file that stays is harmless: the next holder removes it.
        let _ = fs::remove_file(&self.path);
    }
}

struct Open<'a> {
    connection: &'a Connection,
    /// The counter, once this transaction has drawn on it.
    last_id: Cell<Option<i64>>,
}

impl<'a> Open<'a> {
    fn run(
        connection: &'a Connection,
        begin: &str,
        work: &mut dyn FnMut(&dyn Sql) -> bool,
    ) -> Result<()> {
        let open = Self { connection, last_id: Cell::new(None) };
        open.execute(begin, &[])?;
        if work(&open) {
            if let Some(last) = open.last_id.get() {
                open.execute("UPDATE counter SET last = ?1", &[Value::Integer(last)])?;
            }
            open.execute("COMMIT", &[])?;
        }
        Ok(())
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        if !self.connection.is_autocommit() {
            let _ = self.execute("ROLLBACK", &[]);
        }
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        let value = match *self {
            Self::Null => ValueRef::Null,
            Self::Integer(number) => ValueRef::Integer(number),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Bytes(bytes) => ValueRef::Blob(bytes),
        };
        value.to_sql(parameter)
    }
}

impl Sql for Open<'_> {
    fn execute(&self, statement: &str, params: &[Value<'_>]) -> Result<u64> {
        let mut statement = self.connection.prepare_cached(statement).map_err(failure)?;
        Ok(statement.execute(params_from_iter(params)).map_err(failure)? as u64)
    }

    fn query(
        &self,
        statement: &str,
        params: &[Value<'_>],
        each: &mut dyn FnMut(&[Value<'_>]) -> Result<()>,
    ) -> Result<()> {
        let mut statement = self.connection.prepare_cached(statement).map_err(failure)?;
        let width = statement.column_count();
        let mut rows = statement.query(params_from_iter(params)).map_err(failure)?;
        while let Some(row) = rows.next().map_err(failure)? {
            let column = |index| match row.get_ref(index).map_err(failure)? {
                ValueRef::Integer(number) => Ok(Value::Integer(number)),
                ValueRef::Text(text) => {
                    str::from_utf8(text).map(Value::Text).map_err(|_| Errno::NotUtf8.into())
                }
                ValueRef::Blob(bytes) => Ok(Value::Bytes(bytes)),
                ValueRef::Null | ValueRef::Real(_) => Ok(Value::Null),
            };
            each(&(0..width).map(column).collect::<Result<Vec<_>>>()?)?;
        }
        Ok(())
    }

    fn next_id(&self) -> Result<i64> {
        let last = match self.last_id.get() {
            Some(last) => last,
            None => (self as &dyn Sql).row("SELECT last FROM counter", &[])?.unwrap_or(0),
        };
        self.last_id.set(Some(last + 1));
        Ok(last + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_format_is_refused() {
        let directory = tempfile::tempdir().unwrap();
        let store = Sqlite::open(directory.path()).unwrap();
        store.writer.lock().execute_batch("PRAGMA user_version = 3").unwrap();
        let error = Sqlite::open(directory.path()).err().unwrap();
        assert!(error.to_string().contains("its format is 3"), "{error}");
    }

    #[test]
    fn a_lock_has_one_holder_at_a_time() {
        let directory = tempfile::tempdir().unwrap();
        let store = Sqlite::open(directory.path()).unwrap();
        let held = store.try_lock("a").unwrap().unwrap();
        assert!(store.try_lock("a").unwrap().is_none());
        drop(held);
        assert!(store.try_lock("a").unwrap().is_some());
    }
}
