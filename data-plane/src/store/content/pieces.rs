//! From a log of writes to the stretches that make up a file.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use bytes::Bytes;
use mirage_types::{Errno, Result};

use super::extent::{self, Extent, ExtentKind};
use crate::store::{Blob, Content, LogId, SourceFile, Store, database::Sql};

/// Where a stretch of a file's bytes is kept.
#[derive(Clone)]
pub(crate) enum Stored {
    Zeros,
    Bytes(Bytes),
    /// In the extent with this log and position, which [`Store::fetch_rows`] reads.
    Row(LogId, i64),
    Blob(Blob),
    /// In a source's file of this size.
    Source(SourceFile, u64),
}

/// A stretch of a file: the bytes `range` of what is `stored`.
#[derive(Clone)]
pub(crate) struct Piece {
    pub(crate) stored: Stored,
    pub(crate) range: Range<u64>,
}

impl Piece {
    pub(crate) fn length(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// Its bytes, if they are at hand.
    pub(crate) fn bytes(&self) -> Option<Bytes> {
        let Stored::Bytes(all) = &self.stored else { return None };
        let range = self.range.start as usize..self.range.end as usize;
        (range.end <= all.len()).then(|| all.slice(range))
    }
}

/// Ranges that do not overlap, as their ends by their starts.
struct Gaps(BTreeMap<u64, u64>);

impl Gaps {
    fn add(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.0.insert(range.start, range.end);
        }
    }

    /// Removes and returns what lies within `range`.
    fn take(&mut self, range: Range<u64>) -> Vec<Range<u64>> {
        let mut taken = Vec::new();
        while let Some((&start, &end)) = self.0.range(..range.end).next_back()
            && end > range.start
            && !range.is_empty()
        {
            self.0.remove(&start);
            self.add(start..range.start);
            self.add(range.end..end);
            taken.push(start.max(range.start)..end.min(range.end));
        }
        taken
    }
}

/// The pieces that make up `range` of `content`, in order. It is `ESTALE` if `find` lacks an extent.
pub(super) fn resolve<'a>(
    content: &Content,
    range: Range<u64>,
    find: impl Fn(LogId, i64) -> Option<&'a Extent>,
) -> Result<Vec<Piece>> {
    // Going from the latest write back, each fills what it can of the gaps that are left.
    let mut gaps = Gaps(BTreeMap::new());
    gaps.add(range);
    let mut found = BTreeMap::new();
    let mut log = content.log.unwrap_or_default();
    let mut position = content.count;
    while position > 0 && !gaps.0.is_empty() {
        position -= 1;
        let &Extent { start, length, ref kind } = find(log, position).ok_or(Errno::Stale)?;
        let end = if matches!(kind, ExtentKind::Cut) { u64::MAX } else { start + length };
        let (stored, offset) = match kind {
            ExtentKind::Parent(parent) => {
                log = *parent;
                position = length.cast_signed();
                continue;
            }
            ExtentKind::Inline(Some(bytes)) => (Stored::Bytes(bytes.clone()), 0),
            ExtentKind::Inline(None) => (Stored::Row(log, position), 0),
            ExtentKind::Blob(blob, offset) => (Stored::Blob(blob.clone()), *offset),
            ExtentKind::Source(file) => (Stored::Source(file.clone(), length), 0),
            ExtentKind::Cut => (Stored::Zeros, 0),
        };
        for taken in gaps.take(start..end) {
            let range = taken.start - start + offset..taken.end - start + offset;
            found.insert(taken.start, Piece { stored: stored.clone(), range });
        }
    }
    for (start, end) in gaps.0 {
        found.insert(start, Piece { stored: Stored::Zeros, range: start..end });
    }
    Ok(found.into_values().collect())
}

/// Turns each [`Stored::Row`] into its bytes, with one query.
pub(super) fn fetch_rows(sql: &dyn Sql, pieces: &mut [Piece]) -> Result<()> {
    let mut rows = BTreeSet::new();
    for piece in &*pieces {
        if let Stored::Row(log, position) = piece.stored {
            rows.insert((log, position));
        }
    }
    let fetched = extent::load_bytes(sql, &Vec::from_iter(rows))?;
    for piece in pieces {
        if let Stored::Row(log, position) = piece.stored {
            piece.stored =
                Stored::Bytes(fetched.get(&(log, position)).ok_or(Errno::Stale)?.clone());
        }
    }
    Ok(())
}

impl Store {
    /// The pieces of a range of each content, with one query. A content never changes, so this needs no
    /// transaction. One that has been collected may be `ESTALE`.
    pub(crate) fn pieces(
        &self,
        wanted: &[(Content, Range<u64>)],
    ) -> Result<Vec<Result<Vec<Piece>>>> {
        // A batch is seldom read twice, and would push out what is.
        let whole = match wanted {
            [(content, range)] if *range == (0..content.size) => Some(*content),
            _ => None,
        };
        if let Some(pieces) = whole.and_then(|content| self.recent_contents.get(&content)) {
            return Ok(vec![Ok(pieces)]);
        }
        let contents: Vec<_> = wanted.iter().map(|(content, _)| *content).collect();
        let extents = self.sql(|sql| extent::load(sql, &contents))?;
        let find = |log, position| extents.get(&(log, position));
        let found: Vec<_> =
            wanted.iter().map(|(content, range)| resolve(content, range.clone(), find)).collect();
        if let (Some(content), [Ok(pieces)]) = (whole, &found[..]) {
            self.recent_contents.keep(content, pieces);
        }
        Ok(found)
    }

    /// Turns each [`Stored::Row`] into its bytes, with one query.
    pub(crate) fn fetch_rows(&self, pieces: &mut [Piece]) -> Result<()> {
        self.sql(|sql| fetch_rows(sql, pieces))
    }
}
