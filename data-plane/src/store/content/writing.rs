//! Adding to logs, and replacing those that have grown too long.

use std::collections::{BTreeMap, HashMap, HashSet};

use bytes::BytesMut;
use mirage_types::{Errno, Result};

use super::{
    extent::{self, Extent, ExtentKind},
    pieces::{self, Piece, Stored},
};
use crate::store::{
    Body, Content, INLINE, LogId, Revision, SourceFile, Transaction,
    blobs::checksums_of,
    database::{Batch, params},
    json,
    rows::Mark,
    state::State,
};

pub(in crate::store) const INSERT_EXTENT: &str =
    "INSERT INTO extents VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)";

/// The largest file: what S3 takes.
const MAX_SIZE: u64 = 5 << 40;

/// A log is rewritten once it has more writes than this, and they are smaller than `SMALL_WRITE` on
/// average. Rewriting copies the file, so each write pays for about that many bytes.
const MANY_WRITES: u64 = 64;
const SMALL_WRITE: u64 = 4 << 10;

/// It is also rewritten once it holds twice the bytes that show, and this many more.
const SLACK: u64 = 64 << 10;

/// Rewriting holds the inline bytes in memory, so a log with more than this stays as it is.
const MAX_REWRITTEN: u64 = 64 << 20;

/// What a transaction has added to logs, and has learnt of them.
#[derive(Default)]
pub(in crate::store) struct Logs {
    added: BTreeMap<(LogId, i64), (Mark, Extent)>,
    /// The source's file that each log stands for, if it still does.
    pub(super) lenders: HashMap<LogId, Option<SourceFile>>,
    /// The blobs whose leases are known to stand.
    leased: HashSet<String>,
    /// The logs that rows outside the overlay refer to.
    kept: HashSet<LogId>,
}

impl Logs {
    pub(in crate::store) fn roll_back(&mut self, mark: Mark) {
        self.added.retain(|_, (added, _)| *added <= mark);
    }

    /// Adds the extents to a commit, but for those of new logs that it has replaced again.
    pub(in crate::store) fn write_changes(
        &self,
        state: &State,
        seen: Revision,
        batch: &mut Batch,
    ) -> Result<()> {
        let mut needed: HashSet<LogId> =
            state.branches.values().flat_map(|branch| branch.changed_logs()).collect();
        needed.extend(&self.kept);
        for ((log, _), (_, extent)) in self.added.iter().rev() {
            if let ExtentKind::Parent(parent) = extent.kind
                && needed.contains(log)
            {
                needed.insert(parent);
            }
        }
        for (&(log, position), (_, extent)) in &self.added {
            if needed.contains(&log) || Revision::from(log) <= seen {
                add_extent(batch, log, position, extent)?;
            }
        }
        Ok(())
    }
}

fn add_extent(batch: &mut Batch, log: LogId, position: i64, extent: &Extent) -> Result<()> {
    let mut data = None;
    let mut checksums = None;
    let mut blob = None;
    let mut blob_start = None;
    let mut source = None;
    let mut parent = None;
    match &extent.kind {
        ExtentKind::Inline(bytes) => {
            data = bytes.as_ref();
            checksums = data.map(|bytes| checksums_of(bytes));
        }
        ExtentKind::Blob(its_blob, offset) => {
            blob = Some(its_blob);
            blob_start = Some(offset);
            checksums.clone_from(&its_blob.checksums);
        }
        ExtentKind::Source(file) => source = Some(json(file)?),
        ExtentKind::Parent(log) => parent = Some(log),
        ExtentKind::Cut => {}
    }
    let name = blob.map(|blob| &blob.name);
    let size = blob.map(|blob| blob.size);
    let Extent { start, length, .. } = extent;
    let row = params![
        log, position, start, length, name, source, parent, data, blob_start, size, checksums
    ];
    batch.add(INSERT_EXTENT, row);
    Ok(())
}

fn fitting(size: Option<u64>) -> Result<u64> {
    size.filter(|&size| size <= MAX_SIZE).ok_or(Errno::FileTooLarge.into())
}

fn is_worth_rewriting(content: &Content) -> bool {
    let kept = content.after_rewrite;
    let writes = content.count.cast_unsigned().saturating_sub(kept.count);
    let is_long = writes > MANY_WRITES.max(kept.count) && writes > content.size / SMALL_WRITE;
    is_long || content.stored > 2 * content.size.max(kept.bytes) + SLACK
}

impl Transaction<'_> {
    fn add_extent(&self, log: LogId, position: i64, extent: Extent) {
        let mark = self.next_mark();
        self.logs.borrow_mut().added.insert((log, position), (mark, extent));
    }

    /// Whether a log has no extent at a position. Unless an earlier attempt has clashed, that is taken
    /// on trust, and the commit finds out.
    fn is_free(&self, log: LogId, position: i64) -> Result<bool> {
        if self.logs.borrow().added.contains_key(&(log, position)) {
            return Ok(false);
        }
        if !self.is_careful || self.is_new(log) {
            return Ok(true);
        }
        let statement = "SELECT 1 FROM extents WHERE log = ?1 AND position = ?2";
        Ok(!self.sql.any(statement, params![log, position])?)
    }

    fn push(&self, content: &mut Content, extent: Extent) -> Result<()> {
        let log = match content.log {
            Some(log) if self.is_free(log, content.count)? => log,
            shared => {
                let log = self.next_id()?;
                let length = std::mem::take(&mut content.count).cast_unsigned();
                if let Some(shared) = shared {
                    self.add_extent(
                        log,
                        0,
                        Extent { start: 0, length, kind: ExtentKind::Parent(shared) },
                    );
                    content.count = 1;
                }
                log
            }
        };
        self.add_extent(log, content.count, extent);
        content.log = Some(log);
        content.count += 1;
        Ok(())
    }

    /// Fails if a blob's lease has been collected. Collecting one moves the head.
    pub(super) fn require_leased(&self, body: &Body) -> Result<()> {
        let Body::Blob { blob, .. } = body else { return Ok(()) };
        if self.logs.borrow().leased.contains(&blob.name) {
            return Ok(());
        }
        if !self.sql.any("SELECT 1 FROM leases WHERE id = ?1", params![blob.name])? {
            return Err(
                Errno::TimedOut.because("the write was out of touch with the store for too long")
            );
        }
        self.logs.borrow_mut().leased.insert(blob.name.clone());
        Ok(())
    }

    /// `content` with `body` written over it from `start`. It must not be borrowed.
    pub(crate) fn write_content(
        &self,
        mut content: Content,
        start: u64,
        body: &Body,
    ) -> Result<Content> {
        let length = body.size();
        if length == 0 {
            return Ok(content);
        }
        let end = fitting(start.checked_add(length))?;
        if start == 0 && end >= content.size {
            content = Content::default();
        }
        self.require_leased(body)?;
        let kind = match body {
            Body::Inline(bytes) => ExtentKind::Inline(Some(bytes.clone())),
            Body::Blob { blob, .. } => ExtentKind::Blob(blob.clone(), 0),
        };
        content.stored = content.stored_bytes() + length;
        content.size = content.size.max(end);
        self.push(&mut content, Extent { start, length, kind })?;
        self.tidied(content)
    }

    /// The log of a content, for a row outside the overlay. If it is new, the commit stores it too.
    pub(in crate::store) fn kept_log(&self, content: Option<&Content>) -> Option<LogId> {
        let log = content?.log?;
        self.logs.borrow_mut().kept.insert(log);
        Some(log)
    }

    /// Content that is `body`.
    pub(crate) fn new_content(&self, body: &Body) -> Result<Content> {
        self.write_content(Content::default(), 0, body)
    }

    /// `content`, cut or padded to `size`. Unless `size` is 0, it must not be borrowed.
    pub(crate) fn resize_content(&self, mut content: Content, size: u64) -> Result<Content> {
        if size == 0 {
            return Ok(Content::default());
        }
        content.stored = content.stored_bytes();
        if size < content.size {
            self.push(&mut content, Extent { start: size, length: 0, kind: ExtentKind::Cut })?;
        }
        content.size = fitting(Some(size))?;
        self.tidied(content)
    }

    /// Content that refers to a source's file.
    pub(crate) fn borrow_content(&self, file: SourceFile, size: u64) -> Result<Content> {
        let log = self.next_id()?;
        self.logs.borrow_mut().lenders.insert(log, Some(file.clone()));
        self.add_extent(log, 0, Extent { start: 0, length: size, kind: ExtentKind::Source(file) });
        Ok(Content { size, log: Some(log), count: 1, borrowed: true, ..Content::default() })
    }

    /// The pieces of all of `content`, with what this transaction has added.
    fn whole(&self, content: &Content) -> Result<Vec<Piece>> {
        let logs = self.logs.borrow();
        // Go back to the part of the log that the database has.
        let mut older = *content;
        while let Some(log) = older.log
            && let Some((_, extent)) = logs.added.get(&(log, older.count - 1))
        {
            older.count -= 1;
            if let ExtentKind::Parent(parent) = extent.kind {
                older.log = Some(parent);
                older.count = extent.length.cast_signed();
            }
        }
        older.log.take_if(|_| older.count == 0);
        let stored = extent::load(self.sql, &[older])?;
        pieces::resolve(content, 0..content.size, |log, position| {
            let added = logs.added.get(&(log, position)).map(|(_, extent)| extent);
            added.or_else(|| stored.get(&(log, position)))
        })
    }

    /// The same bytes, in a new log if the old one is wasteful.
    fn tidied(&self, mut content: Content) -> Result<Content> {
        if !is_worth_rewriting(&content) {
            return Ok(content);
        }
        let mut pieces = self.whole(&content)?;
        let is_inline = |piece: &&Piece| matches!(piece.stored, Stored::Bytes(_) | Stored::Row(..));
        if pieces.iter().filter(is_inline).map(Piece::length).sum::<u64>() <= MAX_REWRITTEN {
            pieces::fetch_rows(self.sql, &mut pieces)?;
            content = self.rewrite(content.size, &pieces)?;
        }
        content.after_rewrite.count = content.count.cast_unsigned();
        content.after_rewrite.bytes = content.stored;
        Ok(content)
    }

    /// A new log of these pieces, in which inline neighbours are joined.
    fn rewrite(&self, size: u64, pieces: &[Piece]) -> Result<Content> {
        let mut content = Content { size, ..Content::default() };
        let mut blobs = HashSet::new();
        let mut start = 0;
        let mut rest = pieces.iter().peekable();
        while let Some(piece) = rest.next() {
            let mut length = piece.length();
            let kind = match &piece.stored {
                Stored::Zeros => None,
                Stored::Blob(blob) => {
                    content.stored += if blobs.insert(&blob.name) { blob.size } else { 0 };
                    Some(ExtentKind::Blob(blob.clone(), piece.range.start))
                }
                _ => {
                    let mut joined = BytesMut::from(piece.bytes().ok_or(Errno::Io)?);
                    while let Some(next) = rest.peek().and_then(|next| next.bytes())
                        && joined.len() + next.len() <= INLINE
                    {
                        joined.extend_from_slice(&next);
                        rest.next();
                    }
                    length = joined.len() as u64;
                    content.stored += length;
                    Some(ExtentKind::Inline(Some(joined.freeze())))
                }
            };
            if let Some(kind) = kind {
                self.push(&mut content, Extent { start, length, kind })?;
            }
            start += length;
        }
        Ok(content)
    }
}
