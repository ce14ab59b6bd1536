//! Noting when a workspace was last used, and deleting those that nobody has used for long.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use mirage_types::Result;

use super::{Table, catalog::erase};
use crate::{
    DataPlane,
    store::{micros, now, params},
    sync::Scope,
};

/// A use is written to the store at most this often.
const PRECISION: Duration = Duration::from_secs(60);

fn precision(expiry: Option<Duration>) -> i64 {
    micros(expiry.map_or(PRECISION, |expiry| (expiry / 4).min(PRECISION)))
}

impl DataPlane {
    pub(super) fn note_use(&self, table: &Table) {
        let (time, precision) =
            (now(), precision(self.grants.quotas(&table.owner.tenant).idle_expiry));
        let is_due = |noted: i64| (time - noted > precision).then_some(time);
        if table.used.fetch_update(Relaxed, Relaxed, is_due).is_ok() {
            let statement = "UPDATE workspaces SET used = ?2 WHERE id = ?1";
            // A store that is full must still serve reads.
            if let Err(error) = self
                .store
                .write_in(&table.id, |sql| sql.execute(statement, params![table.id, time]))
            {
                tracing::warn!(workspace = table.id, %error, "its use was not noted");
            }
        }
    }

    /// Deletes the workspaces past their tenant's `idle_expiry` that have nothing to lose but `/tmp`.
    pub(crate) async fn expire_idle(&self) -> Result<()> {
        let Some(least) = self.grants.tenants.values().filter_map(|it| it.idle_expiry).min() else {
            return Ok(());
        };
        let old = "SELECT id, tenant FROM workspaces WHERE used < ?1";
        let before = |expiry| now().saturating_sub(micros(expiry));
        for (id, tenant) in
            self.store.read(|sql| sql.rows::<(String, String)>(old, params![before(least)]))?
        {
            if let Some(expiry) = self.grants.quotas(&tenant).idle_expiry
                && let Err(error) =
                    self.expire(&id, before(expiry).saturating_sub(precision(Some(expiry)))).await
            {
                tracing::warn!(workspace = id, %error, "it is idle, but was not deleted");
            }
        }
        Ok(())
    }

    async fn expire(&self, id: &str, before: i64) -> Result<()> {
        let idle = "SELECT 1 FROM workspaces WHERE id = ?1 AND used < ?2
                    AND NOT EXISTS (SELECT 1 FROM snapshots WHERE workspace = ?1)
                    AND NOT EXISTS (SELECT 1 FROM execs WHERE workspace = ?1)
                    AND NOT EXISTS (SELECT 1 FROM leases WHERE workspace = ?1)";
        let workspace = self.workspace(id).await?;
        let freed = self.store.write_in(id, |sql| {
            let is_idle = sql.any(idle, params![id, before])?
                && workspace.within(sql, |step| Ok(step.changes(&Scope::all())?.is_empty()))?;
            is_idle.then(|| self.journal.outlive(sql, id).and_then(|()| erase(sql, id))).transpose()
        })?;
        let Some(blobs) = freed else { return Ok(()) };
        tracing::info!(workspace = id, "deleted, as it was idle");
        self.tables.remove(id);
        self.store.discard_blobs(&blobs).await;
        Ok(())
    }
}
