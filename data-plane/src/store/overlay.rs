//! The overlay: a map from keys to records that keeps its past, and forks in constant time.

use std::{cell::RefCell, collections::BTreeMap, ops::Bound, rc::Rc};

use mirage_types::{Errno, Result};

use super::{Entry, Inode, Json, Record, Sql, inode_key, json, params};

/// The call of the rows that a sync writes.
pub(crate) const PUBLICATION: i64 = 0;

/// The call of rows that are no step for undo, and never stand in its way.
pub(crate) const HOUSEKEEPING: i64 = -1;

/// The bounds, both left out, of the keys below a directory.
pub(crate) fn subtree(directory: &str) -> (String, String) {
    let stem = directory.trim_end_matches('/');
    // `0` follows `/`.
    ([stem, "/"].concat(), [stem, "0"].concat())
}

/// Ranges of keys that have no row, by their first key. One without an end goes on for ever.
#[derive(Default)]
struct Gaps(BTreeMap<String, Option<String>>);

impl Gaps {
    /// Whether one holds every key from `first` to `last`.
    fn cover(&self, first: &str, last: &str) -> bool {
        let gap = self.0.range::<str, _>((Bound::Unbounded, Bound::Included(first))).next_back();
        gap.is_some_and(|(_, end)| end.as_deref().is_none_or(|end| last < end))
    }
}

/// A line of history, as one transaction sees it.
#[derive(Clone)]
pub(crate) struct Branch<'a> {
    sql: &'a dyn Sql,
    pub(crate) id: i64,
    /// This branch and its ancestors, each with the last of its revisions that shows.
    layers: Vec<(i64, i64)>,
    /// The bytes of content at the head.
    pub(crate) bytes: u64,
    /// The revision of this transaction's rows, once it has any.
    revision: Option<i64>,
    /// What lookups have found to be empty, if the transaction only reads.
    gaps: Option<Rc<RefCell<Gaps>>>,
}

impl<'a> Branch<'a> {
    /// Makes an empty branch.
    pub(crate) fn create(sql: &dyn Sql) -> Result<i64> {
        let id = sql.next_id()?;
        sql.execute("INSERT INTO branches VALUES (?1, NULL, ?1, 0, 0)", params![id])?;
        Ok(id)
    }

    pub(crate) fn load(sql: &'a dyn Sql, id: i64) -> Result<Self> {
        let row = |id: i64| -> Result<(Option<i64>, i64, u64)> {
            let statement = "SELECT parent, origin, bytes FROM branches WHERE id = ?1";
            sql.row(statement, params![id])?.ok_or_else(|| Errno::Io.because("a branch is missing"))
        };
        let (mut parent, mut origin, bytes) = row(id)?;
        let mut layers = vec![(id, i64::MAX)];
        while let Some(id) = parent {
            layers.push((id, origin));
            (parent, origin, _) = row(id)?;
        }
        Ok(Self { sql, id, layers, bytes, revision: None, gaps: None })
    }

    /// Makes a branch that starts from this one's head.
    pub(crate) fn fork(&self) -> Result<i64> {
        let id = self.sql.next_id()?;
        let statement = "INSERT INTO branches VALUES (?1, ?2, ?1, ?3, 0)";
        self.sql.execute(statement, params![id, self.id, self.bytes])?;
        Ok(id)
    }

    /// How many forks lie between it and an empty branch.
    pub(crate) fn depth(&self) -> usize {
        self.layers.len() - 1
    }

    /// The branch as it was at one of its own revisions, for reading.
    pub(crate) fn at(&self, revision: i64) -> Self {
        let layers = self.layers.iter().map(|&(id, last)| (id, last.min(revision))).collect();
        Self { layers, ..self.clone() }
    }

    /// Promises that this transaction changes nothing. A lookup that finds no row then learns where
    /// the next one is, which answers for every path in between.
    pub(crate) fn stay_as_it_is(&mut self) {
        self.gaps = Some(Rc::default());
    }

    /// The first key from `key` on that has a row, in any revision.
    fn next_key(&self, key: &str) -> Result<Option<String>> {
        let statement =
            "SELECT key FROM overlay WHERE branch = ?1 AND key >= ?2 ORDER BY key LIMIT 1";
        let mut first = None;
        for (branch, _) in &self.layers {
            first = first.into_iter().chain(self.sql.row(statement, params![branch, key])?).min();
            if first.as_deref() == Some(key) {
                break;
            }
        }
        Ok(first)
    }

    /// Whether any path below a directory has a row, in any revision.
    pub(crate) fn has_rows_below(&self, directory: &str) -> Result<bool> {
        let (after, before) = subtree(directory);
        Ok(self.next_key(&after)?.is_some_and(|key| key < before))
    }

    /// Whether a path is sure to have no row.
    fn is_in_gap(&self, path: &str) -> Result<bool> {
        let Some(gaps) = &self.gaps else { return Ok(false) };
        let mut gaps = gaps.borrow_mut();
        if gaps.cover(path, path) {
            return Ok(true);
        }
        let next = self.next_key(path)?;
        let is_empty = next.as_deref() != Some(path);
        if is_empty {
            gaps.0.insert(path.to_owned(), next);
        }
        Ok(is_empty)
    }

    pub(crate) fn get(&self, key: &str) -> Result<Record> {
        let statement =
            "SELECT record FROM overlay WHERE branch = ?1 AND key = ?2 AND revision <= ?3
                         ORDER BY revision DESC LIMIT 1";
        for (branch, last) in &self.layers {
            if let Some(Json(record)) = self.sql.row(statement, params![branch, key, last])? {
                return Ok(record);
            }
        }
        Ok(Record::Clear)
    }

    pub(crate) fn entry(&self, path: &str) -> Result<Option<Entry>> {
        if self.is_in_gap(path)? { Ok(None) } else { self.get(path).map(Record::entry) }
    }

    pub(crate) fn find_inode(&self, id: i64) -> Result<Option<Inode>> {
        Ok(if let Record::Inode(inode) = self.get(&inode_key(id))? { Some(inode) } else { None })
    }

    /// An inode that an entry or a handle names. Under a handle, a reset or an undo can drop it.
    pub(crate) fn inode(&self, id: i64) -> Result<Inode> {
        self.find_inode(id)?.ok_or_else(|| Errno::Stale.because("the file's changes were dropped"))
    }

    /// The entries and tombstones below a directory, in the order of their paths.
    pub(crate) fn below(&self, directory: &str) -> Scan<'_> {
        let (after, before) = subtree(directory);
        let is_empty = self.gaps.as_ref().is_some_and(|gaps| gaps.borrow().cover(&after, &before));
        Scan {
            branch: self,
            after: (!is_empty).then_some(after),
            before,
            page: BTreeMap::new(),
            page_size: 4,
        }
    }

    /// Every inode.
    pub(crate) fn inodes(&self) -> impl Iterator<Item = Result<Inode>> {
        // `$` follows `#`.
        let mut scan = Scan {
            branch: self,
            after: Some("#".to_owned()),
            before: "$".to_owned(),
            page: BTreeMap::new(),
            page_size: 64,
        };
        std::iter::from_fn(move || scan.next_record()).filter_map(|item| match item {
            Ok((_, Record::Inode(inode))) => Some(Ok(inode)),
            Ok(_) => None,
            Err(error) => Some(Err(error)),
        })
    }

    /// The revision of this transaction's rows, if it has written any.
    pub(crate) fn revision(&self) -> Option<i64> {
        self.revision
    }

    /// Gives a key a new value on behalf of a call.
    pub(crate) fn set(&mut self, key: &str, record: &Record, call: i64) -> Result<()> {
        if key.len() > self.sql.longest_key() {
            return Err(Errno::NameTooLong.into());
        }
        let revision = match self.revision {
            Some(revision) => revision,
            None => *self.revision.insert(self.sql.next_id()?),
        };
        if key.starts_with('#') {
            let bytes = self.bytes.saturating_sub(self.get(key)?.weight()) + record.weight();
            if bytes != self.bytes {
                self.bytes = bytes;
                let statement = "UPDATE branches SET bytes = ?2 WHERE id = ?1";
                self.sql.execute(statement, params![self.id, bytes])?;
            }
        }
        let log = record.content().and_then(|content| content.log);
        self.sql.execute(
            "INSERT INTO overlay VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (branch, key, revision)
             DO UPDATE SET call = excluded.call, log = excluded.log, record = excluded.record",
            params![self.id, key, revision, call, log, json(record)?],
        )?;
        Ok(())
    }

    /// The keys that this branch itself has written after a revision.
    pub(crate) fn keys_after(&self, revision: i64) -> Result<Vec<String>> {
        let statement =
            "SELECT DISTINCT key FROM overlay WHERE branch = ?1 AND revision > ?2 ORDER BY key";
        self.sql.rows(statement, params![self.id, revision])
    }

    /// Whether a publication after a revision may have left no row.
    pub(crate) fn has_forgotten_since(&self, revision: i64) -> Result<bool> {
        self.sql.any(
            "SELECT 1 FROM branches WHERE id = ?1 AND forgotten > ?2",
            params![self.id, revision],
        )
    }

    /// The calls that have written a key after a revision.
    pub(crate) fn calls_after(&self, key: &str, revision: i64) -> Result<Vec<i64>> {
        let statement =
            "SELECT DISTINCT call FROM overlay WHERE branch = ?1 AND key = ?2 AND revision > ?3";
        self.sql.rows(statement, params![self.id, key, revision])
    }
}

/// A range of entries. Pages start small, since most scans want only the first few.
pub(crate) struct Scan<'a> {
    branch: &'a Branch<'a>,
    /// The last key that has been fetched, or `None` once all have.
    after: Option<String>,
    before: String,
    page: BTreeMap<String, Record>,
    page_size: u64,
}

impl Scan<'_> {
    /// Leaves out the keys up to and including `key`.
    pub(crate) fn skip_to(&mut self, key: &str) {
        while self.page.first_key_value().is_some_and(|(first, _)| first.as_str() <= key) {
            self.page.pop_first();
        }
        if let Some(after) = self.after.as_mut().filter(|after| after.as_str() < key) {
            key.clone_into(after);
            self.page_size = 4;
        }
    }

    /// Passes over the rest of a directory that the scan is in. Only a name that starts with the last
    /// character of Unicode may still come up.
    pub(crate) fn skip_rest_of(&mut self, directory: &str) {
        self.skip_to(&format!("{directory}/{}", char::MAX));
    }

    fn next_record(&mut self) -> Option<Result<(String, Record)>> {
        loop {
            if let Some(item) = self.page.pop_first() {
                return Some(Ok(item));
            }
            let after = self.after.take()?;
            if let Err(error) = self.fetch(&after) {
                return Some(Err(error));
            }
        }
    }

    fn fetch(&mut self, after: &str) -> Result<()> {
        let statement = "SELECT key, record FROM overlay
                         WHERE branch = ?1 AND key > ?2 AND key < ?3 AND revision <= ?4
                         ORDER BY key, revision DESC LIMIT ?5";
        for (id, last) in &self.branch.layers {
            let rows: Vec<(String, Json<Record>)> = self
                .branch
                .sql
                .rows(statement, params![id, after, self.before, last, self.page_size])?;
            if let Some((end, _)) = rows.last().filter(|_| rows.len() as u64 == self.page_size)
                && self.after.as_ref().is_none_or(|known| end < known)
            {
                self.after = Some(end.clone());
            }
            for (key, Json(record)) in rows {
                self.page.entry(key).or_insert(record);
            }
        }
        // Past the end of a full page, that layer may have rows that hide these.
        if let Some(end) = &self.after {
            self.page.retain(|key, _| key <= end);
        }
        self.page_size = (self.page_size * 4).min(4096);
        Ok(())
    }
}

impl Iterator for Scan<'_> {
    type Item = Result<(String, Entry)>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.next_record()? {
                Ok((path, Record::Entry(entry))) => return Some(Ok((path, entry))),
                Ok(_) => {}
                Err(error) => return Some(Err(error)),
            }
        }
    }
}
