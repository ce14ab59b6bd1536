//! One row of a log.

use std::collections::HashMap;

use bytes::Bytes;
use mirage_types::{Errno, Result};

use crate::store::{
    Blob, Content, INLINE, LogId, SourceFile,
    blobs::verify_inline,
    database::{Json, Sql, params},
};

#[derive(Clone)]
pub(super) struct Extent {
    /// Where in the file it starts.
    pub(super) start: u64,
    pub(super) length: u64,
    pub(super) kind: ExtentKind,
}

#[derive(Clone)]
pub(super) enum ExtentKind {
    /// Bytes in the row, unless they have not been fetched.
    Inline(Option<Bytes>),
    /// Bytes of a blob, from this offset.
    Blob(Blob, u64),
    /// All of a source's file.
    Source(SourceFile),
    /// Stands for the first `length` extents of another log.
    Parent(LogId),
    /// The file is cut at `start`.
    Cut,
}

/// Extents by their log and position.
pub(super) type Extents = HashMap<(LogId, i64), Extent>;

/// Loads the extents of some contents, with those of the logs that they start from. The bytes of
/// small contents come too.
pub(super) fn load(sql: &dyn Sql, contents: &[Content]) -> Result<Extents> {
    let statement = "WITH RECURSIVE chain (log, count) AS (
            SELECT CAST(?1 AS BIGINT), CAST(?2 AS BIGINT)
            UNION ALL SELECT e.parent, e.length FROM chain
            JOIN extents AS e ON e.log = chain.log AND e.position = 0 AND e.parent IS NOT NULL)
        SELECT e.log, position, start, length, blob, source, parent,
            CASE WHEN ?3 = 1 THEN data END, blob_start, blob_size, checksums
        FROM chain JOIN extents AS e ON e.log = chain.log AND e.position < chain.count";
    let mut each = Vec::new();
    for content in contents.iter().filter(|content| content.log.is_some()) {
        let is_small = content.stored_bytes() <= INLINE as u64;
        each.push(params![content.log, content.count, is_small]);
    }
    let mut extents = Extents::new();
    for row in sql.rows_for_each(statement, each)? {
        let (
            log,
            position,
            start,
            length,
            blob,
            source,
            parent,
            data,
            blob_start,
            blob_size,
            checksums,
        ) = row;
        let kind = match (parent, blob, source) {
            (Some(parent), ..) => ExtentKind::Parent(parent),
            (_, Some(name), _) => {
                let size = Option::unwrap_or(blob_size, length);
                ExtentKind::Blob(Blob { name, size, checksums }, Option::unwrap_or(blob_start, 0))
            }
            (_, _, Some(Json(file))) => ExtentKind::Source(file),
            _ if length == 0 => ExtentKind::Cut,
            _ => ExtentKind::Inline(
                Option::map(data, |data| verify_inline(data, checksums)).transpose()?,
            ),
        };
        extents.insert((log, position), Extent { start, length, kind });
    }
    Ok(extents)
}

/// The bytes of inline extents, by their log and position.
pub(super) fn load_bytes(
    sql: &dyn Sql,
    rows: &[(LogId, i64)],
) -> Result<HashMap<(LogId, i64), Bytes>> {
    let statement =
        "SELECT log, position, data, checksums FROM extents WHERE log = ?1 AND position = ?2";
    let each = rows.iter().map(|(log, position)| params![log, position]).collect();
    let mut found = HashMap::new();
    for (log, position, data, checksums) in sql.rows_for_each(statement, each)? {
        found.insert((log, position), verify_inline(data, checksums)?);
    }
    if rows.iter().all(|row| found.contains_key(row)) {
        Ok(found)
    } else {
        Err(Errno::Stale.into())
    }
}
