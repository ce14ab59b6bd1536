//! Asking a source, as far as its mount's consistency calls for it.
//!
//! Under `ttl` and `cached`, answers are pinned in the store, so that every replica gives the same.
//! A listing pins each of its entries, and so also answers for the directories and files below it.

use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use mirage_backend::{ByteStream, Found};
use mirage_types::{Consistency, Errno, Range, Result, Stat, WalkItem, path};

use super::{Mount, Step, Table, Workspace, listing::sort_key};
use crate::store::{Json, SourceFile, Sql, json, micros, now, params, subtree};

/// How many entries of a listing are pinned in one transaction.
const BATCH: usize = 1000;

/// The pins of one mount. A key here is a workspace path.
struct Pins<'a> {
    workspace: &'a str,
    mount: &'a Mount,
    /// Pins from before this time have expired.
    since: i64,
}

impl<'a> Pins<'a> {
    fn of(table: &'a Table, mount: &'a Mount) -> Option<Self> {
        let since = match mount.consistency {
            _ if !mount.can.remote => return None,
            Consistency::Lazy | Consistency::Always => return None,
            Consistency::Cached => 0,
            Consistency::Ttl => now().saturating_sub(micros(mount.ttl)),
        };
        Some(Self { workspace: &table.id, mount, since })
    }

    fn epoch(&self, sql: &dyn Sql) -> Result<Option<i64>> {
        sql.row("SELECT epoch FROM workspaces WHERE id = ?1", params![self.workspace])
    }

    fn get(&self, sql: &dyn Sql, path: &str) -> Result<Option<Found>> {
        let statement = "SELECT record FROM pins WHERE workspace = ?1 AND mount = ?2 AND key = ?3
                         AND depth = 0 AND checked > ?4";
        let pinned =
            sql.row(statement, params![self.workspace, self.mount.prefix, path, self.since])?;
        match pinned {
            Some(Json(found)) => Ok(Some(found)),
            None if path == self.mount.prefix => Ok(None),
            None => Ok(self.is_listed(sql, path::split(path).0, 1)?.then_some(Found::Nothing)),
        }
    }

    /// Whether a pinned listing shows all that is up to `depth` levels below a directory.
    fn is_listed(&self, sql: &dyn Sql, directory: &str, depth: u32) -> Result<bool> {
        let statement = "SELECT 1 FROM pins WHERE workspace = ?1 AND mount = ?2 AND key = ?3
                         AND depth >= ?4 AND checked > ?5 LIMIT 1";
        for (above, distance) in path::ancestors(directory).zip(0..) {
            let depth = i64::from(depth.saturating_add(distance));
            if sql.any(
                statement,
                params![self.workspace, self.mount.prefix, above, depth, self.since],
            )? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Pins an answer from the time `checked`. Under `cached` the first stands, and otherwise the last.
    fn put(
        &self,
        sql: &dyn Sql,
        path: &str,
        depth: u32,
        checked: i64,
        found: &Found,
    ) -> Result<()> {
        let replaces = i64::from(self.mount.consistency == Consistency::Ttl);
        sql.execute(
            "INSERT INTO pins VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (workspace, mount, key, depth)
             DO UPDATE SET checked = excluded.checked, record = excluded.record WHERE ?7 = 1",
            params![self.workspace, self.mount.prefix, path, i64::from(depth), checked, json(found)?, replaces],
        )
        .map(drop)
    }

    fn below(&self, sql: &dyn Sql, directory: &str, depth: u32) -> Result<Vec<WalkItem>> {
        let (after, before) = subtree(directory);
        let statement = "SELECT key, record FROM pins WHERE workspace = ?1 AND mount = ?2
                         AND key > ?3 AND key < ?4 AND depth = 0 AND checked > ?5";
        let pins: Vec<(String, Json<Found>)> = sql.rows(
            statement,
            params![self.workspace, self.mount.prefix, after, before, self.since],
        )?;
        let item = |(key, Json(found)): (String, Json<Found>)| {
            let (Found::At(stat), Some(path)) = (found, path::below(directory, &key)) else {
                return None;
            };
            (path.split('/').count() <= depth as usize)
                .then(|| WalkItem { path: path.to_owned(), stat: Ok(stat) })
        };
        let mut items: Vec<_> = pins.into_iter().filter_map(item).collect();
        items.sort_by_cached_key(sort_key);
        Ok(items)
    }
}

impl Workspace {
    pub(super) async fn source_lookup(&self, mount: &Mount, path: &str) -> Result<Found> {
        let Some(pins) = Pins::of(&self.table, mount) else {
            return mount.backend.lookup(mount.key(path)).await;
        };
        let (pinned, epoch) =
            self.plane.store.read_briefly(|sql| Ok((pins.get(sql, path)?, pins.epoch(sql)?)))?;
        if let Some(found) = pinned {
            return Ok(found);
        }
        let (checked, found) = (now(), mount.backend.lookup(mount.key(path)).await?);
        // After a sync or a refresh, the answer may be from before it.
        let stands = self.plane.store.write_in(pins.workspace, |sql| {
            if pins.epoch(sql)? == epoch {
                pins.put(sql, path, 0, checked, &found)?;
            }
            pins.get(sql, path)
        })?;
        Ok(stands.unwrap_or(found))
    }

    pub(super) async fn source_walk(
        &self,
        mount: &Mount,
        path: &str,
        max_depth: Option<u32>,
    ) -> Result<BoxStream<'static, Result<WalkItem>>> {
        let live = || mount.backend.walk(mount.key(path), max_depth);
        let Some(pins) = Pins::of(&self.table, mount) else { return Ok(live()) };
        let (store, depth) = (&self.plane.store, max_depth.unwrap_or(u32::MAX));
        let (is_listed, epoch) =
            store.read(|sql| Ok((pins.is_listed(sql, path, depth)?, pins.epoch(sql)?)))?;
        if !is_listed {
            let (checked, mut batches) = (now(), live().chunks(BATCH));
            while let Some(batch) = batches.next().await {
                let entry = |item: Result<WalkItem>| {
                    item.map(|item| item.stat.ok().map(|stat| (item.path, stat)))
                };
                // A listing with a gap in it cannot say that a file is absent.
                let Some(batch) =
                    batch.into_iter().map(entry).collect::<Result<Option<Vec<_>>>>()?
                else {
                    return Ok(live());
                };
                store.write_in(pins.workspace, |sql| {
                    let current = pins.epoch(sql)? == epoch;
                    batch.iter().filter(|_| current).try_for_each(|(name, stat)| {
                        pins.put(sql, &path::join(path, name), 0, checked, &Found::At(stat.clone()))
                    })
                })?;
            }
            let is_pinned = store.write_in(pins.workspace, |sql| {
                let current = pins.epoch(sql)? == epoch;
                if current && mount.consistency == Consistency::Ttl {
                    forget_older(sql, &pins, path, depth, checked)?;
                }
                current.then(|| pins.put(sql, path, depth, checked, &Found::Nothing)).transpose()
            })?;
            if is_pinned.is_none() {
                return Ok(live());
            }
        }
        Ok(stream::iter(store.read(|sql| pins.below(sql, path, depth))?).map(Ok).boxed())
    }

    /// Reads a range of a source's file, of this size if that is known. With no version, it reads the
    /// current one. The metadata comes back only if the source was asked for it.
    pub(super) async fn source_read(
        &self,
        mount: &Mount,
        file: &SourceFile,
        size: Option<u64>,
        range: Range,
    ) -> Result<(Option<Stat>, ByteStream)> {
        let version = Some(file.version.as_str()).filter(|version| !version.is_empty());
        let is_cached =
            mount.can.remote && mount.consistency != Consistency::Always && version.is_some();
        let is_cached = is_cached && mount.backend.caches(&file.version, size.unwrap_or(u64::MAX));
        if !is_cached || (size.is_none() && range != Range::ALL) {
            let (stat, bytes) = mount.backend.read(&file.key, range, version).await?;
            return Ok((Some(stat), bytes));
        }
        let (cache, span) = (&self.plane.cache, range.within(size.unwrap_or(u64::MAX)));
        let bytes = match size {
            Some(size) if !mount.can.sequential => {
                cache.read(&mount.backend, file.clone(), size, span)
            }
            _ => cache.read_in_order(&mount.backend, file.clone(), size, span),
        };
        let (workspace, consistency) = (self.clone(), mount.consistency);
        let path = path::join(&mount.prefix, &file.key);
        let explain = move |error: mirage_types::Error| match (error.errno(), consistency) {
            (Errno::Stale, Consistency::Cached) => Errno::Stale
                .because("the version that this workspace has pinned is gone: refresh it"),
            // The version cannot be served for the rest of its time, so the next open checks.
            (Errno::Stale, Consistency::Ttl) => {
                let forget = |sql: &dyn Sql| workspace.within(sql, |step| Ok(step.unpin(&path)?));
                workspace.plane.store.write_in(&workspace.table.id, forget).err().unwrap_or(error)
            }
            _ => error,
        };
        Ok((None, bytes.map_err(explain).boxed()))
    }
}

/// Drops the pins that a new listing would have renewed if their files were still there.
fn forget_older(
    sql: &dyn Sql,
    pins: &Pins<'_>,
    directory: &str,
    depth: u32,
    checked: i64,
) -> Result<()> {
    let (after, before) = subtree(directory);
    let levels = (after.matches('/').count() as i64 - 1) + i64::from(depth);
    sql.execute(
        "DELETE FROM pins WHERE workspace = ?1 AND mount = ?2 AND key > ?3 AND key < ?4 AND depth = 0
         AND checked < ?5 AND length(key) - length(replace(key, '/', '')) <= ?6",
        params![pins.workspace, pins.mount.prefix, after, before, checked, levels],
    )
    .map(drop)
}

impl Step<'_> {
    /// The answer that is pinned for a path, if any.
    pub(super) fn pinned(&self, mount: &Mount, path: &str) -> Result<Option<Found>> {
        Pins::of(self.table, mount).map_or(Ok(None), |pins| pins.get(self.sql, path))
    }

    /// Drops the pins at and below a path, and those of the directories above it.
    pub(crate) fn unpin(&self, path: &str) -> Result<()> {
        let (after, before) = subtree(path);
        let is_pinned =
            |mount: &&Mount| matches!(mount.consistency, Consistency::Ttl | Consistency::Cached);
        for mount in self.table.mounts.iter().filter(is_pinned) {
            let statement =
                "DELETE FROM pins WHERE workspace = ?1 AND mount = ?2 AND key > ?3 AND key < ?4";
            self.sql.execute(statement, params![self.table.id, mount.prefix, after, before])?;
            for above in path::ancestors(path) {
                let statement = "DELETE FROM pins WHERE workspace = ?1 AND mount = ?2 AND key = ?3";
                self.sql.execute(statement, params![self.table.id, mount.prefix, above])?;
            }
        }
        Ok(())
    }

    /// Voids the answers that are on their way from the sources. Call it after the step's last row.
    pub(crate) fn next_epoch(&self) -> Result<()> {
        let statement = "UPDATE workspaces SET epoch = ?2 WHERE id = ?1";
        self.sql.execute(statement, params![self.table.id, self.sql.next_id()?]).map(drop)
    }
}
