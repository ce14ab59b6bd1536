//! File content as logs of writes, so that a write costs what it writes however long the file is.
//!
//! A write adds a row at the end of the content's log. If another branch or an undone call has taken
//! that place, a new log starts with a row that stands for the shared part.

use std::{collections::BTreeMap, ops::Range};

use bytes::Bytes;
use mirage_types::{Errno, Result};

use super::{Body, Content, Json, SourceFile, Sql, json, params};

/// The largest file: what S3 takes.
const MAX_SIZE: u64 = 5 << 40;

/// Where a stretch of a file's bytes is kept.
#[derive(Clone)]
pub(crate) enum Place {
    Zeros,
    /// In the extent with this log and position.
    Row(i64, i64),
    /// In the blob with this id and size.
    Blob(String, u64),
    /// In a source's file of this size.
    Source(SourceFile, u64),
}

/// A stretch of a file: the bytes `range` of `place`.
#[derive(Clone)]
pub(crate) struct Piece {
    pub(crate) place: Place,
    pub(crate) range: Range<u64>,
}

impl Piece {
    pub(crate) fn length(&self) -> u64 {
        self.range.end - self.range.start
    }
}

fn fitting(size: Option<u64>) -> Result<u64> {
    size.filter(|&size| size <= MAX_SIZE).ok_or(Errno::FileTooLarge.into())
}

/// Adds an extent to `content`. With no body, it cuts the file at `start`.
fn push(sql: &dyn Sql, content: &mut Content, start: u64, body: Option<&Body>) -> Result<()> {
    let blob = body.map(|body| body.blob(sql)).transpose()?.flatten();
    let insert = |log: i64, position: i64| {
        let (length, data) = body.map_or((0, None), |it| (it.size(), it.inline()));
        sql.execute(
            "INSERT INTO extents VALUES (?1, ?2, ?3, ?4, ?5, NULL, NULL, ?6) ON CONFLICT DO NOTHING",
            params![log, position, start, length, blob, data],
        )
    };
    if let Some(log) = content.log
        && insert(log, content.count)? == 1
    {
        content.count += 1;
        return Ok(());
    }
    let log = sql.next_id()?;
    if content.log.is_some() {
        let statement = "INSERT INTO extents VALUES (?1, 0, 0, ?2, NULL, NULL, ?3, NULL)";
        sql.execute(statement, params![log, content.count, content.log])?;
    }
    let position = i64::from(content.log.is_some());
    insert(log, position)?;
    (content.log, content.count) = (Some(log), position + 1);
    Ok(())
}

/// `content` with `body` written over it from `start`. It must not be borrowed.
pub(crate) fn write(
    sql: &dyn Sql,
    mut content: Content,
    start: u64,
    body: &Body,
) -> Result<Content> {
    if body.size() > 0 {
        content.size = content.size.max(fitting(start.checked_add(body.size()))?);
        push(sql, &mut content, start, Some(body))?;
    }
    Ok(content)
}

/// Content that is `body`.
pub(crate) fn of(sql: &dyn Sql, body: &Body) -> Result<Content> {
    write(sql, Content::default(), 0, body)
}

/// `content`, cut or padded to `size`. Unless `size` is 0, it must not be borrowed.
pub(crate) fn resize(sql: &dyn Sql, mut content: Content, size: u64) -> Result<Content> {
    if size == 0 {
        return Ok(Content::default());
    }
    if size < content.size {
        push(sql, &mut content, size, None)?;
    }
    Ok(Content { size: fitting(Some(size))?, ..content })
}

/// Content that refers to a source's file.
pub(crate) fn borrow(sql: &dyn Sql, file: &SourceFile, size: u64) -> Result<Content> {
    let log = sql.next_id()?;
    let statement = "INSERT INTO extents VALUES (?1, 0, 0, ?2, NULL, ?3, NULL, NULL)";
    sql.execute(statement, params![log, size, json(file)?])?;
    Ok(Content { size, log: Some(log), count: 1, borrowed: true })
}

/// The source's file that `content` still refers to, if any.
pub(crate) fn lender(sql: &dyn Sql, content: &Content) -> Result<Option<SourceFile>> {
    if !content.borrowed {
        return Ok(None);
    }
    let statement =
        "SELECT source FROM extents WHERE log = ?1 AND position = 0 AND source IS NOT NULL";
    Ok(sql.row(statement, params![content.log])?.map(|Json(file)| file))
}

/// The logs that refer to a source's file.
pub(crate) fn borrowers(sql: &dyn Sql, file: &SourceFile) -> Result<Vec<i64>> {
    sql.rows("SELECT log FROM extents WHERE source = ?1", params![json(file)?])
}

/// Points all that refers to one file at another with the same bytes.
pub(crate) fn redirect(sql: &dyn Sql, from: &SourceFile, to: &SourceFile) -> Result<()> {
    let statement = "UPDATE extents SET source = ?2 WHERE source = ?1";
    sql.execute(statement, params![json(from)?, json(to)?]).map(drop)
}

/// Gives all that refers to a source's file its own copy of the bytes.
pub(crate) fn preserve(sql: &dyn Sql, file: &SourceFile, body: &Body) -> Result<()> {
    let statement = "UPDATE extents SET source = NULL, blob = ?2, data = ?3 WHERE source = ?1";
    sql.execute(statement, params![json(file)?, body.blob(sql)?, body.inline()]).map(drop)
}

/// The bytes of a [`Place::Row`].
pub(crate) fn row_bytes(sql: &dyn Sql, log: i64, position: i64) -> Result<Bytes> {
    let statement = "SELECT data FROM extents WHERE log = ?1 AND position = ?2";
    sql.row(statement, params![log, position])?.ok_or(Errno::Stale.into())
}

/// The pieces that make up `range` of `content`, in order.
pub(crate) fn pieces(sql: &dyn Sql, content: &Content, range: Range<u64>) -> Result<Vec<Piece>> {
    type Extent = (i64, u64, u64, Option<String>, Option<Json<SourceFile>>, Option<i64>);
    let statement = "SELECT position, start, length, blob, source, parent FROM extents
                     WHERE log = ?1 AND position < ?2 ORDER BY position DESC";
    // Going from the latest write back, each fills what it can of the gaps that are left.
    let mut gaps =
        Gaps(BTreeMap::from_iter((!range.is_empty()).then_some((range.start, range.end))));
    let mut found = BTreeMap::new();
    let mut next = content.log.map(|log| (log, content.count));
    while let Some((log, count)) = next.take().filter(|_| !gaps.0.is_empty()) {
        let extents: Vec<Extent> = sql.rows(statement, params![log, count])?;
        if extents.len() as i64 != count {
            return Err(Errno::Stale.into());
        }
        for (position, start, length, blob, source, parent) in extents {
            let (place, end) = match (parent, blob, source) {
                (Some(parent), ..) => {
                    next = Some((parent, length.cast_signed()));
                    continue;
                }
                (_, Some(blob), _) => (Place::Blob(blob, length), start + length),
                (_, _, Some(Json(file))) => (Place::Source(file, length), start + length),
                _ if length == 0 => (Place::Zeros, u64::MAX),
                _ => (Place::Row(log, position), start + length),
            };
            for taken in gaps.take(start..end) {
                let range = taken.start - start..taken.end - start;
                found.insert(taken.start, Piece { place: place.clone(), range });
            }
        }
    }
    found.extend(
        gaps.0
            .into_iter()
            .map(|(start, end)| (start, Piece { place: Place::Zeros, range: start..end })),
    );
    Ok(found.into_values().collect())
}

/// Ranges that do not overlap, as their ends by their starts.
struct Gaps(BTreeMap<u64, u64>);

impl Gaps {
    /// Removes and returns what lies within `range`.
    fn take(&mut self, range: Range<u64>) -> Vec<Range<u64>> {
        let mut taken = Vec::new();
        while let Some((&start, &end)) = self.0.range(..range.end).next_back()
            && end > range.start
            && !range.is_empty()
        {
            self.0.remove(&start);
            self.0.extend(
                [(start, range.start), (range.end, end)].into_iter().filter(|(a, b)| a < b),
            );
            taken.push(start.max(range.start)..end.min(range.end));
        }
        taken
    }
}

/// Deletes those of `logs` that nothing refers to. Returns the bytes freed, and the blobs to remove
/// once the transaction has committed.
pub(crate) fn release(sql: &dyn Sql, mut logs: Vec<i64>) -> Result<Freed> {
    type Extent = (u64, Option<String>, Option<String>, Option<i64>);
    let held =
        "SELECT 1 FROM overlay WHERE log = ?1 UNION ALL SELECT 1 FROM extents WHERE parent = ?1
                UNION ALL SELECT 1 FROM attempts WHERE log = ?1
                UNION ALL SELECT 1 FROM leases WHERE log = ?1 LIMIT 1";
    let delete = "DELETE FROM extents WHERE log = ?1 RETURNING length, blob, source, parent";
    let mut freed = Freed::default();
    while let Some(log) = logs.pop() {
        if sql.any(held, params![log])? {
            continue;
        }
        let extents: Vec<Extent> = sql.rows(delete, params![log])?;
        for (length, blob, source, parent) in extents {
            logs.extend(parent);
            if blob
                .as_ref()
                .map_or(Ok(parent.is_none() && source.is_none()), |blob| is_loose(sql, blob))?
            {
                freed.bytes += length;
                freed.blobs.extend(blob);
            }
        }
    }
    Ok(freed)
}

/// What [`release`] let go of.
#[derive(Default)]
pub(crate) struct Freed {
    pub(crate) bytes: u64,
    pub(crate) blobs: Vec<String>,
}

/// Whether no extent has this blob.
fn is_loose(sql: &dyn Sql, blob: &str) -> Result<bool> {
    Ok(!sql.any("SELECT 1 FROM extents WHERE blob = ?1 LIMIT 1", params![blob])?)
}
