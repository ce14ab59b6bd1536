//! The connections to the file, and the locks beside it.

use std::{
    fs::{self, File, TryLockError},
    ops::Range,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use mirage_types::Result;
use parking_lot::{Mutex, MutexGuard};

use super::{connection::Connection, large};
use crate::store::database::{
    Batch, Commit, Database, Isolation, Lock, Sql,
    format::{FORMAT, FROM_FORMAT_1, SCHEMA, require_format},
    interface::{EachRow, Held},
    params,
    sql::Params,
};

const FILE: &str = "metadata.sqlite";

/// How many idle read connections are kept.
const READERS: usize = 8;

pub(in crate::store) struct Sqlite {
    directory: PathBuf,
    writer: Mutex<Connection>,
    readers: Mutex<Vec<Connection>>,
}

impl Sqlite {
    pub(in crate::store) fn open(directory: &Path) -> Result<Self> {
        fs::create_dir_all(directory.join("locks"))?;
        // Turning on WAL ignores the busy handler, so those who open a new store take turns.
        let turn = File::open(directory.join("locks"))?;
        turn.lock()?;
        let writer = Connection::open(&directory.join(FILE))?;
        match writer.format()? {
            0 => writer.script(&format!(
                "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;
                 BEGIN; CREATE TABLE counter (last BIGINT NOT NULL); INSERT INTO counter VALUES (0);
                 {SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT"
            ))?,
            1 => writer.script(&format!(
                "BEGIN IMMEDIATE; {FROM_FORMAT_1} UPDATE workspaces SET head = (SELECT last FROM counter);
                 PRAGMA user_version = {FORMAT}; COMMIT"
            ))?,
            other => require_format(other)?,
        }
        Ok(Self {
            directory: directory.to_owned(),
            writer: Mutex::new(writer),
            readers: Mutex::default(),
        })
    }

    /// Runs `work` on the writer's connection, and then lets whoever has waited longest have it.
    fn with_writer<T>(&self, work: impl FnOnce(&Connection) -> T) -> T {
        let writer = self.writer.lock();
        let answer = work(&writer);
        MutexGuard::unlock_fair(writer);
        answer
    }

    /// Runs `work` in a write transaction, which is committed if it gives `true`.
    pub(super) fn write(&self, work: impl FnOnce(&Connection) -> Result<bool>) -> Result<()> {
        self.with_writer(|writer| writer.transaction("BEGIN IMMEDIATE", || work(writer)))
    }

    fn with_reader<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let idle = self.readers.lock().pop();
        let reader = match idle {
            Some(reader) => reader,
            None => Connection::open(&self.directory.join(FILE))?,
        };
        let answer = work(&reader);
        let mut readers = self.readers.lock();
        if readers.len() < READERS {
            readers.push(reader);
        }
        answer
    }
}

impl Sql for Sqlite {
    fn execute(&self, statement: &str, params: Params) -> Result<u64> {
        self.with_writer(|writer| writer.execute(statement, params))
    }

    fn query(&self, statement: &str, params: &[Params], each: EachRow<'_>) -> Result<()> {
        if statement.starts_with("DELETE") {
            return self.write(|writer| writer.query(statement, params, each).map(|()| true));
        }
        // Each commit empties the page cache of every other connection, so the writer's is the quickest.
        match self.writer.try_lock().filter(|_| params.len() == 1) {
            Some(writer) => writer.query(statement, params, each),
            None => self.long_query(statement, params, each),
        }
    }

    fn long_query(&self, statement: &str, params: &[Params], each: EachRow<'_>) -> Result<()> {
        self.with_reader(|reader| {
            reader.transaction("BEGIN", || reader.query(statement, params, each).map(|()| true))
        })
    }

    fn commit(&self, batch: &Batch) -> Result<Commit> {
        if large::is_large(batch) {
            return large::commit(self, batch);
        }
        let mut commit = Commit::Missed;
        self.write(|writer| {
            commit = writer.commit(batch)?;
            Ok(commit == Commit::Stored)
        })?;
        Ok(commit)
    }

    fn reserve_ids(&self) -> Result<Range<i64>> {
        self.with_writer(Connection::reserve_ids)
    }
}

impl Database for Sqlite {
    fn transaction(
        &self,
        isolation: Isolation<'_>,
        work: &mut dyn FnMut(&dyn Sql) -> Result<bool>,
    ) -> Result<()> {
        match isolation {
            Isolation::Snapshot => {
                self.with_reader(|reader| reader.transaction("BEGIN", || work(reader)))
            }
            Isolation::Workspace(_) | Isolation::Named(_) => self.write(|writer| work(writer)),
        }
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
        if file.metadata()?.nlink() == 0 {
            return Ok(None);
        }
        Ok(Some(Lock(Box::new(FileLock { path, _file: file }))))
    }

    fn compact(&self) -> Result<()> {
        let run = |statement: &str| {
            self.with_writer(|writer| {
                (writer as &dyn Sql).rows::<Option<i64>>(statement, params![])
            })
        };
        // The vacuum gives a row for each page that it frees. Others get a turn between its runs.
        while !run("PRAGMA incremental_vacuum(512)")?.is_empty() {}
        run("PRAGMA wal_checkpoint(TRUNCATE)").map(drop)
    }

    fn ping(&self) -> Result<()> {
        require_format(Connection::open(&self.directory.join(FILE))?.format()?)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_format_is_refused() {
        let directory = tempfile::tempdir().unwrap();
        let store = Sqlite::open(directory.path()).unwrap();
        store.writer.lock().script("PRAGMA user_version = 3").unwrap();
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
