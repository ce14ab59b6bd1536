//! The overlay: a map from keys to records that keeps its past, and forks in constant time.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    sync::Arc,
};

use mirage_types::{Errno, Result};

use super::{
    BranchId, Cause, Entry, Inode, InodeId, Key, LogId, MergePoint, Record, Revision, Transaction,
    database::{Batch, Json, Sql, params},
    json,
    rows::{Loader, Page, Rows, Value, successor},
};

pub(super) const INSERT_ROW: &str = "INSERT INTO overlay VALUES (?1, ?2, ?3, ?4, ?5, ?6)";

/// The bounds, both left out, of the keys below a directory.
pub(crate) fn subtree(directory: &str) -> (String, String) {
    let stem = directory.trim_end_matches('/');
    // `0` follows `/`.
    ([stem, "/"].concat(), [stem, "0"].concat())
}

/// The latest record of a key.
#[derive(Clone)]
pub(super) struct Row {
    record: Record,
    /// Set if it was written by this replica.
    cause: Option<Cause>,
}

impl Value for Row {
    fn heap_bytes(&self) -> usize {
        match &self.record {
            Record::Inode(inode) => 256 + inode.paths.iter().map(String::len).sum::<usize>(),
            Record::Entry(_) | Record::Published(_) => 64,
            Record::Merged(_) => 512,
            Record::Clear => 0,
        }
    }

    fn is_marked(&self) -> bool {
        matches!(self.record, Record::Entry(Entry { names: Some(_), .. }))
    }
}

/// What a branch counts towards the quota. See the table `branches`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Usage {
    pub(crate) bytes: u64,
    pub(crate) inode_bytes: u64,
    pub(crate) retained: u64,
}

/// What is in memory of a branch.
pub(super) struct Branch {
    /// This branch and its ancestors, each with the last of its revisions that shows.
    layers: Arc<[(BranchId, Revision)]>,
    pub(super) usage: Usage,
    pub(super) stored_usage: Usage,
    pub(super) rows: Rows<Row>,
}

impl Branch {
    /// One that has no parent and no rows.
    pub(super) fn root(id: BranchId) -> Self {
        Self {
            layers: [(id, Revision::LATEST)].into(),
            usage: Usage::default(),
            stored_usage: Usage::default(),
            rows: Rows::empty(),
        }
    }

    fn load(sql: &dyn Sql, id: BranchId) -> Result<Self> {
        let statement =
            "WITH RECURSIVE line (id, parent, origin, bytes, inode_bytes, retained) AS (
                SELECT id, parent, origin, bytes, inode_bytes, retained FROM branches WHERE id = ?1
                UNION ALL SELECT b.id, b.parent, b.origin, b.bytes, b.inode_bytes, b.retained
                FROM line JOIN branches AS b ON b.id = line.parent)
            SELECT parent, origin, bytes, inode_bytes, retained FROM line ORDER BY id DESC";
        let line: Vec<(Option<BranchId>, Revision, u64, u64, u64)> =
            sql.rows(statement, params![id])?;
        let &(.., bytes, inode_bytes, retained) =
            line.first().ok_or_else(|| Errno::Io.because("a branch is missing"))?;
        let ancestors = line.iter().filter_map(|&(parent, origin, ..)| Some((parent?, origin)));
        let usage = Usage { bytes, inode_bytes, retained };
        Ok(Self {
            layers: [(id, Revision::LATEST)].into_iter().chain(ancestors).collect(),
            usage,
            stored_usage: usage,
            rows: Rows::default(),
        })
    }

    /// The logs that its changed rows refer to.
    pub(super) fn changed_logs(&self) -> impl Iterator<Item = LogId> {
        self.rows.changes().filter_map(|(_, row)| row?.record.content()?.log)
    }

    /// The keys of its changed rows, each with the cause of the change.
    pub(super) fn changed_keys(&self) -> impl Iterator<Item = (&str, Cause)> {
        self.rows.changes().filter_map(|(key, row)| Some((key, row?.cause?)))
    }

    pub(super) fn write_changes(
        &self,
        id: BranchId,
        revision: Revision,
        batch: &mut Batch,
    ) -> Result<()> {
        for (key, row) in self.rows.changes() {
            let Some(Row { record, cause: Some(cause) }) = row else { continue };
            let log = record.content().and_then(|content| content.log);
            batch.add(INSERT_ROW, params![id, key, revision, cause, log, json(record)?]);
        }
        if self.usage != self.stored_usage {
            let Usage { bytes, inode_bytes, retained } = self.usage;
            let statement =
                "UPDATE branches SET bytes = ?2, inode_bytes = ?3, retained = ?4 WHERE id = ?1";
            batch.add(statement, params![id, bytes, inode_bytes, retained]);
        }
        Ok(())
    }
}

/// Loads a page from each layer, as one.
fn load_page(
    sql: &dyn Sql,
    layers: &[(BranchId, Revision)],
    from: &str,
    size: u64,
) -> Result<Page<Row>> {
    let statement = "SELECT * FROM (SELECT branch, key, revision, record FROM committed
            WHERE branch = ?1 AND key >= ?3 AND revision <= ?2 ORDER BY key, revision DESC LIMIT ?4) AS page
        UNION ALL SELECT * FROM (SELECT branch, key, revision, CAST(NULL AS TEXT) FROM overlay
            WHERE branch = ?1 AND key < ?3 ORDER BY key DESC LIMIT 1) AS earlier";
    let each = layers.iter().map(|(branch, last)| params![branch, last, from, size]).collect();
    let rows: Vec<(BranchId, String, Revision, Option<String>)> =
        sql.rows_for_each(statement, each)?;
    let mut after = String::new();
    let mut latest = BTreeMap::<String, (Revision, String)>::new();
    let mut layer_ends = BTreeMap::<BranchId, (u64, String)>::new();
    for (branch, key, revision, record) in rows {
        let Some(record) = record else {
            after = after.max(key);
            continue;
        };
        let (count, end) = layer_ends.entry(branch).or_default();
        *count += 1;
        if key > *end {
            end.clone_from(&key);
        }
        // A fork's own revisions are later than all that it sees of its parent.
        if latest.get(&key).is_none_or(|(known, _)| *known < revision) {
            latest.insert(key, (revision, record));
        }
    }
    // Past the end of a full page, that layer may have rows that hide those of the others.
    let last =
        layer_ends.into_values().filter(|(count, _)| *count == size).map(|(_, end)| end).min();
    let mut rows = Vec::new();
    for (key, (_, text)) in latest {
        if last.as_ref().is_some_and(|last| key > *last) {
            break;
        }
        let Json(record) = Json::parse(&text)?;
        if record != Record::Clear {
            rows.push((key, Row { record, cause: None }));
        }
    }
    Ok(Page { after, rows, last })
}

/// A branch, as one transaction sees it.
#[derive(Clone)]
pub(crate) struct Overlay<'a> {
    pub(super) tx: &'a Transaction<'a>,
    pub(super) id: BranchId,
    pub(super) layers: Arc<[(BranchId, Revision)]>,
    /// Its own rows, if it shows an earlier revision.
    past: Option<Rc<RefCell<Rows<Row>>>>,
}

impl<'a> Overlay<'a> {
    pub(crate) fn open(tx: &'a Transaction<'a>, id: BranchId) -> Result<Self> {
        let mut state = tx.state();
        let layers = match state.branches.get(&id) {
            Some(branch) => branch.layers.clone(),
            None => {
                let branch = Branch::load(tx.sql, id)?;
                state.branches.entry(id).or_insert(branch).layers.clone()
            }
        };
        Ok(Self { tx, id, layers, past: None })
    }

    pub(crate) fn id(&self) -> BranchId {
        self.id
    }

    /// Makes a branch that starts from this one's head. It can be opened after the commit.
    pub(crate) fn fork(&self) -> Result<BranchId> {
        let id: BranchId = self.tx.next_id()?;
        let Usage { bytes, inode_bytes, .. } = self.usage();
        let statement = "INSERT INTO branches VALUES (?1, ?2, ?1, ?3, 0, ?4, 0, 0)";
        self.tx.write(statement, params![id, self.id, bytes, inode_bytes]);
        Ok(id)
    }

    /// It and the branches that it descends from.
    pub(super) fn branches(&self) -> impl Iterator<Item = BranchId> {
        self.layers.iter().map(|(id, _)| *id)
    }

    /// How many forks lie between it and an empty branch.
    pub(crate) fn depth(&self) -> usize {
        self.layers.len() - 1
    }

    /// The branch as it was at one of its own revisions, for reading.
    pub(crate) fn at(&self, revision: Revision) -> Self {
        let layers = self.layers.iter().map(|&(id, last)| (id, last.min(revision))).collect();
        Self { layers, past: Some(Rc::default()), ..self.clone() }
    }

    /// The latest state that both it and `other` descend from, for reading. It is empty if there is none.
    pub(crate) fn common_with(&self, other: &Self) -> Self {
        let shared = |&(id, last): &(BranchId, Revision)| Some((id, last.min(other.last_of(id)?)));
        Self {
            layers: self.layers.iter().filter_map(shared).collect(),
            past: Some(Rc::default()),
            ..self.clone()
        }
    }

    /// Its own state, and then the states at which it and each of its ancestors were forked, for reading.
    pub(crate) fn lineage(&self) -> Vec<Self> {
        let from = |depth: usize| Self {
            layers: self.layers[depth..].into(),
            past: Some(Rc::default()),
            ..self.clone()
        };
        (0..self.layers.len()).map(from).collect()
    }

    /// The branch of its latest layer.
    pub(crate) fn last_branch(&self) -> BranchId {
        self.layers.first().map(|(branch, _)| *branch).unwrap_or_default()
    }

    /// The last revision of that branch that shows in it.
    pub(crate) fn last_revision(&self) -> Revision {
        self.layers.first().map(|(_, last)| *last).unwrap_or_default()
    }

    /// The last revision of a branch that shows in it.
    pub(crate) fn last_of(&self, branch: BranchId) -> Option<Revision> {
        self.layers.iter().find(|(id, _)| *id == branch).map(|(_, last)| *last)
    }

    pub(crate) fn usage(&self) -> Usage {
        self.tx.state().branches.get(&self.id).map(|branch| branch.usage).unwrap_or_default()
    }

    pub(crate) fn set_usage(&self, usage: Usage) {
        if usage != self.usage() {
            self.tx.next_mark();
            self.tx.state().branches.entry(self.id).and_modify(|branch| branch.usage = usage);
        }
    }

    fn with_rows<T>(
        &self,
        work: impl FnOnce(&mut Rows<Row>, Loader<'_, Row>) -> Result<T>,
    ) -> Result<T> {
        let load = |from: &str, size| load_page(self.tx.sql, &self.layers, from, size);
        if let Some(past) = &self.past {
            return work(&mut past.borrow_mut(), &load);
        }
        let mut state = self.tx.state();
        work(&mut state.branches.get_mut(&self.id).ok_or(Errno::Io)?.rows, &load)
    }

    /// Looks at the record of a key.
    fn look<T>(&self, key: &str, is_new: bool, look: impl FnOnce(&Record) -> T) -> Result<T> {
        self.with_rows(|rows, load| {
            let row = if is_new { rows.peek(key) } else { rows.get(key, load)? };
            Ok(look(row.map_or(&Record::Clear, |row| &row.record)))
        })
    }

    fn is_new(&self, key: &Key) -> bool {
        // Another workspace may have inodes that are later than all that this one has seen.
        self.past.is_none() && matches!(key, Key::Inode(id) if self.tx.is_new(*id))
    }

    pub(crate) fn get(&self, key: &Key) -> Result<Record> {
        self.look(&key.stored(), self.is_new(key), Record::clone)
    }

    pub(crate) fn at_path(&self, path: &str) -> Result<Record> {
        self.look(path, false, Record::clone)
    }

    pub(crate) fn entry(&self, path: &str) -> Result<Option<Entry>> {
        Ok(self.at_path(path)?.entry())
    }

    /// Whether a path has an entry, and if so whether that names a directory.
    pub(crate) fn entry_is_directory(&self, path: &str) -> Result<Option<bool>> {
        self.look(path, false, |record| match record {
            Record::Entry(entry) => Some(entry.is_directory()),
            _ => None,
        })
    }

    pub(crate) fn find_inode(&self, id: InodeId) -> Result<Option<Inode>> {
        match self.get(&Key::Inode(id))? {
            Record::Inode(inode) => Ok(Some(inode)),
            _ => Ok(None),
        }
    }

    /// An inode that an entry or a handle names. Under a handle, a reset or an undo can drop it.
    pub(crate) fn inode(&self, id: InodeId) -> Result<Inode> {
        self.find_inode(id)?.ok_or_else(|| Errno::Stale.because("the file's changes were dropped"))
    }

    /// The entries and tombstones below a directory, in the order of their paths.
    pub(crate) fn below(&self, directory: &str) -> Scan<'a> {
        let (after, before) = subtree(directory);
        Scan { overlay: self.clone(), from: successor(&after), before }
    }

    /// Whether a name below a directory is staged. Tombstones do not count.
    pub(crate) fn has_staged_below(&self, directory: &str) -> Result<bool> {
        let (after, before) = subtree(directory);
        self.with_rows(|rows, load| rows.any_marked(&successor(&after), &before, load))
    }

    /// The inodes that are `wanted`.
    pub(crate) fn inodes(&self, wanted: impl Fn(&Inode) -> bool) -> Result<Vec<Inode>> {
        self.with_rows(|rows, load| {
            let mut inodes = Vec::new();
            // `$` follows `#`.
            for (_, row) in rows.range("#", "$", load)? {
                if let Record::Inode(inode) = &row.record
                    && wanted(inode)
                {
                    inodes.push(inode.clone());
                }
            }
            Ok(inodes)
        })
    }

    /// Where the last merge of a branch has left one of its paths.
    pub(crate) fn merge_point(&self, branch: BranchId, path: &str) -> Result<Option<MergePoint>> {
        match self.get(&Key::Merged(branch, path.to_owned()))? {
            Record::Merged(point) => Ok(Some(*point)),
            _ => Ok(None),
        }
    }

    /// Whether its last branch, an ancestor of that, or a fork of one of them has merged a path from `fork`.
    pub(crate) fn has_relative_merged(&self, fork: BranchId, path: &str) -> Result<bool> {
        let statement = "SELECT branch FROM overlay WHERE key = ?2
            AND branch IN (SELECT id FROM branches WHERE id = ?1 OR parent = ?1) LIMIT 1";
        let key = Key::Merged(fork, path.to_owned());
        let each = self.branches().map(|branch| params![branch, key]).collect();
        Ok(!self.tx.sql.rows_for_each::<BranchId>(statement, each)?.is_empty())
    }

    /// The keys of the paths that have been merged from one branch, or from any.
    pub(crate) fn merged_keys(&self, branch: Option<BranchId>) -> Result<Vec<Key>> {
        let (from, before) = match branch {
            Some(branch) => subtree(&format!("!{}", branch.0)),
            // `"` follows `!`.
            None => ("!".to_owned(), "\"".to_owned()),
        };
        self.with_rows(|rows, load| {
            let points =
                rows.range(&from, &before, load)?.filter(|(_, row)| !row.record.is_clear());
            Ok(points.map(|(key, _)| Key::from_stored(key)).collect())
        })
    }

    /// Gives a key a new value.
    pub(crate) fn set(&self, key: &Key, record: Record, cause: Cause) -> Result<()> {
        let stored = key.stored();
        if stored.len() > self.tx.longest_key() {
            return Err(Errno::NameTooLong.into());
        }
        self.tx.revision()?;
        let (before, old_log) = self.look(&stored, self.is_new(key), |old| {
            (old.usage(), old.content().and_then(|content| content.log))
        })?;
        let after = record.usage();
        let is_replaced = old_log != record.content().and_then(|content| content.log);
        let mark = self.tx.next_mark();
        let mut state = self.tx.state();
        // The old row stays until it is collected, and so does its content if this one has another.
        state.header.replaced += before.inode_bytes + if is_replaced { before.bytes } else { 0 };
        let branch = state.branches.get_mut(&self.id).ok_or(Errno::Io)?;
        let usage = &mut branch.usage;
        usage.bytes = usage.bytes.saturating_sub(before.bytes) + after.bytes;
        usage.inode_bytes =
            usage.inode_bytes.saturating_sub(before.inode_bytes) + after.inode_bytes;
        branch.rows.set(&stored, Some(Row { record, cause: Some(cause) }), mark);
        Ok(())
    }

    /// The keys that this transaction has written, for a cause that is `wanted`.
    pub(super) fn changed_keys(&self, wanted: impl Fn(Cause) -> bool) -> Result<BTreeSet<Key>> {
        self.with_rows(|rows, _| {
            let is_wanted = |row: Option<&Row>| row.and_then(|row| row.cause).is_some_and(&wanted);
            let keys = rows.changes().filter(|(_, row)| is_wanted(*row));
            Ok(keys.map(|(key, _)| Key::from_stored(key)).collect())
        })
    }

    /// Whether this transaction has written to it.
    pub(crate) fn is_changed(&self) -> Result<bool> {
        self.with_rows(|rows, _| Ok(rows.changes().next().is_some()))
    }
}

/// A range of entries.
pub(crate) struct Scan<'a> {
    overlay: Overlay<'a>,
    /// The first key that may still come up.
    from: String,
    before: String,
}

impl Scan<'_> {
    /// Leaves out the keys up to and including `key`.
    pub(crate) fn skip_to(&mut self, key: &str) {
        if self.from.as_str() <= key {
            self.from = successor(key);
        }
    }

    /// Passes over the rest of a directory that the scan is in.
    pub(crate) fn skip_rest_of(&mut self, directory: &str) {
        let (_, past) = subtree(directory);
        if self.from < past {
            self.from = past;
        }
    }
}

impl Iterator for Scan<'_> {
    type Item = Result<(String, Entry)>;

    fn next(&mut self) -> Option<Self::Item> {
        let pick = |key: &str, row: &Row| match &row.record {
            Record::Entry(entry) => Some((key.to_owned(), entry.clone())),
            _ => None,
        };
        let found =
            self.overlay.with_rows(|rows, load| rows.find(&self.from, &self.before, load, pick));
        self.from = match &found {
            Ok(Some((path, _))) => successor(path),
            _ => self.before.clone(),
        };
        found.transpose()
    }
}
