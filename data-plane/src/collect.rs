//! Freeing what nothing reaches.
//!
//! A row lives while a head, a snapshot, a fork or a step of undo can see it; a log while a row, an
//! attempt or a lease has it; and a blob while an extent or a lease has it. Each is decided in a
//! transaction, and a writer takes its lease before it makes a file, so collection is safe beside it.
//!
//! A branch is pruned in the scope of its workspace. Logs and blobs, which forks share, need no scope:
//! a writer can only refer to one that a row in its sight holds already, so one that nothing holds
//! stays that way.

use std::{collections::BTreeSet, time::Duration};

use mirage_types::Result;

use crate::{
    DataPlane,
    store::{Json, PUBLICATION, Record, Sql, content, later, now, params},
};

/// How many calls undo can go back.
const UNDO_DEPTH: i64 = 100;

/// The scope of the writes that need no workspace's. No workspace can have this name.
const SCOPE: &str = "(collection)";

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
    // A call with a published change cannot be undone, and so neither can its agent's earlier ones.
    sql.execute(
        "UPDATE calls SET state = 'published' WHERE branch = ?1 AND state = 'stands' AND EXISTS (
             SELECT 1 FROM overlay AS own JOIN overlay AS later ON later.branch = ?1 AND later.key = own.key
             WHERE own.branch = ?1 AND own.call = calls.id AND later.revision > own.revision AND later.call = ?2)",
        params![branch, PUBLICATION],
    )?;
    let undoable = "SELECT id FROM calls WHERE branch = ?1 AND state = 'stands' AND NOT EXISTS (
                        SELECT 1 FROM calls AS later WHERE later.branch = ?1 AND later.state = 'published'
                        AND later.revision > calls.revision AND later.agent = calls.agent AND later.label = calls.label)";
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
    let mut forgotten = 0;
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
                kept.clear();
            }
        }
        let is_gone = |last: &i64| kept.iter().all(|(_, revision, _)| revision != last);
        forgotten = forgotten.max(last_publication.filter(is_gone).unwrap_or(0));
    }
    if forgotten > 0 {
        let statement = "UPDATE branches SET forgotten = ?2 WHERE id = ?1 AND forgotten < ?2";
        sql.execute(statement, params![branch, forgotten])?;
    }
    Ok(())
}

/// Deletes a workspace's scripts that have outlived their time, and what only scripts needed.
fn expire_scripts(sql: &dyn Sql, workspace: &str) -> Result<()> {
    let statement = "DELETE FROM execs WHERE workspace = ?1 AND expires <= ?2 RETURNING branch";
    for branch in
        sql.rows::<Option<i64>>(statement, params![workspace, now()])?.into_iter().flatten()
    {
        drop_branch(sql, branch)?;
    }
    let unset = "DELETE FROM sessions WHERE workspace = ?1 AND value IS NULL
                 AND NOT EXISTS (SELECT 1 FROM execs WHERE workspace = ?1)";
    sql.execute(unset, params![workspace]).map(drop)
}

/// Deletes the other rows that have outlived their time, but for open files.
fn expire(sql: &dyn Sql) -> Result<()> {
    sql.execute("DELETE FROM leases WHERE expires <= ?1 AND inode IS NULL", params![now()])?;
    sql.execute("DELETE FROM requests WHERE expires <= ?1", params![now()])?;
    crate::access::forget_expired(sql)
}

impl DataPlane {
    /// Frees the staged bytes that nothing reaches, and counts them.
    pub(crate) async fn free_unreached(&self) -> Result<u64> {
        let store = &self.store;
        let _alone = store.lock("collection").await?;
        let abandoned =
            "SELECT workspace, id FROM leases WHERE expires <= ?1 AND inode IS NOT NULL";
        for (workspace, handle) in
            store.read(|sql| sql.rows::<(String, String)>(abandoned, params![now()]))?
        {
            // Its writer died, so this is no close that the policy `immediate` should publish.
            let close = async {
                self.workspace(&workspace).await?.update(|step| Ok(step.close(&handle)?)).await
            };
            if let Err(error) = close.await {
                tracing::warn!(workspace, %error, "an abandoned file was not closed");
            }
        }
        self.tend_journal()?;
        let stale = "SELECT workspace FROM execs WHERE expires <= ?1
                     UNION SELECT workspace FROM sessions WHERE value IS NULL";
        for workspace in store.read(|sql| sql.rows::<String>(stale, params![now()]))? {
            store.write_in(&workspace, |sql| expire_scripts(sql, &workspace))?;
        }
        store.write_in(SCOPE, expire)?;
        self.expire_idle().await?;
        let owners = "SELECT branches.id, coalesce(workspaces.id, execs.workspace) FROM branches
                      LEFT JOIN workspaces ON workspaces.branch = branches.id
                      LEFT JOIN execs ON execs.branch = branches.id";
        for (branch, owner) in store.read(|sql| sql.rows::<(i64, Option<String>)>(owners, &[]))? {
            match owner {
                Some(workspace) => store.write_in(&workspace, |sql| prune(sql, branch))?,
                // Two forks that are deleted at once each leave their parent for the other.
                None => store.write_in(SCOPE, |sql| {
                    drop_branch(sql, branch).and_then(|_| prune(sql, branch))
                })?,
            }
        }
        let loose = "SELECT log FROM extents WHERE position = 0
                     AND NOT EXISTS (SELECT 1 FROM overlay WHERE overlay.log = extents.log)";
        let mut freed = 0;
        for logs in store.read(|sql| sql.rows::<i64>(loose, &[]))?.chunks(1000) {
            freed += store.write_in(SCOPE, |sql| content::release(sql, logs.to_vec()))?.bytes;
        }
        store.sweep_blobs().await?;
        store.compact()?;
        Ok(freed)
    }

    /// Collects from time to time, for as long as it is polled. Of all replicas, one does each time.
    pub async fn keep_collecting(self) {
        let claim = "UPDATE store SET collection_due = ?2 WHERE collection_due <= ?1";
        loop {
            tokio::time::sleep(PERIOD / 5).await;
            let collect = async {
                if self
                    .store
                    .write_in(SCOPE, |sql| sql.execute(claim, params![now(), later(PERIOD)]))?
                    == 1
                {
                    self.free_unreached().await?;
                }
                Result::<()>::Ok(())
            };
            if let Err(error) = collect.await {
                tracing::warn!(%error, "collection failed");
            }
        }
    }
}
