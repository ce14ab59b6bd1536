//! Going back: snapshots, restore and undo. Each only adds rows, so each can itself be gone back on.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use mirage_types::{Errno, Error, Result, SnapshotInfo, path};

use super::{Step, Workspace, admission::check_name};
use crate::store::{
    Base, Entry, HOUSEKEEPING, Json, PUBLICATION, Record, content, now, params, subtree,
};

fn no_snapshot(name: &str) -> Error {
    Errno::NotFound.because(format_args!("no such snapshot: {}", name.escape_debug()))
}

fn is_same(a: &Record, b: &Record) -> bool {
    a == b || (a.is_clear() && b.is_clear())
}

impl Step<'_> {
    /// Sets keys to values from another state of the overlay. Returns a path at which they do not fit
    /// with the rest: a name under what is now a file or deleted.
    pub(super) fn graft(&mut self, records: &BTreeMap<String, Record>) -> Result<Option<String>> {
        for (key, record) in records {
            self.set(key, record)?;
        }
        for (key, record) in records {
            let Record::Entry(entry) = record else { continue };
            if !entry.is_directory() && self.has_staged_below(key)? {
                return Ok(Some(key.clone()));
            }
            for above in path::ancestors(key).skip(1).filter(|_| entry.names.is_some()) {
                if self.branch.entry(above)?.is_some_and(|entry| !entry.is_directory()) {
                    return Ok(Some(above.to_owned()));
                }
            }
        }
        Ok(None)
    }

    /// The path to name in a message about a key that had this record.
    pub(super) fn path_of(&self, key: &str, record: &Record) -> Result<String> {
        Ok(
            match [self.branch.get(key)?, record.clone()]
                .into_iter()
                .find(|record| !record.is_clear())
            {
                Some(Record::Inode(inode)) => {
                    inode.paths.into_iter().next().unwrap_or_else(|| "an open file".to_owned())
                }
                _ => key.to_owned(),
            },
        )
    }

    /// Reverts a call, and returns the paths that this changes.
    fn revert(&mut self, call: i64) -> Result<Vec<String>> {
        let statement = "SELECT key, min(revision) FROM overlay WHERE branch = ?1 AND call = ?2 GROUP BY key ORDER BY key DESC";
        let touched: Vec<(String, i64)> =
            self.sql.rows(statement, params![self.branch.id, call])?;
        let overtaken = |path: String| {
            Errno::Busy.because(format_args!("cannot undo: a later change touched {path}"))
        };
        let mut records = BTreeMap::new();
        for (key, first) in touched {
            let before = self.branch.at(first - 1).get(&key)?;
            for later in self.branch.calls_after(&key, first)? {
                let statement =
                    "SELECT 1 FROM calls WHERE branch = ?1 AND id = ?2 AND state = 'undone'";
                if later == PUBLICATION {
                    return Err(published());
                } else if later != call
                    && later != HOUSEKEEPING
                    && !self.sql.any(statement, params![self.branch.id, later])?
                {
                    return Err(overtaken(self.path_of(&key, &before)?));
                }
            }
            if self.has_lost_its_bytes(&before)? {
                return Err(published());
            }
            if !is_same(&before, &self.branch.get(&key)?) {
                records.insert(key, before);
            }
        }
        let mut paths = Vec::new();
        for (key, record) in &records {
            match record {
                Record::Inode(inode) => paths.extend(inode.paths.iter().cloned()),
                _ => paths.extend(key.starts_with('/').then(|| key.clone())),
            }
        }
        paths.sort();
        paths.dedup();
        self.call = Some(HOUSEKEEPING);
        if let Some(path) = self.graft(&records)? {
            return Err(overtaken(path));
        }
        let statement = "UPDATE calls SET state = 'undone' WHERE branch = ?1 AND id = ?2";
        self.sql.execute(statement, params![self.branch.id, call])?;
        Ok(paths)
    }

    /// What the last sync since a revision left at a path, if one published it.
    fn published_since(&self, path: &str, revision: i64) -> Result<Option<Base>> {
        let statement =
            "SELECT record FROM overlay WHERE branch = ?1 AND key = ?2 AND revision > ?3
                         AND call = ?4 ORDER BY revision DESC LIMIT 1";
        Ok(match self.sql.row(statement, params![self.branch.id, path, revision, PUBLICATION])? {
            Some(Json(Record::Published(base) | Record::Entry(Entry { base, .. }))) => Some(base),
            _ => None,
        })
    }

    /// Whether a moved file's bytes went with a source's file that a sync has since replaced or deleted.
    fn has_lost_its_bytes(&self, record: &Record) -> Result<bool> {
        let Record::Inode(inode) = record else { return Ok(false) };
        let Some(lender) = content::lender(self.sql, &inode.content)? else { return Ok(false) };
        let path = path::join(&self.table.lender(&lender)?.prefix, &lender.key);
        // A log's id is also the revision at which it was made.
        let left = self.published_since(&path, inode.content.log.unwrap_or(0))?;
        Ok(left.is_some_and(|base| base.version() != Some(&lender.version)))
    }

    /// Goes back to a revision. Returns the paths that it cannot bring back, as a sync has since
    /// replaced or deleted what the source had there.
    fn restore(&mut self, revision: i64) -> Result<Vec<String>> {
        let then = self.branch.at(revision);
        let mut published = BTreeSet::new();
        for key in self.branch.keys_after(revision)? {
            let mut record = then.get(&key)?;
            match (&mut record, self.published_since(&key, revision)?) {
                // That is what the change now replaces.
                (Record::Entry(entry), Some(base)) => {
                    entry.rebase(base);
                    entry.source_mode = None;
                    if entry.names.is_none() && entry.base == Base::Absent {
                        record = Record::Clear;
                    }
                }
                (_, Some(_)) => drop(published.insert(key.clone())),
                (_, None) => {}
            }
            if let Record::Inode(inode) = &record
                && self.has_lost_its_bytes(&record)?
            {
                published.extend(inode.paths.iter().cloned());
            }
            if !is_same(&record, &self.branch.get(&key)?) {
                self.set(&key, &record)?;
            }
        }
        Ok(published.into_iter().collect())
    }
}

fn published() -> Error {
    Errno::Busy.because("cannot undo: the last change is published")
}

impl Workspace {
    pub(crate) async fn snapshot(&self, name: &str, request: &str) -> Result<()> {
        check_name("snapshot", name)?;
        self.mutate(request, |step| {
            let statement = "INSERT INTO snapshots VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING";
            if step
                .sql
                .execute(statement, params![self.table.id, name, step.sql.next_id()?, now()])?
                == 0
            {
                return Err(Errno::Exists
                    .because(format_args!("a snapshot is named {name} already"))
                    .into());
            }
            Ok(())
        })
        .await
    }

    pub(crate) fn snapshots(&self, after: &str, limit: u64) -> Result<Vec<SnapshotInfo>> {
        let statement = "SELECT name, created FROM snapshots WHERE workspace = ?1 AND name > ?2 ORDER BY name LIMIT ?3";
        let rows = self
            .plane
            .store
            .read(|sql| sql.rows(statement, params![self.table.id, after, limit]))?;
        let info = |(name, created)| SnapshotInfo {
            name,
            created: Timestamp::from_microsecond(created).unwrap_or_default(),
        };
        Ok(rows.into_iter().map(info).collect())
    }

    pub(crate) async fn delete_snapshot(&self, name: &str, request: &str) -> Result<()> {
        self.mutate(request, |step| {
            let statement =
                "DELETE FROM snapshots WHERE workspace = ?1 AND name = ?2 RETURNING revision";
            step.sql
                .row::<i64>(statement, params![self.table.id, name])?
                .map(drop)
                .ok_or_else(|| no_snapshot(name).into())
        })
        .await
    }

    /// Stages again what a snapshot had staged, and names the published paths that stay as they are.
    pub(crate) async fn restore(&self, name: &str, request: &str) -> Result<Vec<String>> {
        self.between_syncs(request, |step| {
            let statement = "SELECT revision FROM snapshots WHERE workspace = ?1 AND name = ?2";
            step.restore(
                step.sql
                    .row(statement, params![self.table.id, name])?
                    .ok_or_else(|| no_snapshot(name))?,
            )
        })
        .await
    }

    /// Reverts the caller's last call that changed files, and returns the paths that it had changed.
    ///
    /// With a label, the caller's own calls are those of its agent with that label. With none, they
    /// are also those of the agents that it has minted tokens for, and for the operator all.
    pub(crate) async fn undo(&self, request: &str) -> Result<Vec<String>> {
        let agent = &self.caller.agent;
        let label = &self.author.label;
        let (below_agent, past_agent) = subtree(agent);
        let is_privileged = self.caller.is_operator() || self.caller.is_guest();
        let owns_all = i64::from(is_privileged && label.is_empty());
        // Format 1 did not record who made a call.
        let statement = "SELECT id, state FROM calls WHERE branch = ?1 AND state <> 'undone' AND (
                             ?2 = 1 OR agent = '' OR (agent = ?3 AND label = ?4)
                             OR (?4 = '' AND (agent = ?3 OR (agent > ?5 AND agent < ?6))))
                         ORDER BY revision DESC LIMIT 1";
        self.between_syncs(request, |step| {
            loop {
                let own = params![step.branch.id, owns_all, agent, label, below_agent, past_agent];
                let last: Option<(i64, String)> = step.sql.row(statement, own)?;
                let (call, state) =
                    last.ok_or_else(|| Errno::NotFound.because("nothing to undo"))?;
                let paths =
                    if state == "published" { Err(published()) } else { step.revert(call) }?;
                // A call may have left all as it was.
                if !paths.is_empty() {
                    return Ok(paths);
                }
            }
        })
        .await
    }
}
