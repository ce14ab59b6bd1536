//! Freeing what nothing reaches.
//!
//! A row lives while a head, a snapshot, a fork or a step of undo can see it; a log while a row, an
//! attempt or a lease has it; and a blob while an extent or a lease has it. Each is decided in a
//! transaction, and a writer takes its lease before it makes a file, so collection is safe beside it.

use std::{collections::BTreeSet, time::Duration};

use mirage_types::Result;

use crate::{
    DataPlane,
    store::{Json, PUBLICATION, Record, Sql, content, now, params},
};

/// How many calls undo can go back.
const UNDO_DEPTH: i64 = 100;

/// How often a server collects.
const PERIOD: Duration = Duration::from_secs(300);

/// Deletes a branch that has lost its owner, unless a fork needs it, and then its parent likewise.
/// Returns the logs that their rows had.
pub(crate) fn drop_branch(sql: &dyn Sql, branch: i64) -> Result<Vec<i64>> {
    let held = "SELECT 1 FROM branches WHERE parent = ?1 UNION ALL SELECT 1 FROM workspaces WHERE branch = ?1
                UNION ALL SELECT 1 FROM execs WHERE branch = ?1 LIMIT 1";
    let (mut logs, mut next) = (Vec::new(), Some(branch));
    while let Some(branch) = next.take() {
        if !sql.any(held, params![branch])? {
            let statement =
                "SELECT DISTINCT log FROM overlay WHERE branch = ?1 AND log IS NOT NULL";
            logs.extend(sql.rows::<i64>(statement, params![branch])?);
            sql.execute("DELETE FROM overlay WHERE branch = ?1", params![branch])?;
            sql.execute("DELETE FROM calls WHERE branch = ?1", params![branch])?;
            next = sql
                .row::<Option<i64>>(
                    "DELETE FROM branches WHERE id = ?1 RETURNING parent",
                    params![branch],
                )?
                .flatten();
        }
    }
    Ok(logs)
}

/// Deletes the rows of a branch that nothing can see.
fn prune(sql: &dyn Sql, branch: i64) -> Result<()> {
    let owned = "SELECT 1 FROM workspaces WHERE branch = ?1 UNION ALL SELECT 1 FROM execs WHERE branch = ?1 LIMIT 1";
    let has_head = sql.any(owned, params![branch])?;
    let is_root =
        sql.any("SELECT 1 FROM branches WHERE id = ?1 AND parent IS NULL", params![branch])?;
    let seen_from = "SELECT origin FROM branches WHERE parent = ?1
                     UNION SELECT revision FROM snapshots JOIN workspaces ON id = workspace WHERE branch = ?1";
    let mut views: BTreeSet<i64> = sql.rows(seen_from, params![branch])?.into_iter().collect();
    views.extend(has_head.then_some(i64::MAX - 1));
    let oldest = "SELECT revision FROM calls WHERE branch = ?1 AND state <> 'undone' ORDER BY revision DESC LIMIT 1 OFFSET ?2";
    let horizon = if has_head {
        sql.row(oldest, params![branch, UNDO_DEPTH])?.unwrap_or(0)
    } else {
        i64::MAX
    };
    sql.execute(
        "DELETE FROM calls WHERE branch = ?1 AND revision <= ?2",
        params![branch, horizon],
    )?;
    // A call with a published change cannot be undone, and so neither can any before it.
    sql.execute(
        "UPDATE calls SET state = 'published' WHERE branch = ?1 AND state = 'stands' AND EXISTS (
             SELECT 1 FROM overlay AS own JOIN overlay AS later ON later.branch = ?1 AND later.key = own.key
             WHERE own.branch = ?1 AND own.call = calls.id AND later.revision > own.revision AND later.call = ?2)",
        params![branch, PUBLICATION],
    )?;
    let undoable = "SELECT id FROM calls WHERE branch = ?1 AND state = 'stands' AND revision >
                    (SELECT coalesce(max(revision), 0) FROM calls WHERE branch = ?1 AND state = 'published')";
    let undoable: BTreeSet<i64> = sql.rows(undoable, params![branch])?.into_iter().collect();
    let rows: Vec<(String, i64, i64)> = sql.rows(
        "SELECT key, revision, call FROM overlay WHERE branch = ?1 ORDER BY key, revision DESC",
        params![branch],
    )?;
    let delete = |key: &str, revision: i64| {
        sql.execute(
            "DELETE FROM overlay WHERE branch = ?1 AND key = ?2 AND revision = ?3",
            params![branch, key, revision],
        )
    };
    for history in rows.chunk_by(|a, b| a.0 == b.0) {
        let (mut next, mut kept) = ((i64::MAX, PUBLICATION), Vec::new());
        let last_publication = history.iter().find(|row| row.2 == PUBLICATION).map(|row| row.1);
        for (key, revision, call) in history {
            // Undo needs a call's last row for a key, and the row before its first.
            let is_for_undo =
                *call != next.1 && (undoable.contains(call) || undoable.contains(&next.1));
            // Going back needs to know what has been published since.
            let is_for_history = is_for_undo
                || (last_publication == Some(*revision)
                    && (views.range(..*revision).next().is_some() || !undoable.is_empty()));
            if is_for_history || views.range(*revision..next.0).next().is_some() {
                kept.push((key, *revision, is_for_history));
            } else {
                delete(key, *revision)?;
            }
            next = (*revision, *call);
        }
        // With nothing under it, a row that says "nothing" says nothing.
        if let (&[(key, revision, false)], true) = (kept.as_slice(), is_root) {
            let statement =
                "SELECT record FROM overlay WHERE branch = ?1 AND key = ?2 AND revision = ?3";
            if sql
                .row::<Json<Record>>(statement, params![branch, key, revision])?
                .is_some_and(|row| row.0.is_clear())
            {
                delete(key, revision)?;
            }
        }
    }
    Ok(())
}

/// Deletes what has outlived its time, but for open files.
fn expire(sql: &dyn Sql) -> Result<()> {
    let branches: Vec<Option<i64>> =
        sql.rows("DELETE FROM execs WHERE expires <= ?1 RETURNING branch", params![now()])?;
    for branch in branches.into_iter().flatten() {
        drop_branch(sql, branch)?;
    }
    sql.execute("DELETE FROM leases WHERE expires <= ?1 AND inode IS NULL", params![now()])?;
    sql.execute("DELETE FROM requests WHERE expires <= ?1", params![now()])?;
    crate::access::forget_expired(sql)?;
    let unset = "DELETE FROM sessions WHERE value IS NULL AND workspace NOT IN (SELECT workspace FROM execs)";
    sql.execute(unset, &[]).map(drop)
}

impl DataPlane {
    /// Frees the staged bytes that nothing reaches, and counts them.
    pub(crate) async fn free_unreached(&self) -> Result<u64> {
        let store = &self.store;
        let abandoned =
            "SELECT workspace, id FROM leases WHERE expires <= ?1 AND inode IS NOT NULL";
        for (workspace, handle) in
            store.read(|sql| sql.rows::<(String, String)>(abandoned, params![now()]))?
        {
            // Its writer died, so this is no close that the policy `immediate` should publish.
            let close = async {
                self.workspace(&workspace, None)
                    .await?
                    .update(|step| Ok(step.close(&handle)?))
                    .await
            };
            if let Err(error) = close.await {
                tracing::warn!(workspace, %error, "an abandoned file was not closed");
            }
        }
        store.write(expire)?;
        self.expire_idle().await?;
        for branch in store.read(|sql| sql.rows("SELECT id FROM branches", &[]))? {
            store.write(|sql| prune(sql, branch))?;
        }
        let loose = "SELECT log FROM extents WHERE position = 0
                     AND NOT EXISTS (SELECT 1 FROM overlay WHERE overlay.log = extents.log)";
        let freed = store.write(|sql| content::release(sql, sql.rows(loose, &[])?))?;
        // The listing comes first: a blob in it has had its lease since before it was made.
        let blobs = store.list_blobs()?;
        let held = "SELECT blob FROM extents WHERE blob IS NOT NULL UNION SELECT id FROM leases";
        let held: BTreeSet<String> = store.read(|sql| sql.rows(held, &[]))?.into_iter().collect();
        store.remove_blobs(blobs.iter().filter(|blob| !held.contains(*blob)))?;
        store.compact()?;
        Ok(freed.bytes)
    }

    /// Collects from time to time, for as long as it is polled.
    pub async fn keep_collecting(self) {
        loop {
            tokio::time::sleep(PERIOD).await;
            if let Err(error) = self.free_unreached().await {
                tracing::warn!(%error, "collection failed");
            }
        }
    }
}
