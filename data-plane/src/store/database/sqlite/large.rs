//! A commit that is too large for one transaction, in which it would keep every other writer waiting.
//!
//! Its revision is first listed as unfinished, which hides that revision's rows from every reader. They
//! are then written a part at a time. The last transaction moves the head and takes the revision off the
//! list. If that never happens, collection deletes the rows.

use mirage_types::{Errno, Result};

use super::{Sqlite, connection::as_clash};
use crate::store::{
    content::INSERT_EXTENT,
    database::{Batch, Commit, Sql, params},
    now,
    overlay::INSERT_ROW,
};

/// The rows of one transaction. It takes about 20 ms.
const ROWS_AT_ONCE: usize = 4000;

/// What is written ahead. A log that no row refers to may be collected, so the rows come first.
const AHEAD: [&str; 2] = [INSERT_ROW, INSERT_EXTENT];

pub(super) fn is_large(batch: &Batch) -> bool {
    let ahead = batch.parts.iter().filter(|part| AHEAD.contains(&part.statement));
    ahead.map(|part| part.rows.len()).sum::<usize>() > 2 * ROWS_AT_ONCE
}

pub(super) fn commit(database: &Sqlite, batch: &Batch) -> Result<Commit> {
    let revision = batch.head.as_ref().ok_or(Errno::Io)?.revision;
    database.execute("INSERT INTO unfinished VALUES (?1, ?2)", params![revision, now()])?;
    // Collection gives a revision up by setting its start to 0, before it deletes any row.
    let is_wanted = |sql: &dyn Sql| {
        sql.any("SELECT 1 FROM unfinished WHERE revision = ?1 AND started > 0", params![revision])
    };
    let write_all = || {
        for statement in AHEAD {
            let parts = batch.parts.iter().filter(|part| part.statement == statement);
            for rows in parts.flat_map(|part| part.rows.chunks(ROWS_AT_ONCE)) {
                database.write(|writer| {
                    Ok(is_wanted(writer)? && writer.execute_each(statement, rows)? > 0)
                })?;
            }
        }
        let mut commit = Commit::Missed;
        database.write(|writer| {
            if is_wanted(writer)? {
                writer.execute("DELETE FROM unfinished WHERE revision = ?1", params![revision])?;
                commit = writer.apply(batch, &AHEAD)?;
            }
            Ok(commit == Commit::Stored)
        })?;
        Ok(commit)
    };
    let commit = write_all().or_else(as_clash);
    if commit != Ok(Commit::Stored) {
        // If this fails too, collection gives it up for its age.
        let _ = database
            .execute("UPDATE unfinished SET started = 0 WHERE revision = ?1", params![revision]);
    }
    commit
}
